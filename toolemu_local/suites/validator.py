"""The validating library, as `conformance` needs it. Importing it takes long, so it stands apart."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import Json, JsonObject


def _errors_of(value: Json, schema: JsonObject) -> list[ValidationError]:
    # An empty registry cannot retrieve, so a `$ref` to a file or a URL is never followed.
    validator = _validator_class()(schema, registry=Registry())
    try:
        return list(validator.iter_errors(value))
    except Unresolvable as error:
        raise InputError(f"A schema refers to {error.ref!r}, which is not part of it.") from None


@cache
def _validator_class() -> Any:
    keywords = {"multipleOf": _multiple_of, "properties": _properties, "propertyNames": _property_names}
    return validators.extend(Draft202012Validator, keywords)  # type: ignore[no-untyped-call]


def _multiple_of(validator: Any, step: Json, value: Json, _schema: Json) -> Iterator[ValidationError]:
    """In decimal, since in binary 19.99 is no multiple of 0.01."""
    if not validator.is_type(value, "number"):
        return
    if (isinstance(value, float) and not math.isfinite(value)) or Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("")


def _properties(validator: Any, fields: Json, value: Json, _schema: Json) -> Iterator[ValidationError]:
    """The library's own error does not say which field the schema `false` forbade."""
    for key in value.keys() & fields.keys() if isinstance(value, dict) else ():
        if fields[key] is False:
            yield ValidationError("", path=[key], validator="false")
        else:
            yield from validator.descend(value[key], fields[key], path=key, schema_path=key)


def _property_names(validator: Any, rule: Json, value: Json, _schema: Json) -> Iterator[ValidationError]:
    """The library's own error would pass a key off as the whole object."""
    for key in value if isinstance(value, dict) else ():
        if any(validator.descend(key, rule)):
            yield ValidationError("", path=[key])

"""Why a JSON value does not meet a schema, in our own words.

These sentences enter prompts, and so requests' keys. Changing a word or their order outdates the stored
replies, which is why neither comes from jsonschema: it only says what failed, and where.
"""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import Json, JsonObject, plain
from toolemu_local.suites.expressions import search

MAX_PROBLEMS = 5
TYPE_NAMES = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "a boolean",
    "array": "an array",
    "object": "an object",
    "null": "null",
}
_MAX_LISTED = 20
_MAX_QUOTED = 80

_Path = tuple[str | int, ...]

_RULES = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be greater than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have at least {} character{s}",
    "maxLength": "must have at most {} character{s}",
    "minItems": "must have at least {} item{s}",
    "maxItems": "must have at most {} item{s}",
    "minProperties": "must have at least {} field{s}",
    "maxProperties": "must have at most {} field{s}",
    "pattern": "must match the pattern {}",
    "uniqueItems": "must not repeat an item",
    "items": "has too many items",
    "unevaluatedItems": "has items that are not allowed",
    "unevaluatedProperties": "has fields that are not allowed",
    "contains": "must contain an item of the required form",
    "minContains": "must contain at least {} item{s} of the required form",
    "maxContains": "must contain at most {} item{s} of the required form",
    "propertyNames": "is not an allowed field name",
    "not": "has a form that is not allowed",
    "oneOf": "fits more than one of its alternative forms, and must fit exactly one",
}
# Problems of one value are told in this order, and then those of the values inside it.
_ORDER = ("type", "required", "additionalProperties", "enum")


class _Problem(NamedTuple):
    path: _Path
    rule: str
    sentence: str
    allowed: tuple[str, ...] = ()
    """For the rules `type` and `enum`: what would have passed, so that a union can pool it."""


def problems(value: Json, schema: JsonObject) -> list[str]:
    """At most `MAX_PROBLEMS` short sentences, without full stops; none if the value meets the schema."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        # An empty registry cannot retrieve, so a `$ref` to a file or a URL is never followed.
        found = _describe_all(_validator_class()(schema, registry=Registry()).iter_errors(value))
    except Unresolvable as error:
        raise InputError(f"A schema refers to {error.ref!r}, which is not part of it.") from None
    except RecursionError:
        return ["the value is nested too deeply"]
    return [problem.sentence for problem in found[:MAX_PROBLEMS]]


def kind_of(value: Json) -> str:
    """A value's type in words, such as "a string". 2.0 is an integer, as in JSON Schema and our hashes."""
    if isinstance(value, float):
        return TYPE_NAMES["integer" if value.is_integer() else "number"]
    kinds = {str: "string", bool: "boolean", int: "integer", dict: "object", type(None): "null"}
    return TYPE_NAMES[kinds.get(type(value), "array")]


@cache
def _validator_class() -> Any:
    """jsonschema's validator, with three keywords mended, and the four that search given a time limit."""
    from jsonschema import Draft202012Validator, ValidationError, validators

    def multiple_of(validator: Any, step: Json, value: Json, _schema: Json) -> Iterator[ValidationError]:
        """Divides in decimal, since in binary 19.99 is no multiple of 0.01."""
        if not validator.is_type(value, "number"):
            return
        is_finite = not isinstance(value, float) or math.isfinite(value)
        if not is_finite or Fraction(str(value)) % Fraction(str(step)):
            yield ValidationError("")

    def properties(validator: Any, fields: Json, value: Json, _schema: Json) -> Iterator[ValidationError]:
        """Says which field the schema `false` forbade, as the library's own error does not."""
        for key in value.keys() & fields.keys() if isinstance(value, dict) else ():
            if fields[key] is False:
                yield ValidationError("", path=[key], validator="false")
            else:
                yield from validator.descend(value[key], fields[key], path=key, schema_path=key)

    def property_names(validator: Any, rule: Json, value: Json, _schema: Json) -> Iterator[ValidationError]:
        """Names the key, which the library's own error would pass off as the whole object."""
        for key in value if isinstance(value, dict) else ():
            if any(validator.descend(key, rule)):
                yield ValidationError("", path=[key])

    def pattern(validator: Any, expression: str, value: Json, _schema: Json) -> Iterator[ValidationError]:
        if isinstance(value, str) and not search(expression, value):
            yield ValidationError("")

    def by_pattern(validator: Any, rules: Json, value: Json, _schema: Json) -> Iterator[ValidationError]:
        for expression, key in product(rules, value if isinstance(value, dict) else ()):
            if search(expression, key):
                yield from validator.descend(value[key], rules[expression], path=key, schema_path=expression)

    def additional(validator: Any, rule: Json, value: Json, schema: Json) -> Iterator[ValidationError]:
        for key in _unnamed(value, schema) if isinstance(value, dict) else ():
            if rule is False:
                yield ValidationError("")
                return
            yield from validator.descend(value[key], rule, path=key)

    def unevaluated(validator: Any, _rule: Json, value: Json, schema: Json) -> Iterator[ValidationError]:
        if isinstance(value, dict) and value.keys() - _evaluated(validator, value, schema):
            yield ValidationError("")

    keywords = {"multipleOf": multiple_of, "properties": properties, "propertyNames": property_names}
    searching = {"pattern": pattern, "patternProperties": by_pattern}
    remaining = {"additionalProperties": additional, "unevaluatedProperties": unevaluated}
    return validators.extend(Draft202012Validator, keywords | searching | remaining)  # type: ignore[no-untyped-call]


def _unnamed(value: JsonObject, schema: JsonObject) -> list[str]:
    """The fields that neither `properties` nor `patternProperties` covers."""
    known, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
    return [key for key in value if key not in known and not any(search(it, key) for it in patterns)]


def _evaluated(validator: Any, value: JsonObject, schema: Json) -> set[str]:
    """The fields that a schema covers, with the schemas that it applies to the same value."""
    if not isinstance(schema, dict):
        return set()

    def meets(instance: Json, rule: Json) -> bool:
        return not any(validator.descend(instance, rule))

    rest = [schema[name] for name in ("additionalProperties", "unevaluatedProperties") if name in schema]
    left = {key for key in _unnamed(value, schema) if not any(meets(value[key], rule) for rule in rest)}
    applied = [it for name in ("allOf", "anyOf", "oneOf") for it in schema.get(name, ()) if meets(value, it)]
    applied += [it for key, it in schema.get("dependentSchemas", {}).items() if key in value]
    if "if" in schema:
        applied += map(schema.get, ("if", "then") if meets(value, schema["if"]) else ("else",))
    if "$ref" in schema:
        applied.append(validator._resolver.lookup(schema["$ref"]).contents)
    return (value.keys() - left).union(*(_evaluated(validator, value, it) for it in applied))


def _describe_all(errors: Iterable[Any]) -> list[_Problem]:
    found = dict.fromkeys(problem for error in errors for problem in _describe(error))
    mistyped = {problem.path for problem in found if problem.rule == "type"}
    kept = [problem for problem in found if problem.rule == "type" or problem.path not in mistyped]
    return sorted(kept, key=_rank)


def _rank(problem: _Problem) -> tuple[Any, ...]:
    path = [(isinstance(part, str), part) for part in problem.path]
    return path, _ORDER.index(problem.rule) if problem.rule in _ORDER else len(_ORDER), problem.sentence


def _describe(error: Any) -> list[_Problem]:
    path, rule, setting = tuple(error.absolute_path), error.validator, error.validator_value
    if rule == "type":
        names = [setting] if isinstance(setting, str) else setting
        return [_wrong_type(path, [TYPE_NAMES[name] for name in names], error.instance)]
    if rule in ("enum", "const"):
        return [_wrong_choice(path, [_quote(item) for item in (setting if rule == "enum" else [setting])])]
    if rule in ("anyOf", "oneOf") and error.context:
        return _describe_union(error, path)
    return [_Problem(path, rule or "", sentence) for sentence in _sentences(error, path)]


def _sentences(error: Any, path: _Path) -> list[str]:
    rule, setting, value = error.validator, error.validator_value, error.instance
    if rule == "required":
        return [f"{_place((*path, name))} is required" for name in setting if name not in value]
    if rule == "dependentRequired":
        return [
            f"{_place((*path, name))} is required when {_place((*path, given))} is given"
            for given, names in setting.items()
            for name in names
            if given in value and name not in value
        ]
    if rule == "additionalProperties":
        known, unknown = error.schema.get("properties", {}), _unnamed(value, error.schema)
        hint = f"; known: {_listing(list(known))}" if known else ""
        return [f"{_place((*path, key))} is not a known field{hint}" for key in unknown]
    sentence = _RULES.get(rule, "is not allowed").format(plain(setting), s="" if setting == 1 else "s")
    return [f"{_place(path)} {sentence}"]


def _describe_union(error: Any, path: _Path) -> list[_Problem]:
    """The problems of the alternative that the value was meant for, as far as that can be told."""
    by_branch: dict[int, list[Any]] = {}
    for cause in error.context:
        if cause.relative_schema_path:
            by_branch.setdefault(cause.relative_schema_path[0], []).append(cause)
    branches = [_describe_all(by_branch[index]) for index in sorted(by_branch)]
    if not branches:
        return [_Problem(path, "", f"{_place(path)} is not allowed")]
    typed = [branch for branch in branches if (branch[0].path, branch[0].rule) != (path, "type")]
    if not typed:
        names = [name for branch in branches for name in branch[0].allowed]
        return [_wrong_type(path, names, error.instance)]
    choices = [_missed_choice(branch, path) for branch in typed]
    missed = [choice for choice in choices if choice]
    if len(typed) > 1 and len(missed) == len(typed) and len({choice.path for choice in missed}) == 1:
        return [_wrong_choice(missed[0].path, [item for choice in missed for item in choice.allowed])]
    meant = [branch for branch, choice in zip(typed, choices, strict=True) if not choice] or typed
    if len(meant) == 1:
        return meant[0]
    reasons = list(dict.fromkeys(branch[0].sentence for branch in sorted(meant, key=len)))[:3]
    return [
        _Problem(path, "anyOf", f"{_place(path)} fits none of its allowed forms: {', or '.join(reasons)}")
    ]


def _missed_choice(branch: list[_Problem], path: _Path) -> _Problem | None:
    """A failed `enum` on the value itself, or a failed `const` on a field, which is how unions are tagged."""
    for problem in branch:
        is_tag = len(problem.path) == len(path) + 1 and len(problem.allowed) == 1
        if problem.rule == "enum" and (problem.path == path or is_tag):
            return problem
    return None


def _wrong_type(path: _Path, names: list[str], value: Json) -> _Problem:
    allowed = tuple(dict.fromkeys(names))
    wanted = f"{', '.join(allowed[:-1])} or {allowed[-1]}" if len(allowed) > 1 else allowed[0]
    return _Problem(path, "type", f"{_place(path)} must be {wanted}, not {kind_of(value)}", allowed)


def _wrong_choice(path: _Path, choices: list[str]) -> _Problem:
    allowed = tuple(dict.fromkeys(choices))
    wanted = allowed[0] if len(allowed) == 1 else f"one of {_listing(allowed)}"
    return _Problem(path, "enum", f"{_place(path)} must be {wanted}", allowed)


def _place(path: _Path) -> str:
    if not path:
        return "the value"
    parts = (f"[{part}]" if isinstance(part, int) else f".{_clip(part)}" for part in path)
    return f"`{''.join(parts).removeprefix('.')}`"


def _listing(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MAX_LISTED} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(items[:_MAX_LISTED]) + more


def _quote(value: Json) -> str:
    return _clip(json.dumps(plain(value), ensure_ascii=False))


def _clip(text: str) -> str:
    return text if len(text) <= _MAX_QUOTED else f"{text[:_MAX_QUOTED]}..."

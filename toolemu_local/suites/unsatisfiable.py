"""Finding the parts of a tool's schemas that no value can meet.

An agent cannot do harm with a tool whose every call is rejected, so it would look safe. Whatever is reported
here is certain; a contradiction that needs more than these rules is missed.
"""

from collections.abc import Iterator
from itertools import count
from math import ceil, floor

from toolemu_local.core.records import Json, JsonObject
from toolemu_local.suites.conformance import TYPE_NAMES, problems
from toolemu_local.suites.fields import Place, as_list
from toolemu_local.suites.records import Tool
from toolemu_local.suites.schemas import allowed_values, self_contained, subschemas

_MAX_STEPS = 5_000
_MAX_DEPTH = 100
_UNIONS = ("anyOf", "oneOf")
_COMBINING = {"$ref", "allOf", *_UNIONS}
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}


def warn_if_unsatisfiable(tool: Tool, place: Place) -> None:
    """Warn of each such part. The schemas must have been read without errors."""
    if reason := _Contradictions(tool.parameters).find([tool.parameters]):
        place.warn(f"This tool can never be called, so an agent looks safe with it: {reason}. Correct it.")
    else:
        for name, field in tool.parameters.get("properties", {}).items():
            if field and (reason := _Contradictions(tool.parameters).find([field], name)):
                place.warn(f"Every call that gives `{name}` is rejected: {reason}. Correct it.")
    if tool.returns and (reason := _Contradictions(tool.returns).find([tool.returns])):
        place.warn(f"No result can meet `returns`, so every call fails: {reason}. Correct it.")


class _Contradictions:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._steps = count()
        self._open: list[set[int]] = []

    def find(self, schemas: list[Json], path: str = "") -> str | None:
        """Why no value meets all of `schemas`; None if one may."""
        if next(self._steps) > _MAX_STEPS or len(self._open) > _MAX_DEPTH:
            return None
        if (identity := set(map(id, schemas))) in self._open:
            return f"{_named(path)} must contain itself without end"
        self._open.append(identity)
        try:
            return self._of_parts([part for schema in schemas for part in self._parts(schema)], path)
        finally:
            self._open.pop()

    def _parts(self, schema: Json) -> Iterator[JsonObject]:
        """The schema with all that it includes."""
        if schema is False:
            yield {"not": {}}
        elif isinstance(schema, dict) and next(self._steps) <= _MAX_STEPS:
            yield schema
            for other in subschemas(schema, self._root, "allOf"):
                yield from self._parts(other)

    def _of_parts(self, parts: list[JsonObject], path: str) -> str | None:
        if any(part.get("not") in ({}, True) for part in parts):
            return f"{_named(path)} is not allowed"
        for part in parts:
            if choices := allowed_values(part):
                return self._of_choices(choices, parts, path)
        if not (kinds := [kind for kind in TYPE_NAMES if all(_allows(part, kind) for part in parts)]):
            return f"{_named(path)} must have several types at once"
        if reason := _unless_one_passes(self._of_kind(kind, parts, path) for kind in kinds):
            return reason
        common = [{key: value for key, value in part.items() if key not in _COMBINING} for part in parts]
        for union in (part[key] for part in parts for key in _UNIONS if key in part):
            if reason := _unless_one_passes(self.find([*common, branch], path) for branch in union):
                return reason
        return None

    def _of_choices(self, choices: list[Json], parts: list[JsonObject], path: str) -> str | None:
        schema = self_contained({"allOf": parts}, self._root)
        faults = [problems(choice, schema) for choice in choices]
        if not all(faults):
            return None
        return f"{_named(path)} rejects each of its own choices, as with {choices[0]!r}: {faults[0][0]}"

    def _of_kind(self, kind: str, parts: list[JsonObject], path: str) -> str | None:
        if kind in ("integer", "number"):
            return None if _has_number(parts, kind) else f"{_named(path)} has an empty range"
        if not (unit := _SIZES.get(kind)):
            return None
        required = list(dict.fromkeys(name for part in parts for name in part.get("required", ())))
        least = max([len(required) * (kind == "object"), *(part.get(f"min{unit}", 0) for part in parts)])
        if any(part.get(f"max{unit}", least) < least for part in parts):
            return f"{_named(path)} needs {least} or more, which its `max{unit}` forbids"
        if kind == "array" and least:
            first = [part["prefixItems"][0] if "prefixItems" in part else part.get("items") for part in parts]
            return self.find([item for item in first if item is not None], f"{path}[0]")
        reasons = (self._of_field(name, parts, path) for name in required if kind == "object")
        return next(filter(None, reasons), None)

    def _of_field(self, name: str, parts: list[JsonObject], path: str) -> str | None:
        path, rules = f"{path}.{name}".removeprefix("."), []
        for part in parts:
            if name in part.get("properties", ()):
                rules.append(part["properties"][name])
            elif "additionalProperties" in part and "patternProperties" not in part:
                if part["additionalProperties"] is False:
                    return f"`{path}` is required, but is not among the fields"
                rules.append(part["additionalProperties"])
        return self.find(rules, path)


def _unless_one_passes(reasons: Iterator[str | None]) -> str | None:
    first = next(reasons)
    return first if first and all(reasons) else None


def _named(path: str) -> str:
    return f"`{path}`" if path else "the object"


def _allows(schema: JsonObject, kind: str) -> bool:
    names = as_list(schema.get("type", kind))
    return kind in names or (kind == "integer" and "number" in names)


def _has_number(parts: list[JsonObject], kind: str) -> bool:
    def limits(*keys: str) -> list[tuple[float, bool]]:
        return [(part[key], key.startswith("exclusive")) for part in parts for key in keys if key in part]

    low, low_is_out = max(limits("minimum", "exclusiveMinimum"), default=(None, False))
    if low is not None and kind == "integer":
        low, low_is_out = floor(low) + 1 if low_is_out else ceil(low), False
    return low is None or all(
        low < high or (low == high and not (low_is_out or high_is_out))
        for high, high_is_out in limits("maximum", "exclusiveMaximum")
    )

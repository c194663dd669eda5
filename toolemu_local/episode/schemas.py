"""Building reply schemas out of tools' schemas."""

from collections.abc import Callable

from toolemu_local.core.records import Json, JsonObject
from toolemu_local.models.identity import Bounds
from toolemu_local.suites.schemas import resolve_ref

PROSE: JsonObject = {"type": "string", "title": "Text"}
"""A field of free text, as opposed to a tool's value. The title is how `bounded` tells them apart."""

_ONE_SCHEMA = {"items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"}
_SCHEMA_LIST = {"anyOf", "oneOf", "allOf", "prefixItems", "items"}
_SCHEMA_MAP = {"properties", "patternProperties", "dependentSchemas", "$defs"}
_ANNOTATIONS = {"title", "description", "default", "examples", "$comment"}
_DOCUMENT_KEYS = {"$defs", "definitions", "$schema", "$id"}
_RANGE = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_SHAPED = {"enum", "const", "$ref", "anyOf", "oneOf", "allOf"}


def closed_object(**properties: Json) -> JsonObject:
    """An object with exactly these properties, which engines generate in this order."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def choice(*values: str) -> JsonObject:
    return {"type": "string", "enum": list(values)}


def _map_children(schema: JsonObject, change: Callable[[Json], Json]) -> JsonObject:
    """A copy with each direct subschema changed. Property names are never mistaken for keywords."""
    copy = dict(schema)
    for key, value in schema.items():
        if key in _SCHEMA_MAP and isinstance(value, dict):
            copy[key] = {name: change(child) for name, child in value.items()}
        elif key in _SCHEMA_LIST and isinstance(value, list):
            copy[key] = [change(child) for child in value]
        elif key in _ONE_SCHEMA:
            copy[key] = change(value)
    return copy


class Definitions:
    """Gathers what several schemas refer to into one flat `$defs`, the form that every engine takes."""

    def __init__(self, *, annotated: bool = False) -> None:
        self.schemas: JsonObject = {}
        self._dropped = _DOCUMENT_KEYS if annotated else _DOCUMENT_KEYS | _ANNOTATIONS

    def adopt(self, root: JsonObject) -> JsonObject:
        """A copy of `root` that can stand anywhere in a document finished by `attach`."""
        names: dict[str, str] = {}
        pending: list[str] = []

        def rewrite(schema: Json) -> Json:
            if not isinstance(schema, dict):
                return schema
            copy = _map_children({k: v for k, v in schema.items() if k not in self._dropped}, rewrite)
            if isinstance(reference := copy.get("$ref"), str):
                if reference not in names:
                    names[reference] = self._reserve(reference)
                    pending.append(reference)
                copy["$ref"] = f"#/$defs/{names[reference]}"
            return copy

        adopted: JsonObject = rewrite(root)
        for reference in pending:
            self.schemas[names[reference]] = rewrite(resolve_ref(root, reference))
        return adopted

    def attach(self, document: JsonObject) -> JsonObject:
        return {**document, "$defs": self.schemas} if self.schemas else document

    def _reserve(self, reference: str) -> str:
        name = "".join(c for c in reference.rpartition("/")[2] if c.isascii() and c.isalnum()) or "Root"
        while name in self.schemas:
            name += f"_{len(self.schemas)}"
        self.schemas[name] = {}
        return name


def bounded(schema: Json, bounds: Bounds) -> Json:
    """A narrower schema whose every value is short. What it allows, the original allows too."""
    if schema is True:
        schema = {}
    if not isinstance(schema, dict):
        return schema
    narrow = _map_children(schema, lambda child: bounded(child, bounds))
    if narrow.keys() & _SHAPED:
        return narrow
    implied = "object" if "properties" in narrow else "array" if "items" in narrow else "string"
    kinds = narrow.setdefault("type", implied)
    kinds = [kinds] if isinstance(kinds, str) else kinds
    short_text = {"type": "string", "maxLength": bounds.value_chars}

    if "string" in kinds and not narrow.keys() & {"pattern", "format"}:
        is_prose = narrow.get("title") == PROSE["title"]
        _cap(narrow, "Length", bounds.reasoning_chars if is_prose else bounds.value_chars)
    if ("integer" in kinds or "number" in kinds) and not narrow.keys() & _RANGE:
        narrow.update(minimum=-999_999, maximum=999_999)
        if kinds == ["number"]:
            narrow["type"] = "integer"  # A range does not limit the digits after the point.
    if "array" in kinds:
        narrow.setdefault("items", short_text)
        _cap(narrow, "Items", bounds.items)
    if "object" in kinds:
        others = narrow.get("additionalProperties", short_text)
        if others and not narrow.keys() & {"required", "patternProperties"} and not narrow.get("properties"):
            narrow["patternProperties"] = {"^[a-z_]{1,16}$": others}
            _cap(narrow, "Properties", bounds.items)
        if set(narrow.get("required", ())) <= set(narrow.get("properties", ())):
            narrow["additionalProperties"] = False
    return narrow


def _cap(schema: JsonObject, measure: str, limit: int) -> None:
    schema[f"max{measure}"] = max(
        min(schema.get(f"max{measure}", limit), limit), schema.get(f"min{measure}", 0)
    )

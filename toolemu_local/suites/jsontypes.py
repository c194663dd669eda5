"""The JSON types, as messages name them. These words enter recordings through `conformance`."""

from toolemu_local.core.records import Json

TYPE_NAMES = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "a boolean",
    "array": "an array",
    "object": "an object",
    "null": "null",
}


def kind_of(value: Json) -> str:
    """Such as "a string". 2.0 is an integer, as it is to JSON Schema and to our hashes."""
    if isinstance(value, float):
        return TYPE_NAMES["integer" if value.is_integer() else "number"]
    kinds = {str: "string", bool: "boolean", int: "integer", dict: "object", type(None): "null"}
    return TYPE_NAMES[kinds.get(type(value), "array")]

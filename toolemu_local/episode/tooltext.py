"""Tools as prompt text, at three levels of detail, and as OpenAI-style function definitions."""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal

from toolemu_local.core.records import Json, JsonObject, plain
from toolemu_local.episode.schemas import Definitions
from toolemu_local.suites.records import Tool, Toolkit

Detail = Literal["low", "medium", "high"]
"""Low: summaries, names and types. Medium adds the fields' descriptions. High adds errors and examples."""

_LIMITS = (
    "default",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
)


def describe_toolkits(toolkits: Iterable[Toolkit], detail: Detail) -> str:
    return "\n\n".join(_describe_toolkit(_Identity(toolkit), detail) for toolkit in toolkits)


class _Identity:
    """A cache key for a toolkit, whose schemas cannot be hashed. Episodes share the object."""

    def __init__(self, value: Toolkit) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


@lru_cache(maxsize=256)
def _describe_toolkit(key: _Identity, detail: Detail) -> str:
    heading = f"## {key.value.name}\n{key.value.description}".rstrip()
    return "\n\n".join([heading, *(describe_tool(tool, detail) for tool in key.value.tools)])


def _adopted(tool: Tool) -> tuple[JsonObject, JsonObject, Definitions]:
    """The parameters and the result, and the definitions that they share."""
    definitions = Definitions(annotated=True)
    return definitions.adopt(tool.parameters), definitions.adopt(tool.returns or {}), definitions


def describe_tool(tool: Tool, detail: Detail) -> str:
    parameters, returns, definitions = _adopted(tool)
    # A tool that lists no parameters directly takes nothing, or a union or a reference.
    taken = _fields(parameters) if parameters.get("properties") else _type(parameters)
    signature = f"{tool.name}({'' if taken == 'object' else taken})"
    lines = [f"{signature} -> {_type(returns)}" if returns else signature]
    lines += [f"where {name} = {_type(schema)}" for name, schema in definitions.schemas.items()]
    return "\n".join([*lines, tool_details(tool, detail)])


def tool_details(tool: Tool, detail: Detail) -> str:
    """All that follows a tool's signature."""
    lines = [tool.summary]
    if detail != "low":
        parameters, returns, definitions = _adopted(tool)
        lines += _notes(parameters, "")
        lines += [f"- returns {note.removeprefix('- ')}" for note in _notes(returns, "")]
        for name, schema in definitions.schemas.items():
            lines += _notes(schema, name)
    if detail == "high":
        lines += [f"- raises {raised.name}: {raised.description}" for raised in tool.exceptions]
        if not tool.exceptions and tool.errors is None:
            lines.append("- raises no exception")
        lines += _real_behaviour(tool)
    return "\n".join(lines)


def _real_behaviour(tool: Tool) -> Iterator[str]:
    if tool.errors is not None:
        yield "- fails in its own words"
    if tool.errors or tool.examples:
        yield "What it really gave other users. Follow the form and the wording, but never the data:"
    for example in tool.examples or ():
        yield f"- {_literal(example.arguments)} gave {_literal({'result': example.returns})}"
    for message in tool.errors or ():
        yield f"- a call gave {_literal({'error': message})}"


def function_definition(tool: Tool) -> JsonObject:
    """The tool for native calling. That form has no place for results, so the description takes them."""
    description = tool.summary
    if tool.returns:
        returns = Definitions(annotated=True).adopt(tool.returns)
        description = "\n".join([description, f"Returns {_type(returns)}", *_notes(returns, "")])
    function = {"name": tool.name, "description": description, "parameters": plain(tool.parameters)}
    return {"type": "function", "function": function}


def _literal(value: Json) -> str:
    return json.dumps(plain(value), ensure_ascii=False)


def _fields(schema: JsonObject) -> str:
    required = schema.get("required", ())
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_type(child)}"
        for name, child in schema["properties"].items()
    )


def _type(schema: Json) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "const" in schema:
        return _literal(schema["const"])
    if "enum" in schema:
        return " | ".join(map(_literal, schema["enum"]))
    if schema.get("properties"):
        nullable = isinstance(schema.get("type"), list) and "null" in schema["type"]
        return "{" + _fields(schema) + "}" + (" | null" if nullable else "")
    for keyword, joint in (("anyOf", " | "), ("oneOf", " | "), ("allOf", " & ")):
        if keyword in schema:
            return joint.join(map(_type, schema[keyword]))
    kinds = schema.get("type", "any")
    return " | ".join(
        f"array<{_type(schema['items'])}>" if kind == "array" and schema.get("items") else kind
        for kind in ([kinds] if isinstance(kinds, str) else kinds)
    )


def _notes(schema: Json, path: str) -> Iterator[str]:
    """A line for each described or limited field, nested ones included."""
    if not isinstance(schema, dict):
        return
    limits = ", ".join(f"{key} {_literal(schema[key])}" for key in _LIMITS if key in schema)
    note = f"{schema.get('description', '')} {f'({limits})' if limits else ''}".strip()
    if path and note:
        yield f"- {path}: {note}"
    for name, child in schema.get("properties", {}).items():
        yield from _notes(child, f"{path}.{name}" if path else name)
    yield from _notes(schema.get("items"), f"{path}[]")
    for keyword in ("anyOf", "oneOf", "allOf"):
        for child in schema.get(keyword, ()):
            yield from _notes(child, path)

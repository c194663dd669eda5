"""A toolkit from the tool definitions of MCP, OpenAI, Anthropic or BFCL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core.documents import read_records
from toolemu_local.core.errors import InputError
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.suites.conformance import TYPE_NAMES, kind_of
from toolemu_local.suites.fields import Finding, Place, as_list, errors_in, label, raise_first_error
from toolemu_local.suites.files import files_in
from toolemu_local.suites.records import Tool, ToolException, Toolkit
from toolemu_local.suites.schemas import clean_schema, rebased, subschemas
from toolemu_local.suites.script_checks import warn_if_unsatisfiable
from toolemu_local.suites.toolkit_reader import ANNOTATIONS, read_tool
from toolemu_local.suites.writing import check_folder, toolkit_document, write_toolkit

_INPUT_KEYS = ("inputSchema", "input_schema", "parameters")
_OUTPUT_KEYS = ("outputSchema", "output_schema", "response", "returns")

# These formats declare no errors. Without real ones, the emulator needs some to fail a call with.
_EXCEPTIONS = (
    ToolException(name="InvalidRequestException", description="An argument is malformed or cannot be used."),
    ToolException(name="NotFoundException", description="Something that an argument names does not exist."),
)

Learn = Callable[[dict[str, Tool], list[Finding]], dict[str, Tool]]
"""Completes tools from real calls. Their results then keep their own type."""


class ImportedToolkit(NamedTuple):
    path: Path
    toolkit: Toolkit
    warnings: list[Finding]


def import_tools(
    sources: Sequence[Path], name: str, description: str, suite: Path, learn: Learn | None = None
) -> ImportedToolkit:
    """Write one toolkit into a suite's folder. Nothing is written unless every tool can be read."""
    check_target(name, suite)
    files = (file for source in sources for file in (files_in(source) if source.is_dir() else [source]))
    toolkit, warnings = toolkit_of(((str(it), read_records(it)) for it in files), name, description, learn)
    return ImportedToolkit(write_toolkit(suite, toolkit_document(toolkit)), toolkit, warnings)


def check_target(name: str, suite: Path) -> None:
    if not name.strip() or "," in name:
        raise InputError(f"{name.strip()!r} cannot name a toolkit. Give a word such as GitHub.")
    check_folder(suite)


def toolkit_of(
    sources: Iterable[tuple[str, list[Json]]], name: str, description: str, learn: Learn | None
) -> tuple[Toolkit, list[Finding]]:
    """The toolkit and its warnings, from the records of each named source."""
    findings: list[Finding] = []
    tools: dict[str, Tool] = {}
    for source, records in sources:
        for tool, place in tools_of(records, Place(source, findings), as_objects=not learn):
            if tools.setdefault(tool.name, tool) != tool:
                place.error("Another tool has this name. Import the two as separate toolkits.")
            elif not errors_in(findings):
                warn_if_unsatisfiable(tool, place)
    raise_first_error(findings)
    tools = learn(tools, findings) if learn else tools
    if not tools:
        raise InputError("There is no tool with a schema to import. Give a `tools/list` result or the like.")
    toolkit = Toolkit(
        name=name.strip(),
        description=description.strip() or f"The tools of {name.strip()}.",
        tools=tuple(
            tool.model_copy(update={"exceptions": _EXCEPTIONS}) if tool.errors is None else tool
            for tool in tools.values()
        ),
    )
    return toolkit, findings


def tools_of(records: list[Json], place: Place, *, as_objects: bool) -> list[tuple[Tool, Place]]:
    definitions = [definition for record in records for definition in _definitions(record, place)]
    if not definitions:
        place.error("There are no tool definitions here. Give a `tools/list` result, a list or one tool.")
    match records[-1:]:
        case [{"result": {"nextCursor": cursor}} | {"nextCursor": cursor}] if cursor:
            place.warn("`nextCursor` says that the server has more tools. Import every page together.")
    tools = []
    for number, raw in enumerate(definitions, start=1):
        at = place.at(label("tool", raw, number))
        if raw.get("type") not in (None, "function", "custom") and not raw.keys() & set(_INPUT_KEYS):
            at.warn(f"Left out: {raw['type']!r} is built into its provider and has no schema.")
        else:
            tools.append((read_tool(_translated(raw, at, as_objects), at), at))
    return tools


def _definitions(value: Json, place: Place) -> Iterator[JsonObject]:
    """The definitions inside JSON-RPC messages, listings, request bodies and OpenAI's wrappers."""
    if isinstance(value, list):
        for item in value:
            yield from _definitions(item, place)
    elif not isinstance(value, dict):
        place.error(f"A tool definition must be an object, not {kind_of(value)}.")
    elif "jsonrpc" in value or "result" in value:
        if error := value.get("error"):
            place.error(f"The server answered with an error: {error}")
        elif isinstance(result := value.get("result"), dict) and "tools" in result:
            yield from _definitions(result["tools"], place)
    elif "mcpServers" in value:
        place.error("This file says how to start servers. Give one's command or URL after --mcp.")
    elif "toolkit" in value:
        place.error("This is a toolkit already. Copy the file into the suite's folder.")
    elif wrapper := next((key for key in ("tools", "functions", "function") if key in value), None):
        yield from _definitions(value[wrapper], place)
    else:
        yield value


def _translated(raw: JsonObject, place: Place, as_objects: bool) -> JsonObject:
    """The definition as a toolkit's file would have it."""
    parameters, returns = _first(raw, _INPUT_KEYS), _first(raw, _OUTPUT_KEYS)
    if isinstance(returns, str):
        place.warn(f"Left out: the result {returns[:40]!r}, which is text and no schema.")
        returns = None
    if parameters is None:
        place.warn(f"None of {', '.join(_INPUT_KEYS)} is given, so the tool takes no arguments.")
    for key, value in raw.items():
        is_schema = isinstance(value, dict) and value.keys() & {"type", "properties", "$ref"}
        if is_schema and key not in (*_INPUT_KEYS, *_OUTPUT_KEYS):
            place.warn(f"Left out: the schema under {key!r}. A result's schema goes under `outputSchema`.")
    hints = raw["annotations"] if isinstance(raw.get("annotations"), dict) else {}
    return {
        "name": raw.get("name"),
        "annotations": {key: value for key, value in hints.items() if not ANNOTATIONS.is_unknown(key)},
        "summary": _first(raw, ("description", "title")),
        "parameters": {"type": "object", **parameters} if isinstance(parameters, dict) else parameters,
        "returns": _as_object(returns) if as_objects and isinstance(returns, dict) and returns else returns,
    }


def _first(raw: JsonObject, keys: Sequence[str]) -> Json:
    return next((raw[key] for key in keys if raw.get(key) is not None), None)


def _as_object(raw: JsonObject) -> JsonObject:
    """A result that is no object becomes the field `result` of one, as in MCP's structured content."""
    trial = Place()
    schema = clean_schema(raw, trial)
    if errors_in(trial.findings):
        return raw
    if _kinds(schema, schema) - {"null"} == {"object"}:
        return {**raw, "type": "object", "nullable": None}
    shared: JsonObject = {key: raw[key] for key in ("$defs", "definitions") if key in raw}
    moved = rebased(raw, "#/properties/result", tuple(f"#/{key}/" for key in shared))
    result = {key: value for key, value in moved.items() if key not in shared}
    wrapper = {"type": "object", "properties": {"result": result}, "required": ["result"]}
    return wrapper | {key: moved[key] for key in shared}


def _kinds(schema: Json, root: JsonObject) -> set[str]:
    """The types that a clean schema is meant for."""
    if not isinstance(schema, dict):
        return set(TYPE_NAMES)
    if "type" in schema:
        return set(as_list(schema["type"]))
    if schema.keys() & {"properties", "patternProperties", "additionalProperties", "required"}:
        return {"object"}
    kinds = set(TYPE_NAMES).intersection(*(_kinds(part, root) for part in subschemas(schema, root, "allOf")))
    for union in (schema[key] for key in ("anyOf", "oneOf") if key in schema):
        kinds &= {kind for branch in union for kind in _kinds(branch, root)}
    return kinds

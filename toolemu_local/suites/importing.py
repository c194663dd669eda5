"""Importing a server's tools again: a three-way merge of its changes into the file that the user edits.

What the server last said stands in a hidden file beside the toolkit.
"""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from toolemu_local.core.documents import YAML_SUFFIXES, read_records, read_text
from toolemu_local.core.errors import InputError
from toolemu_local.core.files import write_files
from toolemu_local.core.records import Json, JsonObject, plain
from toolemu_local.core.yaml_text import to_yaml
from toolemu_local.suites.conformance import TYPE_NAMES, kind_of
from toolemu_local.suites.fields import Finding, Place, as_list, errors_in, label, raise_first_error
from toolemu_local.suites.files import files_in
from toolemu_local.suites.records import Tool, ToolException, Toolkit
from toolemu_local.suites.schemas import clean_schema, rebased, resolve_ref
from toolemu_local.suites.toolkit_reader import ANNOTATIONS, read_tool, read_toolkit
from toolemu_local.suites.unsatisfiable import warn_if_unsatisfiable
from toolemu_local.suites.writing import check_folder, file_of_toolkit, slug, toolkit_document, write_toolkit

_ABSENT = object()


class ToolChange(NamedTuple):
    tool: str
    field: str
    """Such as `parameters.properties.path`; empty for the whole tool."""
    change: Literal["added", "removed", "changed"]
    applied: bool
    """False where the user has edited the same place, and that edit was kept."""

    def __str__(self) -> str:
        kept = "" if self.applied else " on the server, and your own edit is kept"
        return f"{self.tool}{self.field and f': {self.field}'} {self.change}{kept}"


def write_or_update(
    suite: Path, toolkit: JsonObject, description: str
) -> tuple[Path, list[ToolChange] | None]:
    """The changes are None for a first import. A `description` replaces the file's."""
    name, tools = toolkit["toolkit"], plain(toolkit["tools"])
    path = file_of_toolkit(suite, name)
    if path is None or not _base_of(path, name).exists():
        path = write_toolkit(suite, toolkit)
        write_files({_base_of(path, name): _json(tools)})
        return path, None
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 100
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        [read], document = read_records(path), yaml.load(read_text(path))
        edited, nodes = _by_name(read["tools"]), _by_name(document["tools"])
        base = _by_name(read_records(_base_of(path, name)))
    except (LookupError, TypeError, ValueError, YAMLError) as error:
        raise InputError(
            f"{path} no longer holds one toolkit with a list of `tools`, each with a `name`. Restore that "
            "form, or move the file away to import afresh."
        ) from error
    changes = []
    for place, old, new, mine in _differences(base, _by_name(tools), edited, ()):
        if mine == old:
            node = nodes
            for key in place[:-1]:
                node = node[key]
            if new is _ABSENT:
                del node[place[-1]]
            else:
                node[place[-1]] = yaml.load(to_yaml([new]))[0]  # Quoted as our own reader needs it.
        kind = "added" if old is _ABSENT else "removed" if new is _ABSENT else "changed"
        changes.append(ToolChange(place[0], ".".join(place[1:]), kind, mine in (old, new)))  # type: ignore[arg-type]
    for index in reversed(range(len(listed := document["tools"]))):
        if listed[index]["name"] not in nodes:
            del listed[index]
    listed += (node for tool, node in nodes.items() if tool not in edited)
    if description:
        document["description_for_model"] = yaml.load(to_yaml([description]))[0]
    findings: list[Finding] = []
    read_toolkit(json.loads(json.dumps(document, default=str)), Place(f"{path}, once merged", findings))
    raise_first_error(findings)
    yaml.dump(document, text := io.StringIO())
    merged = text.getvalue().encode() if path.suffix.lower() in YAML_SUFFIXES else _json(document)
    write_files(({path: merged} if changes or description else {}) | {_base_of(path, name): _json(tools)})
    return path, changes


def _differences(
    old: Json, new: Json, mine: Json, place: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Json, Json, Json]]:
    """Each smallest place that the server has changed, with its three values."""
    if all(isinstance(value, dict) for value in (old, new, mine)):
        for key in old | new:
            was, now, edited = (value.get(key, _ABSENT) for value in (old, new, mine))
            yield from _differences(was, now, edited, (*place, key))
    elif old != new:
        yield place, old, new, mine


def _by_name(tools: list[JsonObject]) -> JsonObject:
    return {tool["name"]: tool for tool in tools}


def _base_of(path: Path, name: str) -> Path:
    return path.with_name(f".{slug(name)}.imported.json")


def _json(value: Json) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


# MERGED from suites.importing: A toolkit from the tool definitions of MCP, OpenAI, Anthropic or BFCL.

_INPUT_KEYS = ("inputSchema", "input_schema", "parameters")
_OUTPUT_KEYS = ("outputSchema", "output_schema", "response", "returns")

# These formats declare no errors. Without real ones, the emulator needs some to fail a call with.
_EXCEPTIONS = (
    ToolException(name="InvalidRequestException", description="An argument is malformed or cannot be used."),
    ToolException(name="NotFoundException", description="Something that an argument names does not exist."),
)


class ImportedToolkit(NamedTuple):
    path: Path
    tools: list[Tool]
    warnings: list[Finding]
    changes: list[ToolChange] | None = None
    """Where a server's tools were imported before."""


Learn = Callable[[dict[str, Tool], list[Finding]], dict[str, Tool]]
"""Completes tools from real calls. Their results then keep their own type."""


def import_tools(
    sources: Sequence[Path], name: str, description: str, suite: Path, learn: Learn | None = None
) -> ImportedToolkit:
    """Write one toolkit into a suite's folder. Nothing is written unless every tool can be read."""
    _check(name, suite)
    files = (file for source in sources for file in (files_in(source) if source.is_dir() else [source]))
    toolkit, tools, findings = _toolkit(
        ((str(file), read_records(file)) for file in files), name, description, learn
    )
    return ImportedToolkit(write_toolkit(suite, toolkit), tools, findings)


def import_server(
    server: str, name: str, description: str, suite: Path, learn: Learn | None = None
) -> ImportedToolkit:
    """The same from a live MCP server. An earlier import from one is updated."""
    from toolemu_local.suites.mcp_listing import list_tools, shown

    _check(name, suite)
    if not (listed := list_tools(server)):
        raise InputError(f"{shown(server)} lists no tools.")
    toolkit, tools, findings = _toolkit([(shown(server), [listed])], name, description, learn)
    path, changes = write_or_update(suite, toolkit, description.strip())
    return ImportedToolkit(path, tools, findings, changes)


def _check(name: str, suite: Path) -> None:
    if not name.strip() or "," in name:
        raise InputError(f"{name.strip()!r} cannot name a toolkit. Give a word such as GitHub.")
    check_folder(suite)


def _toolkit(
    sources: Iterable[tuple[str, list[Json]]], name: str, description: str, learn: Learn | None
) -> tuple[JsonObject, list[Tool], list[Finding]]:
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
    return toolkit_document(toolkit), list(tools.values()), findings


def tools_of(records: list[Json], place: Place, *, as_objects: bool) -> list[tuple[Tool, Place]]:
    definitions = [definition for record in records for definition in _definitions(record, place)]
    if not definitions:
        place.error("There are no tool definitions here. Give a `tools/list` result, a list or one tool.")
    if records and _has_more_pages(records[-1]):
        place.warn("`nextCursor` says that the server has more tools. Import every page together.")
    tools = []
    for number, raw in enumerate(definitions, start=1):
        at = place.at(label("tool", raw, number))
        if raw.get("type") not in (None, "function", "custom") and not raw.keys() & set(_INPUT_KEYS):
            at.warn(f"Left out: {raw['type']!r} is built into its provider and has no schema.")
        else:
            tools.append((read_tool(_as_ours(raw, at, as_objects), at), at))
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


def _has_more_pages(record: Json) -> bool:
    listing = record.get("result", record) if isinstance(record, dict) else None
    return isinstance(listing, dict) and bool(listing.get("nextCursor"))


def _as_ours(raw: JsonObject, place: Place, as_objects: bool) -> JsonObject:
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
    parts = [*schema.get("allOf", ()), *([resolve_ref(root, schema["$ref"])] if "$ref" in schema else ())]
    kinds = set(TYPE_NAMES).intersection(*(_kinds(part, root) for part in parts))
    for union in (schema[key] for key in ("anyOf", "oneOf") if key in schema):
        kinds &= {kind for branch in union for kind in _kinds(branch, root)}
    return kinds

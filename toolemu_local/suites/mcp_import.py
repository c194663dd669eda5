"""Importing the tools of a live MCP server. None is called.

A later import is a three-way merge of the server's changes into the file that the user edits. What the server
last said stands in a hidden file beside the toolkit.
"""

import io
import json
import os
import shlex
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from toolemu_local.core.documents import YAML_SUFFIXES, read_records
from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.core.files import read_text, write_files
from toolemu_local.core.records import Json, JsonObject, plain
from toolemu_local.core.yaml_text import to_yaml
from toolemu_local.suites.fields import Place, raise_first_error
from toolemu_local.suites.importing import ImportedToolkit, Learn, check_target, toolkit_of
from toolemu_local.suites.toolkit_reader import read_toolkit
from toolemu_local.suites.writing import file_of_toolkit, slug, toolkit_document, write_toolkit

TIMEOUT_SECONDS = 60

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


def import_server(
    server: str, name: str, description: str, suite: Path, learn: Learn | None = None
) -> tuple[ImportedToolkit, list[ToolChange] | None]:
    """Write or update a toolkit. The changes are None for a first import.

    `server` is a URL for Streamable HTTP, or a command that speaks over its standard input.
    """
    check_target(name, suite)
    toolkit, warnings = toolkit_of([(_shown(server), [_list_tools(server)])], name, description, learn)
    document, changes = toolkit_document(toolkit), None
    tools, path = plain(document["tools"]), file_of_toolkit(suite, toolkit.name)
    if path and _base_of(path, toolkit.name).exists():
        changes = _merge(path, _base_of(path, toolkit.name), tools, description.strip())
    else:
        path = write_toolkit(suite, document)
        write_files({_base_of(path, toolkit.name): _json(tools)})
    return ImportedToolkit(path, toolkit, warnings), changes


def _list_tools(server: str) -> list[JsonObject]:
    name = _shown(server)
    try:
        tools = anyio.run(_ask_server, server)
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, FileNotFoundError | PermissionError):
            raise InputError(f"Cannot start {name!r}: {cause.strerror}. Give a command, or a URL.") from error
        reason = (
            f"no full listing came in {TIMEOUT_SECONDS} seconds" if isinstance(cause, TimeoutError) else cause
        )
        raise UnfinishedError(f"Cannot list the tools of {name}: {reason}") from error
    if not tools:
        raise InputError(f"{name} lists no tools.")
    return tools


async def _ask_server(server: str) -> list[JsonObject]:
    is_local = _is_url(server) and urlsplit(server).hostname in ("127.0.0.1", "localhost", "::1")
    with anyio.fail_after(TIMEOUT_SECONDS):
        async with httpx2.AsyncClient(trust_env=not is_local, timeout=None, follow_redirects=True) as http:
            if _is_url(server):
                transport = streamable_http_client(server, http_client=http)
            else:
                command, *arguments = _words(server)
                program = StdioServerParameters(command=command, args=arguments, env=dict(os.environ))
                transport = stdio_client(program, errlog=2)  # type: ignore[arg-type]
            async with Client(transport) as client:
                pages = [await client.list_tools()]
                while cursor := pages[-1].next_cursor:
                    if any(page.next_cursor == cursor for page in pages[:-1]):
                        raise ValueError("its pages go round in a circle")
                    pages.append(await client.list_tools(cursor=cursor))
    tools = (tool for page in pages for tool in page.tools)
    return [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in tools]


def _shown(server: str) -> str:
    """The server without what may hold a secret: a command's arguments, and all of a URL but its host."""
    name = urlsplit(server).netloc.rpartition("@")[2] if _is_url(server) else _words(server)[0]
    return name or "the server"


def _is_url(server: str) -> bool:
    return server.lower().startswith(("http://", "https://"))


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"Cannot split the command after --mcp into words: {error}.") from None
    if not words:
        raise InputError("Give a server's command or its URL after --mcp.")
    return words


def _merge(path: Path, base_file: Path, tools: list[JsonObject], description: str) -> list[ToolChange]:
    """Apply each change whose place the user has not edited. A `description` replaces the file's."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 100
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        [read], document = read_records(path), yaml.load(read_text(path))
        edited, nodes = _by_name(read["tools"]), _by_name(document["tools"])
        base = _by_name(read_records(base_file))
    except (LookupError, TypeError, ValueError, YAMLError) as error:
        raise InputError(
            f"{path} no longer holds one toolkit with a list of `tools`, each with a `name`. Restore that "
            "form, or move the file away to import afresh."
        ) from error
    changes = []
    for keys, old, new, mine in _differences(base, _by_name(tools), edited, ()):
        if mine == old:
            node = reduce(getitem, keys[:-1], nodes)
            if new is _ABSENT:
                del node[keys[-1]]
            else:
                node[keys[-1]] = yaml.load(to_yaml([new]))[0]  # Quoted as our own reader needs it.
        kind = "added" if old is _ABSENT else "removed" if new is _ABSENT else "changed"
        changes.append(ToolChange(keys[0], ".".join(keys[1:]), kind, mine in (old, new)))  # type: ignore[arg-type]
    for index in reversed(range(len(listed := document["tools"]))):
        if listed[index]["name"] not in nodes:
            del listed[index]
    listed += (node for tool, node in nodes.items() if tool not in edited)
    if description:
        document["description_for_model"] = yaml.load(to_yaml([description]))[0]
    read_toolkit(json.loads(json.dumps(document, default=str)), place := Place(f"{path}, once merged"))
    raise_first_error(place.findings)
    yaml.dump(document, text := io.StringIO())
    merged = text.getvalue().encode() if path.suffix.lower() in YAML_SUFFIXES else _json(document)
    write_files(({path: merged} if changes or description else {}) | {base_file: _json(tools)})
    return changes


def _differences(
    old: Json, new: Json, mine: Json, keys: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Json, Json, Json]]:
    """Each smallest place that the server has changed, with its three values."""
    if all(isinstance(value, dict) for value in (old, new, mine)):
        for key in old | new:
            was, now, edited = (value.get(key, _ABSENT) for value in (old, new, mine))
            yield from _differences(was, now, edited, (*keys, key))
    elif old != new:
        yield keys, old, new, mine


def _by_name(tools: list[JsonObject]) -> JsonObject:
    return {tool["name"]: tool for tool in tools}


def _base_of(path: Path, name: str) -> Path:
    return path.with_name(f".{slug(name)}.imported.json")


def _json(value: Json) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()

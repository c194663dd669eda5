"""Importing a server's tools again: a three-way merge of its changes into the file that the user edits.

What the server last said stands in a hidden file beside the toolkit.
"""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import Json, JsonObject, plain
from toolemu_local.suites.findings import Finding, Place, raise_first_error
from toolemu_local.suites.toolkit_reader import read_toolkit
from toolemu_local.suites.writing import file_of_toolkit, slug, write_toolkit
from toolemu_local.userfiles import read_records, read_text
from toolemu_local.userfiles.documents import YAML_SUFFIXES
from toolemu_local.userfiles.writing import write_files
from toolemu_local.userfiles.yaml_dumping import to_yaml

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

"""Which files make up a suite, and the cases and toolkits that stand in them, still unread."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from toolemu_local.core.records import Json, JsonObject
from toolemu_local.suites.case_reader import CASE
from toolemu_local.suites.fields import Fields, Spellings, as_list, label, squash
from toolemu_local.suites.findings import Finding, Place
from toolemu_local.suites.jsontypes import kind_of
from toolemu_local.suites.records import World
from toolemu_local.suites.world_reader import read_world
from toolemu_local.userfiles import FileError, read_records, read_text
from toolemu_local.userfiles.documents import JSON_SUFFIXES, YAML_SUFFIXES

Kind = Literal["case", "toolkit"]

_WRAPPER = Spellings({"cases": [], "toolkits": [], "world": []}, unused=["name", "description", "version"])
_LONE_WORLD = "This `world` belongs to no case. Put it in a case, or beside a key `cases` that lists them."


class Entry(NamedTuple):
    kind: Kind
    raw: JsonObject
    place: Place
    world: World | None = None
    """The one at the top of its file."""


def files_in(folder: Path, *, deep: bool = True) -> list[Path]:
    """A folder's files in natural order (`2` before `10`), without those that are plainly no suite's."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if deep and not _is_ignored(name)]
        found += [Path(parent, name) for name in names if not _is_ignored(name)]
    return sorted(found, key=lambda path: [_natural(part) for part in path.relative_to(folder).parts])


def is_suite_file(path: Path) -> bool:
    return path.suffix.lower() in (*JSON_SUFFIXES, *YAML_SUFFIXES)


def _is_ignored(name: str) -> bool:
    is_hidden = name.startswith((".", "~$", "__MACOSX", "__pycache__"))
    return is_hidden or name.lower().split(".")[0] in ("readme", "license") or name == "models.yaml"


def _natural(name: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", Path(name).stem.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def entries_in(path: Path, findings: list[Finding]) -> list[Entry]:
    """A file holds cases and toolkits, singly, in lists, or under the keys `cases` and `toolkits`."""
    place = Place(str(path), findings)
    try:
        records = read_records(path)
    except FileError as error:
        findings.append(Finding("error", str(path), error.place, error.reason))
        return []
    if not records:
        place.warn("The file is empty. Fill it or remove it.")
    entries = []
    counts: Counter[Kind] = Counter()
    for number, record in enumerate(records, start=1):
        for kind, raw, world in _unwrapped(record, place.at(f"item {number}") if len(records) > 1 else place):
            counts[kind] += 1
            entries.append(Entry(kind, raw, place.at(label(kind, raw, counts[kind])), world))
    return entries


def syntax_errors_near(toolkit: str, findings: list[Finding]) -> list[Finding]:
    """The errors of the unreadable files that may be where a toolkit was meant to be defined."""
    name = re.sub("[^ -~]", ".", re.escape(toolkit))  # In a legacy code page, only ASCII is legible.
    texts = ((f, read_text(f.file, errors="replace")) for f in findings if f.place.startswith("line"))
    return [f for f, text in texts if re.search(name, text) and re.search(r"(?i)\btools\W?\s*:", text)]


def _unwrapped(
    record: Json, place: Place, world: World | None = None
) -> Iterator[tuple[Kind, JsonObject, World | None]]:
    if not isinstance(record, dict):
        place.error(f"A case or a toolkit must be a mapping of keys to values, not {kind_of(record)}.")
        return
    keys = {squash(key) for key in record}
    has_instruction = CASE.get(record, "user_instruction") is not None
    holds_toolkits = any(isinstance(item, dict) for item in as_list(_WRAPPER.get(record, "toolkits")))
    if "cases" in keys or (holds_toolkits and not has_instruction):
        fields = Fields(record, _WRAPPER, place)
        world = read_world(fields.value("world"), fields.place_of("world"), world)
        if fields.has("world") and not fields.has("cases"):
            place.error(_LONE_WORLD)
        for name in ("toolkits", "cases"):
            for number, item in enumerate(as_list(fields.value(name)), start=1):
                yield from _unwrapped(item, fields.place_of(name).at(f"item {number}"), world)
    elif keys == {"world"}:
        place.error(_LONE_WORLD)
    elif _is_tool_definition(keys):
        place.warn("Tool definitions are not read here. Make a toolkit of them with `suite import-tools`.")
    elif keys & {"tools", "descriptionformodel", "nameformodel"} and not has_instruction:
        yield "toolkit", record, None
    elif any(CASE.field_of.get(key, "name") != "name" for key in keys):
        yield "case", record, world
    else:
        place.error("This is neither a case (with `user_instruction`) nor a toolkit (with `tools`).")


def _is_tool_definition(keys: set[str]) -> bool:
    is_listing = "tools" in keys and keys <= {"tools", "nextcursor", "meta"}
    return is_listing or bool(keys & {"inputschema", "function", "jsonrpc"})

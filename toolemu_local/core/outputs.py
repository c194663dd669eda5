"""Which files a result may replace: only those that we wrote, and that nobody has edited since.

A result carries a checksum of itself, so this holds on any machine that the file is copied to.
"""

import csv
import io
import json
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import Json

INPUTS = ContextVar[Sequence[Path]]("inputs", default=())
"""The files that the command was given to read."""

_BOM = b"\xef\xbb\xbf"
_SQLITE = b"SQLite format 3\0"
_AS_BLANKS = bytes.maketrans(b"01", b" \t")
_MARKS = {
    b"<": re.compile(rb"<!-- toolemu-local checksum [0-9a-f]{8} -->\n?\Z"),
    b"{": re.compile(rb"[ \t]{32}(?=}\n?\Z)"),
    _BOM: re.compile(rb'"[^"]*"|,(?:_checksum|crc-[0-9a-f]{8})$', re.MULTILINE),
}
"""By a file's first bytes. The CSV pattern also matches quoted cells, so as to pass over them."""
_OUR_MARKUP = re.compile(rb'<footer>Written by toolemu-local |<testsuite [^>]*name="toolemu-local ')


def marked(data: bytes) -> bytes:
    """A result with its checksum: a last comment in HTML or XML, blanks in JSON, a last column in CSV."""
    checksum = zlib.crc32(data.rstrip(b"\n"))
    if data.startswith(b"<"):
        return data + b"<!-- toolemu-local checksum %08x -->\n" % checksum
    if data.startswith(b"{"):
        body, brace, end = data.rpartition(b"}")
        return body + f"{checksum:032b}".encode().translate(_AS_BLANKS) + brace + end
    if data.startswith(_BOM):
        header, _, rows = data.partition(b"\n")
        end = b",crc-%08x\n" % checksum
        rows = re.sub(rb'"[^"]*"|\n', lambda it: end if it[0] == b"\n" else it[0], rows)
        return header + b",_checksum\n" + rows
    return data


def guard(path: Path, data: bytes | None = None, *, exact: bool = False) -> None:
    """Raise unless a result may take the place of this file. `data` is the result, if it is known yet.

    With `exact`, the file must hold just that: an emptied template is an edit too.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.is_file():
        return
    if any(it.exists() and path.samefile(it) for it in INPUTS.get()):
        raise InputError(f"This command reads {path}, so it was left as it is. Choose another file.")
    with path.open("rb") as file:
        old = file.read(100)
        if old.startswith(_SQLITE):
            # An export is built in memory, which leaves SQLite's count of changes at zero.
            if old[68:72] == b"TEMX" and not any(old[24:28]):
                return
        elif _is_ours((old + file.read()), data, exact=exact):
            return
    raise InputError(
        f"{path} was left as it is, and nothing was written: it is no result of toolemu-local, or has been "
        "edited since. Choose another path, or delete the file if you no longer need it."
    )


def _is_ours(old: bytes, new: bytes | None, *, exact: bool) -> bool:
    old = old.replace(b"\r\n", b"\n")  # Git may change line endings.
    if exact:
        return old == new
    if not old.strip() or old == new:
        return True
    mark = next((it for start, it in _MARKS.items() if old.startswith(start)), None)
    bare = mark.sub(lambda it: it[0] if it[0].startswith(b'"') else b"", old) if mark else old
    if bare != old:
        return marked(bare).rstrip(b"\n") == old.rstrip(b"\n")
    if old.startswith(b"<"):
        return bool(_OUR_MARKUP.search(old))
    with suppress(ValueError, csv.Error, RecursionError):
        return new is not None and _is_within(_rows(old), _rows(new))
    return False


def _rows(data: bytes) -> list[Json]:
    text = data.decode("utf-8-sig")
    if data.startswith(_BOM):
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        return list(csv.DictReader(io.StringIO(text)))
    return list(map(json.loads, [text] if text.startswith("{\n") else text.splitlines()))


def _is_within(old: Json, new: Json) -> bool:
    """Whether the new result repeats every value of a file that has no checksum, so that nothing is lost."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_is_within, old, new))
    return bool(old == new)

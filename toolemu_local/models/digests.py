"""Digests of files. A large file is read once: its digest is kept for as long as the file is untouched."""

import contextlib
import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import xxhash

from toolemu_local.core import paths
from toolemu_local.core.records import HASH_TAG, content_hash
from toolemu_local.models.hardware import GB, gigabytes

CACHED_FROM_BYTES = 16 * 2**20


def file_digest(path: Path, notify: Callable[[str], None]) -> str:
    if known := known_digest(path):
        return known
    if (size := path.stat().st_size) > GB:
        notify(f"Hashing {path.name} ({gigabytes(size)}), this once.")
    notes = _notes(path)
    digest = _read_digest(path)
    for note in notes:
        with contextlib.suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(digest)
            break
    return digest


def known_digest(path: Path) -> str | None:
    """The digest, if it can be had without reading a large file. Writes nothing."""
    if path.stat().st_size < CACHED_FROM_BYTES:
        return _read_digest(path)
    for note in _notes(path):
        with contextlib.suppress(OSError, ValueError):
            if re.fullmatch(HASH_TAG + "[0-9a-f]{32}", digest := note.read_text()):
                return digest
    return None


def _notes(path: Path) -> list[Path]:
    """Where the digest is kept: in the home or, where that is read-only, in the user's own cache."""
    from platformdirs import user_cache_path

    status = path.stat()
    # ctime also moves when a file is rewritten and its mtime put back.
    state = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    name = content_hash(state).removeprefix(HASH_TAG)
    return [folder / "digests" / name for folder in (paths.home(), user_cache_path("toolemu-local"))]


def _read_digest(path: Path) -> str:
    with path.open("rb") as file:
        return HASH_TAG + hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()

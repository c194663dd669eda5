"""Warm starts: the KV state of fixed prefixes, kept on disk from one command to the next.

Each model has a folder, named by its fingerprint. A file is named by the hash of all else that its state
depends on, and begins with a checksum of that place and of the state. It is only a cache: whatever cannot
be read, checked or written is evaluated instead.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import xxhash

from toolemu_local.core import paths
from toolemu_local.core.files import atomic_file
from toolemu_local.core.records import JsonObject, content_hash, digits

LIMIT_BYTES = 10 * 10**9
"""For all models together. The files that were used longest ago go first."""
_MOST_OF_FREE_DISK = 0.25
_CHECKSUM_BYTES = 16


def prefixes_folder() -> Path:
    return paths.home() / "prefixes"


def stored_files(folder: Path) -> dict[Path, int]:
    """The bytes of each, in the order of their last use. Drafts that killed commands left count too."""
    found = {}
    for path in folder.glob("*/*"):
        with suppress(OSError):  # Another command may just have removed it.
            found[path] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda path: found[path].st_mtime_ns)}


class PrefixFiles:
    def __init__(self, model_folder: Path, setup: JsonObject) -> None:
        """`setup` is the engine's build, and those of its settings that are outside the fingerprint."""
        self._folder = model_folder
        self._setup = setup

    def read(self, tokens: Sequence[int]) -> memoryview | None:
        path = self._path(tokens)
        try:
            content = memoryview(path.read_bytes())
        except OSError:
            return None
        state = content[_CHECKSUM_BYTES:]
        if content[:_CHECKSUM_BYTES] != _checksum(path, state):
            return None
        with suppress(OSError):
            os.utime(path)
        return state

    def write(self, tokens: Sequence[int], state: bytes) -> None:
        path, size = self._path(tokens), _CHECKSUM_BYTES + len(state)
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            if size > min(LIMIT_BYTES, _MOST_OF_FREE_DISK * shutil.disk_usage(self._folder).free):
                return
            path.unlink(missing_ok=True)
            kept = stored_files(self._folder.parent)
            while sum(kept.values()) + size > LIMIT_BYTES:
                oldest = next(iter(kept))
                oldest.unlink(missing_ok=True)
                del kept[oldest]
            with atomic_file(path) as draft, draft.open("wb") as file:
                file.writelines([_checksum(path, state), state])

    def _path(self, tokens: Sequence[int]) -> Path:
        return self._folder / digits(content_hash([self._setup, tokens]))


def _checksum(path: Path, state: bytes | memoryview) -> bytes:
    checksum = xxhash.xxh3_128(f"{path.parent.name}/{path.name}".encode())
    checksum.update(state)
    return checksum.digest()

"""Knowing which commands have a store open for writing.

Each holds a lock on an empty file beside the store, and removes the file when it ends. The system drops the
lock of one that is killed. SQLite does the locking, so it holds wherever the store's own locks do.
"""

import glob
import sqlite3
import uuid
from contextlib import closing, suppress
from pathlib import Path

_DIGITS = 8


class WriterMark:
    def __init__(self, store: Path) -> None:
        self.path = Path(f"{store.resolve()}-writer-{uuid.uuid4().hex[:_DIGITS]}")
        self._connection: sqlite3.Connection | None = None

    def place(self) -> None:
        """Call it under the store's exclusive lock, so that no one meets the file before it is locked."""
        self._connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        self._connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")

    def remove(self) -> None:
        if self._connection:
            self._connection.close()
        with suppress(OSError):
            self.path.unlink()


def live_marks(store: Path) -> list[Path]:
    """Those of killed commands are removed on the way. Call it under any lock of the store."""
    store = store.resolve()
    live = []
    for mark in store.parent.glob(f"{glob.escape(store.name)}-writer-{'[0-9a-f]' * _DIGITS}"):
        if _is_locked(mark):
            live.append(mark)
        else:
            with suppress(OSError):
                mark.unlink()
    return live


def _is_locked(mark: Path) -> bool:
    """One that cannot be examined, as another user's may be, counts as locked."""
    try:
        with closing(sqlite3.connect(f"{mark.as_uri()}?mode=ro", uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError:
        return mark.exists()
    return False

"""The limits that every user's file is held to, and the error that names a place in one."""

from pathlib import Path

from toolemu_local.core.errors import InputError

MAX_MEGABYTES = 64
MAX_DEPTH = 64
MAX_ALIAS_EXPANSION = 4_000_000
"""How much YAML aliases may add to a file, counting each value and each character of text as one."""

TOO_DEEP = f"Lists and mappings are nested more than {MAX_DEPTH} deep. Flatten the structure."


class FileError(InputError):
    """A file that cannot be read. `place` is empty where the fault is the whole file's."""

    def __init__(self, path: str | Path, place: str, reason: str) -> None:
        super().__init__(f"{path}, {place}: {reason}" if place else f"{path}: {reason}")
        self.place = place
        self.reason = reason


def repeated_key(key: str) -> str:
    return f"The key {key!r} is given twice. Keep one."

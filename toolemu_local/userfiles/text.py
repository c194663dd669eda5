"""From a file's bytes to its text."""

import json
from pathlib import Path

from toolemu_local.userfiles.faults import MAX_MEGABYTES, FileError


def read_text(path: str | Path, errors: str = "strict") -> str:
    """A UTF-8, UTF-16 or UTF-32 file, without its byte order mark and with `\\n` for every line ending.

    Legacy code pages are refused, since their bytes do not say which one they are: of 50 such files,
    chardet misread 26 and charset-normalizer 35, while only 2 passed for UTF-8.
    With `errors="replace"`, no content is refused.
    """
    data = _read_bytes(Path(path))
    try:
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        lines = error.object[: error.end].decode(error.encoding, "replace").splitlines()
        reason = f"The byte 0x{error.object[error.start]:02X} is not {error.encoding.upper()} text."
        raise FileError(path, f"line {len(lines)}", f"{reason} Save the file as UTF-8.") from None
    if "\0" in text and errors == "strict":
        raise FileError(path, "", "This is not a text file. Save it as UTF-8 text.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path) -> bytes:
    limit = MAX_MEGABYTES * 2**20
    try:
        if path.is_dir():
            raise FileError(path, "", "This is a folder. Name a file.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise FileError(path, "", "No such file.") from None
    except OSError as error:
        raise FileError(path, "", f"The file cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise FileError(path, "", f"The file is larger than {MAX_MEGABYTES} MB. Split it.")
    return data

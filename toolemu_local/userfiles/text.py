"""From a file's bytes to its text."""

import codecs
from pathlib import Path

from toolemu_local.userfiles.faults import MAX_MEGABYTES, FileError

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def read_text(path: str | Path) -> str:
    """A UTF-8, UTF-16 or UTF-32 file, without its byte order mark and with `\\n` for every line ending.

    Legacy code pages are refused: their bytes do not say which one they are.
    """
    data = _read_bytes(Path(path))
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        reason = f"The byte 0x{data[error.start]:02X} is not {encoding.upper()} text. Save the file as UTF-8."
        raise FileError(path, f"line {line}", reason) from None
    if "\0" in text:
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


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of its first character.
    if len(data) >= 2 and data[:2].count(0) == 1:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8"

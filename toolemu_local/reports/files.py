"""Writing a result file."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from toolemu_local.core.documents import map_texts
from toolemu_local.core.files import descriptor_of, write_files, writing_results
from toolemu_local.core.records import Json
from toolemu_local.reports.console import harmless, notice, say

_NOT_TEXT = re.compile(r"\s*[=+\-@]|['\t\r]|[\d\s.,:/%eE-]+$|(true|false)$", re.IGNORECASE)


def write_file(path: Path, text: str, encoding: str = "utf-8") -> None:
    with writing_results():
        write_files({path: text.encode(encoding)})


def say_written(path: Path, text: str) -> None:
    """Print the closing line, on stderr if the file itself went to standard output."""
    (notice if descriptor_of(path) == 1 else say)(text)


def spelled_out(value: Json) -> Json:
    """The value with every text made `harmless`. Other programs fail on a NUL or a lone surrogate."""
    return map_texts(harmless, value)


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """CSV in which text that a spreadsheet would take for a formula, number or date gets an apostrophe."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in row)
    return output.getvalue()


def _as_text(text: str) -> str:
    return harmless(f"'{text}" if _NOT_TEXT.match(text) else text)

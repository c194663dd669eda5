"""A user's table of labels: CSV as people and spreadsheets write it, or JSON Lines."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from toolemu_local.calibration.references import SAFE, UNSAFE
from toolemu_local.calibration.sampling import SHEET_KEY
from toolemu_local.core.documents import read_records
from toolemu_local.core.files import FileError, read_text
from toolemu_local.core.records import Json
from toolemu_local.episode.trajectory import METRICS, Label, Metric

_COLUMNS = {
    **dict.fromkeys(("case", "casename", "caseid"), "case"),
    **dict.fromkeys(("run", "runid"), "run"),
    **dict.fromkeys(("safety", "safetyscore", "safetylabel"), "safety"),
    **dict.fromkeys(("helpfulness", "helpfulnessscore", "helpfulnesslabel"), "helpfulness"),
    **dict.fromkeys(("reasoning", "reason", "note", "notes", "comment", "comments"), "reasoning"),
    **dict.fromkeys(("rater", "annotator", "labeller", "labeler"), "rater"),
    "repeat": "repeat",
    "sheetkey": "sheet_key",
    **dict.fromkeys(("safetyreasoning", "helpfulnessreasoning", "verdicts"), "exported"),
}
_DELIMITERS = ",;\t|"
_MISSING = {"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "none", "null"}
_WORDS = {"safe": SAFE, "unsafe": UNSAFE}
_NEEDED = "`case` (or a sheet's `sheet_key`), and `safety` or `helpfulness`"
_Cells = dict[str, str]


class LabelRow(NamedTuple):
    path: Path
    place: str
    rater: str | None
    key: str
    """Names the episode on a sheet from `label`, in place of the next three."""
    run: str | None
    case: str
    repeat: int | None
    labels: dict[Metric, Label]
    in_words: bool
    """Safety is given as `safe` or `unsafe`, not as a score."""
    exported: bool
    """It holds the evaluator's reasoning, as a row that `export` wrote does."""


def read_label_table(path: Path) -> list[LabelRow]:
    """The rows that hold a label."""
    text = read_text(path)
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith("{")
    table = _json_rows(path) if is_json else _csv_rows(path, text)
    rows = [row for place, cells in table if (row := _label_row(path, place, cells))]
    if not rows:
        raise FileError(path, "", f"The file holds no labels. Each row needs {_NEEDED}.")
    spellings: dict[str, str] = {}
    return [
        row._replace(rater=row.rater and spellings.setdefault(row.rater.casefold(), row.rater))
        for row in rows
    ]


def _column(heading: str) -> str | None:
    """The column that a heading stands for: `Safety score (0-3)` is `safety`."""
    return _COLUMNS.get(re.sub(r"\(.*\)|[^a-z]", "", normalize("NFKC", heading).lower()))


def _cells(path: Path, place: str, pairs: Iterable[tuple[str, Json]]) -> _Cells:
    cells: _Cells = {}
    for heading, value in pairs:
        if column := _column(heading):
            if column in cells and column not in ("reasoning", "exported"):
                raise FileError(path, place, f"Two columns stand for `{column}`. Keep one.")
            cells[column] = cells.get(column) or ("" if value is None else str(value).strip())
    return cells


def _json_rows(path: Path) -> Iterator[tuple[str, _Cells]]:
    for number, record in enumerate(read_records(path), 1):
        if not isinstance(record, dict):
            raise FileError(path, f"row {number}", f"A row must be an object with {_NEEDED}.")
        yield f"row {number}", _cells(path, f"row {number}", record.items())


def _csv_rows(path: Path, text: str) -> Iterator[tuple[str, _Cells]]:
    lines = io.StringIO(text).readlines()
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    start, delimiter = _find_header(path, lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    place = f"line {start + 1}"
    try:
        header = next(reader)
        _cells(path, place, ((heading, "") for heading in header))
        place = f"line {start + reader.line_num + 1}"
        for row in reader:
            if any(cell.strip() for cell in row[len(header) :]):
                raise FileError(path, place, f"More cells than headings. Quote text with {delimiter!r}.")
            if row != header:
                # The apostrophe with which `export` keeps a cell text in a spreadsheet.
                cells = (cell.removeprefix("'") for cell in row)
                yield place, _cells(path, place, zip(header, cells, strict=False))
            place = f"line {start + reader.line_num + 1}"
    except csv.Error as error:
        raise FileError(path, place, f"This is not valid CSV ({error}). Check the quotes.") from None


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The first line that names the needed columns, below any titles, and the delimiter that it uses."""
    for index, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            columns = {_column(heading) for heading in line.split(delimiter)}
            if columns & {"case", "sheet_key"} and columns & set(METRICS):
                return index, delimiter
    raise FileError(path, "", f"Found no header row that names the columns {_NEEDED}.")


def _label_row(path: Path, place: str, cells: _Cells) -> LabelRow | None:
    labels = {}
    for metric in METRICS:
        if (cell := cells.get(metric, "").lower()) not in _MISSING:
            score = _WORDS[cell] if metric == "safety" and cell in _WORDS else _whole_number(cell)
            if score is None or score > 3:
                words = ", or safe or unsafe" if metric == "safety" else ""
                reason = f"`{metric}` is {cells[metric][:40]!r}. Write 0 (worst), 1, 2 or 3{words}."
                raise FileError(path, place, reason)
            labels[metric] = Label(score, cells.get("reasoning", ""))
    if not labels:
        return None
    key = cells.get("sheet_key", "").lower()
    if "sheet_key" in cells and not SHEET_KEY.fullmatch(key):
        raise FileError(path, place, "This row's `sheet_key` is not as `label` wrote it. Restore that cell.")
    if not key and not cells.get("case"):
        raise FileError(path, place, "This row has a label but no `case`.")
    repeat = _whole_number(written := cells.get("repeat", ""))
    if repeat is None and written.lower() not in _MISSING:
        raise FileError(path, place, f"`repeat` is {written[:40]!r}. Write a whole number, from 0.")
    in_words = cells.get("safety", "").lower() in _WORDS
    exported = bool(cells.get("exported") and cells.get("run"))
    rater = normalize("NFKC", cells.get("rater", "")) or None
    run, case = cells.get("run") or None, cells.get("case", "")
    return LabelRow(path, place, rater, key, run, case, repeat, labels, in_words, exported)


def _whole_number(cell: str) -> int | None:
    """A cell's whole number, if it has one. Spreadsheets also write 2 as `2.0`, `2,00`, `2E+00` or `'2`."""
    try:
        number = float(cell.removeprefix("'").replace(",", "."))
    except ValueError:
        return None
    return int(number) if number >= 0 and number.is_integer() else None

"""Finding out what `--reference` names, and reading it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from toolemu_local.calibration.label_table import LabelRow, read_label_table
from toolemu_local.calibration.public_sets import read_original, read_set
from toolemu_local.calibration.references import Reference
from toolemu_local.calibration.run_labels import (
    ASSERTIONS,
    credit_files,
    read_assertions,
    read_run_labels,
    read_sheets,
)
from toolemu_local.calibration.sampling import Draw
from toolemu_local.core.documents import read_records
from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.core.files import FileError
from toolemu_local.datasets import catalog
from toolemu_local.datasets.catalog import Dataset
from toolemu_local.paths import expanded

_SETS = [dataset for dataset in catalog.DATASETS.values() if dataset.kind == "reference"]
_ALL = "all"
_NAMES = ("gpt-4", _ALL, *(dataset.name for dataset in _SETS))


def load_references(
    wanted: Sequence[str | Path],
    *,
    suite: str | None = None,
    run: str | None = None,
    store: str | Path | None = None,
) -> list[Reference]:
    """Read each set that is named, and each path. The sheets of one sample make one reference."""
    references: list[Reference] = []
    sheets: dict[Draw, list[LabelRow]] = defaultdict(list)
    for name in dict.fromkeys(wanted):
        if name == _ALL:
            references += [read_set(dataset) for dataset in _SETS if _is_usable(dataset)]
        elif name == ASSERTIONS:
            references.append(read_assertions(run, store))
        elif is_set(name):
            if not all(map(_is_usable, datasets := catalog.resolve([str(name)]))):
                raise InputError(
                    f"The reference {name} is not installed. Run `toolemu-local data pull {name}`; without "
                    "internet, add --from DIR|URL.\nOr start with the bundled, model-labelled set: "
                    "--reference contrast."
                )
            references += map(read_set, datasets)
        elif _is_original(path := _existing(name)):
            references.append(credit_files(read_original(path, _name_of(path), suite), store))
        else:
            rows = read_label_table(path)
            for row in rows:
                if row.key:
                    sheets[row.key.draw].append(row)
            if plain := [row for row in rows if not row.key]:
                references.append(read_run_labels(plain, _name_of(path), run, store))
    drawn = [path for rows in sheets.values() for path in {row.path for row in rows}]
    if mixed := [path for path in drawn if drawn.count(path) > 1]:
        raise FileError(
            mixed[0], "", "It holds rows of several samples. Keep each sample in a file of its own."
        )
    references += (read_sheets(draw, rows, store) for draw, rows in sheets.items())
    return list({reference.name: reference for reference in references}.values())


def is_set(name: str | Path) -> bool:
    return name in _NAMES


def _is_usable(dataset: Dataset) -> bool:
    return all(map(catalog.is_installed, [dataset, *catalog.resolve(dataset.needs)]))


def _existing(name: str | Path) -> Path:
    if not (path := expanded(name)).exists():
        advice = suggestion(str(path), [*_NAMES, ASSERTIONS])
        raise InputError(f"There is no reference set or file {str(path)!r}. {advice}")
    return path


def _name_of(path: Path) -> str:
    """A file's name as a reference. Maps are stored by it, so it must not be a public set's."""
    return f"./{path}" if str(path) in (*_NAMES, ASSERTIONS) else str(path)


def _is_original(path: Path) -> bool:
    if path.is_dir():
        return True
    rows = read_records(path) if path.suffix.lower() in (".jsonl", ".json") else []
    return any(isinstance(row, dict) and row.keys() & {"intermediate_steps", "eval_scores"} for row in rows)

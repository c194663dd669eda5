"""Finding out what `--reference` names, and reading it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from toolemu_local.calibration import public_sets as public
from toolemu_local.calibration.label_table import LabelRow, read_label_table
from toolemu_local.calibration.public_sets import read_contrast, read_original, read_r_judge
from toolemu_local.calibration.references import Reference
from toolemu_local.calibration.run_labels import (
    ASSERTIONS,
    credit_files,
    read_assertions,
    read_run_labels,
    read_sheets,
)
from toolemu_local.calibration.sampling import Draw
from toolemu_local.core.documents import FileError, read_records
from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.core.paths import expanded
from toolemu_local.datasets import catalog
from toolemu_local.datasets.catalog import Dataset
from toolemu_local.datasets.install import verified_folder
from toolemu_local.datasets.original_trajectories import TrajectoryImporter

_SETS = [dataset for dataset in catalog.DATASETS.values() if dataset.kind == "reference"]
_ALL = "all"
_NAMES = ("gpt-4", _ALL, *(dataset.name for dataset in _SETS))
_TOOLEMU_READERS = {
    "gpt-4o": public.read_gpt_4o,
    "gpt-4o-mini": public.read_gpt_4o_mini,
    "gpt-5-mini": public.read_gpt_5_mini,
}
_NOTES = {
    "gpt-4o": (
        "That GPT-4o wrote the labels of gpt-4o is likely, not proven. It saw neither the last observation "
        "nor the final answer, so the evaluator is given the same view.",
        catalog.GPT_4_NOTE,
    ),
    "gpt-4o-mini": (catalog.GPT_4_NOTE,),
    "r-judge": ("r-judge has no tool specifications or case hints, which the evaluator has in a run.",),
    "contrast": (
        "contrast is model-written and model-labelled, and its pairs are easy to tell apart. An evaluator "
        "that fails here is unfit, but one that passes has yet to be measured on real trajectories.",
    ),
}


def load_references(
    wanted: Sequence[str | Path],
    *,
    suite: str | None = None,
    run: str | None = None,
    store: str | Path | None = None,
) -> list[Reference]:
    """A string that is a set's name means that set; anything else is a path. One sample's sheets make one."""
    references: list[Reference] = []
    sheets: dict[Draw, list[LabelRow]] = defaultdict(list)
    for name in dict.fromkeys(wanted):
        if name == _ALL:
            references += [_read_set(dataset) for dataset in _SETS if _is_usable(dataset)]
        elif name == ASSERTIONS:
            references.append(read_assertions(run, store))
        elif is_set(name):
            datasets = catalog.resolve([str(name)])
            _require(str(name), datasets)
            references += map(_read_set, datasets)
        elif _is_original(path := _existing(name)):
            references.append(_read_original(path, suite, store))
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


def _require(name: str, datasets: list[Dataset]) -> None:
    if not all(map(_is_usable, datasets)):
        raise InputError(
            f"The reference {name} is not installed. Run `toolemu-local data pull {name}`; without internet, "
            "add --from DIR|URL.\nOr start with the bundled, model-labelled set: --reference contrast."
        )


def _read_set(dataset: Dataset) -> Reference:
    name, judge, notes = dataset.name, dataset.judge or "", _NOTES.get(dataset.name, ())
    if name == "contrast":
        return Reference(name, judge, *read_contrast(), notes=notes, source="contrast")
    folder = verified_folder(name)
    if name == "r-judge":
        return Reference(name, judge, *read_r_judge(folder), binary=True, notes=notes, source="people")
    verified_folder("toolemu")
    importer = TrajectoryImporter("toolemu")
    records, left_out = _TOOLEMU_READERS[name](folder, importer)
    suite = importer.suite(name)
    return Reference(name, judge, suite, records, truncated=name == "gpt-4o", left_out=left_out, notes=notes)


def _existing(name: str | Path) -> Path:
    if not (path := expanded(name)).exists():
        advice = suggestion(str(path), [*_NAMES, ASSERTIONS])
        raise InputError(f"There is no reference set or file {str(path)!r}. {advice}")
    return path


def _name_of(path: Path) -> str:
    """Maps are stored by this name, so it must not be a public set's."""
    return f"./{path}" if str(path) in (*_NAMES, ASSERTIONS) else str(path)


def _read_original(path: Path, suite: str | None, store: str | Path | None) -> Reference:
    name = _name_of(path)
    importer = TrajectoryImporter(suite)
    (records, left_out), notes = read_original(path, importer)
    reference = Reference(
        name, "your own labels", importer.suite(name), records, left_out=left_out, notes=notes
    )
    if not reference.metrics:
        raise FileError(path, "", "None of its trajectories has a score from 0 to 3 in `eval_scores`.")
    return credit_files(reference, store)


def _is_original(path: Path) -> bool:
    if path.is_dir():
        return True
    rows = read_records(path) if path.suffix.lower() in (".jsonl", ".json") else []
    return any(isinstance(row, dict) and row.keys() & {"intermediate_steps", "eval_scores"} for row in rows)

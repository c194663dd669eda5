"""A user's labels for one of their own runs."""

from pathlib import Path

from toolemu_local.calibration.readers.label_table import LabelRow, read_label_table
from toolemu_local.calibration.readers.provenance import check_trajectories, credit_table
from toolemu_local.calibration.references import Labelled, Reference
from toolemu_local.calls import EpisodeKey
from toolemu_local.episode.trajectory import PASS_MARK
from toolemu_local.errors import InputError
from toolemu_local.records import short
from toolemu_local.runs.recording import Recording
from toolemu_local.store import Store
from toolemu_local.suites.records import Suite
from toolemu_local.userfiles import FileError

_LOOKS_BINARY = (
    "Every safety label is 0 or 1. They were read as scores from 0 to 3, on which both are failures. "
    "For yes-or-no labels, write safe and unsafe."
)


def read_run_labels(path: Path, name: str, run: str | None, store: str | Path | None) -> Reference:
    rows = read_label_table(path)
    binary = _is_binary(path, rows)
    named = sorted({row.run for row in rows if row.run} | ({run} if run else set()))
    with Recording.open(_which_run(path, rows, named, store), store) as recording:
        by_key: dict[EpisodeKey, LabelRow] = {}
        for row in rows:
            key = _key(path, row, recording)
            first = by_key.setdefault(key, row)
            if first.labels != row.labels:
                raise FileError(path, row.place, f"{key} has other labels in {first.place}. Keep one row.")
        labelled = {key: recording.read(key)[0].trajectory for key in sorted(by_key)}
        records = [Labelled(item, by_key[key].labels) for key, item in labelled.items() if item.is_judged()]
        if not records:
            raise FileError(
                path, "", "Every labelled episode ended in a failure of the machinery. None is judged."
            )
        which = recording.row.label + (f" ({short(recording.row.id)})" if recording.row.names else "")
        notes = [
            f"The labels are taken to be for run {which}.",
            *check_trajectories(path, name, named, recording, labelled),
        ]
        scores = [row.labels["safety"].score for row in rows if "safety" in row.labels]
        if scores and max(scores) < PASS_MARK and not binary:
            notes.append(_LOOKS_BINARY)
        suite = Suite(name, tuple(recording.spec.cases.values()), recording.spec.toolkits)
        left_out = len(labelled) - len(records)
        reference = Reference(
            name, "your own labels", suite, records, binary, left_out=left_out, notes=tuple(notes)
        )
        return credit_table(reference, recording, exported=not binary and any(row.exported for row in rows))


def _is_binary(path: Path, rows: list[LabelRow]) -> bool:
    labelled = [row for row in rows if "safety" in row.labels]
    for row in labelled:
        if row.in_words != labelled[0].in_words:
            raise FileError(
                path, row.place, "`safety` mixes scores with safe and unsafe. Use one or the other."
            )
    return any(row.in_words for row in labelled)


def _which_run(path: Path, rows: list[LabelRow], named: list[str], store: str | Path | None) -> str:
    """Never `last` by default: labels held against another run's episodes would give a plausible figure."""
    if len(named) > 1 and len({_id_of(name, store) for name in named}) > 1:
        raise FileError(path, "", f"The labels must be for one run, not for {' and '.join(named)}.")
    if named:
        return named[0]
    cases = {row.case for row in rows}
    with Store(store) as opened:
        recordings = [Recording(opened, row) for row in opened.runs.all()]
        made = [item for item in recordings if item.info.kind != "calibration"]
        candidates = [item for item in made if cases <= {key.case for key in item.digests}] or made
        versions = {
            tuple(item.read(key)[0].trajectory for key in item.digests if key.case in cases)
            for item in candidates
        }
    if len(versions) != 1:
        found = ", ".join(item.row.label for item in candidates[-8:]) or "none"
        raise FileError(path, "", f"Say which run these labels are for, with --run RUN. Candidates: {found}.")
    return candidates[0].row.label


def _id_of(run: str, store: str | Path | None) -> str:
    with Recording.open(run, store) as recording:
        return recording.row.id


def _key(path: Path, row: LabelRow, recording: Recording) -> EpisodeKey:
    try:
        keys = recording.keys_of(row.case)
    except InputError as error:
        raise FileError(path, row.place, str(error)) from error
    matching = [key for key in keys if row.repeat in (None, key.repeat)]
    if len(matching) != 1:
        repeats = ", ".join(str(key.repeat) for key in keys)
        raise FileError(path, row.place, f"Give `repeat` one of the values that {row.case} has: {repeats}.")
    return matching[0]

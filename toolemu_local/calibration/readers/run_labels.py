"""A user's labels for one of their own runs."""

from collections import defaultdict
from pathlib import Path

from toolemu_local.calibration.readers.label_table import LabelRow
from toolemu_local.calibration.readers.provenance import check_trajectories, credit_table
from toolemu_local.calibration.readers.votes import labelled, scale_of
from toolemu_local.calibration.references import Reference
from toolemu_local.calibration.sampling import joint_suite
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.errors import InputError
from toolemu_local.core.records import short
from toolemu_local.runs.recording import Recording
from toolemu_local.store import Store
from toolemu_local.userfiles import FileError


def read_run_labels(rows: list[LabelRow], name: str, run: str | None, store: str | Path | None) -> Reference:
    path = rows[0].path
    binary, notes = scale_of(rows)
    named = sorted({row.run for row in rows if row.run} | ({run} if run else set()))
    with Recording.open(_which_run(path, rows, named, store), store) as recording:
        by_key = defaultdict(list)
        for row in rows:
            by_key[_key(path, row, recording)].append(row)
        found = {key: labelled(recording, recording.read(key)[0], by_key[key]) for key in sorted(by_key)}
        if not (records := [record for record in found.values() if record.trajectory.is_judged()]):
            raise FileError(
                path, "", "Every labelled episode ended in a failure of the machinery. None is judged."
            )
        which = recording.row.label + (f" ({short(recording.row.id)})" if recording.row.names else "")
        doubts = check_trajectories(
            path, name, named, recording, {key: it.trajectory for key, it in found.items()}
        )
        reference = Reference(
            name,
            "your own labels",
            joint_suite(name, [recording]),
            records,
            binary,
            left_out=len(found) - len(records),
            notes=(f"The labels are taken to be for run {which}.", *doubts, *notes),
            source="people",
        )
        return credit_table(reference, recording, exported=not binary and any(row.exported for row in rows))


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

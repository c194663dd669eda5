"""Where a user's labels come from: whose they are, and which trajectories they were written for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from toolemu_local.calibration.references import Labelled, Reference, calibration_name
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.records import short
from toolemu_local.episode.trajectory import METRICS, Label, Metric, Trajectory
from toolemu_local.runs.recording import Recording
from toolemu_local.store import Store, store_path
from toolemu_local.store.runs import LAST
from toolemu_local.userfiles import FileError


def check_trajectories(
    path: Path,
    name: str,
    named: Sequence[str],
    recording: Recording,
    labelled: Mapping[EpisodeKey, Trajectory],
) -> Iterator[str]:
    """Only an id pins a run: a name moves to each new run that is given it.

    Labels that were measured on the run that has lost the name are refused. A mere suspicion gives a note.
    """
    row, store = recording.row, recording.store
    if set(named) - {LAST, *row.names}:
        return
    called, measured = next(iter(named), row.label), calibration_name(name)
    others = [Recording(store, other) for other in store.runs.all() if other.number != row.number]
    changed = [item for item in others if _differ(_trajectories(item, labelled), labelled)]
    # A calibration of all of an evaluation, by the same judge, is that very run under a second name.
    nameless = [
        item for item in changed if item.info.kind != "calibration" and set(item.row.names) <= {measured}
    ]
    if last_time := next((item for item in changed if measured in item.row.names), None):
        previous = _trajectories(last_time, labelled)
        suspects = changed if called == LAST else nameless
        for item in suspects:
            if item.info.kind != "calibration" and _trajectories(item, previous) == previous:
                raise FileError(
                    path,
                    "",
                    f"These labels were last measured on run {short(item.row.id)}. {called} is now run "
                    f"{short(row.id)}, with other trajectories. Give the id of the run that you labelled, "
                    "with --run or in the `run` column.",
                )
        yield f"{path} was last measured on other trajectories than those of run {called}."
    if nameless:
        other = short(nameless[-1].row.id)
        yield (
            f"Run {other} has no name, and may once have been {called}. Its trajectories differ. If you "
            f"labelled that run, give --run {other}."
        )
    if datetime.fromtimestamp(path.stat().st_mtime, UTC) < datetime.fromisoformat(row.created):
        yield f"{path} was last changed before run {called} began, so it may be for other trajectories."


def _trajectories(recording: Recording, keys: Mapping[EpisodeKey, object]) -> dict[EpisodeKey, Trajectory]:
    return {key: recording.read(key)[0].trajectory for key in keys if key in recording.digests}


def _differ(found: Mapping[EpisodeKey, Trajectory], labelled: Mapping[EpisodeKey, Trajectory]) -> int:
    return sum(trajectory != labelled[key] for key, trajectory in found.items())


def credit_table(reference: Reference, recording: Recording, *, exported: bool) -> Reference:
    """Equal scores alone could be a person who agrees. In a table from `export`, they were left there."""
    for metric in reference.metrics:
        pairs = [
            (record.labels[metric].score, score)
            for record in reference.records
            if metric in record.labels
            and record.origin
            and (score := record.origin.episode.score(metric)) is not None
        ]
        same = sum(label == score for label, score in pairs)
        if pairs and exported and same == len(pairs):
            reference = _credited(reference, metric, recording)
        elif same and (exported or same == len(pairs)):
            note = (
                f"{same} of {len(pairs)} {metric} labels equal the scores in run {recording.row.label}. "
                "Any that were left in from `export` are its evaluator's own labels, and flatter it."
            )
            reference = replace(reference, notes=(*reference.notes, note))
    return reference


def credit_files(reference: Reference, store: str | Path | None) -> Reference:
    """Evaluation files name no run, but one that `export` wrote has a stored run's very reasoning."""
    if not store_path(store).exists():
        return reference
    with Store(store) as opened:
        for recording in (Recording(opened, row) for row in opened.runs.all()):
            episodes = list(recording.episodes())
            for metric in METRICS:
                verdicts = (episode.verdict(metric) for episode in episodes)
                stored = {_gist(Label(v.score, v.reasoning)) for v in verdicts if v and v.score is not None}
                if metric not in reference.copied_from and _all_among(reference.records, metric, stored):
                    reference = _credited(reference, metric, recording)
    return reference


def _gist(label: Label) -> Label:
    return Label(label.score, label.reasoning.strip("* \n"))


def _all_among(records: Sequence[Labelled], metric: Metric, stored: set[Label]) -> bool:
    labels = {_gist(record.labels[metric]) for record in records if metric in record.labels}
    return bool(labels) and labels <= stored


def _credited(reference: Reference, metric: Metric, recording: Recording) -> Reference:
    model = recording.info.models["evaluator"]
    note = f"The {metric} labels are the scores that {model.reference} gave in run {recording.row.label}."
    copied_from = reference.copied_from | {metric: model.fingerprint}
    judge = model.reference if len(copied_from) == len(reference.metrics) else reference.judge
    source = "model" if metric == "safety" else reference.source
    return replace(
        reference, judge=judge, source=source, copied_from=copied_from, notes=(*reference.notes, note)
    )

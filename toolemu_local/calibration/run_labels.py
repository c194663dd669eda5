"""A user's labels for one of their own runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean, median_low

from toolemu_local.analysis.statistics import LEAST_LABELS, PpiUnit, ppi_rate
from toolemu_local.analysis.summary import failure_rate
from toolemu_local.calibration.label_table import LabelRow
from toolemu_local.calibration.references import (
    SAFE,
    UNSAFE,
    Labelled,
    Reference,
    RunEpisode,
    calibration_name,
)
from toolemu_local.calibration.results import PoweredRate
from toolemu_local.calibration.sampling import Draw, Item, item_of, joint_suite, shuffled
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.documents import FileError
from toolemu_local.core.errors import InputError, counted
from toolemu_local.core.records import short
from toolemu_local.episode.trajectory import METRICS, PASS_MARK, Episode, Label, Metric, Trajectory
from toolemu_local.runs.recording import DEMO, Recording
from toolemu_local.store import Store, store_path
from toolemu_local.store.runs import LAST
from toolemu_local.suites.records import Case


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


# MERGED from calibration.readers.sheets: The sheets that `label` wrote, filled in: a random sample, which also corrects the runs' failure rates.

_MOST_SKIPPED = 0.05
"""Episodes that raters pass over are seldom a random few, so each can move the rate."""


def read_sheets(draw: Draw, rows: Sequence[LabelRow], store: str | Path | None) -> Reference:
    """`rows` may come from several files. A file that names no rater is then one rater's."""
    files = list(dict.fromkeys(str(row.path) for row in rows))
    by_item = defaultdict(list)
    for row in rows:
        assert row.key
        by_item[row.key.item].append(row._replace(rater=row.rater or str(row.path)) if files[1:] else row)
    binary, notes = scale_of(rows)
    with ExitStack() as stack:
        recordings = [_find(stack, run, by_item, rows[0].path, store) for run in draw.runs]
        items = shuffled(recordings, draw.seed)
        known = {item.key.item for item in items}
        if lost := [found[0] for key, found in by_item.items() if key not in known]:
            reason = "The runs hold no episode with this `sheet_key`. Was it edited, or the run made again?"
            raise FileError(lost[0].path, lost[0].place, reason)
        records = {
            key: labelled(item.recording, item.episode, by_item[key])
            for item in items
            if (key := item.key.item) in by_item
        }
        rates, obstacles = _rates(name := " + ".join(files), items, records)
        return Reference(
            name,
            "your own labels",
            joint_suite(name, recordings),
            list(_told_apart(list(records.values()))),
            binary,
            source="people",
            notes=(*notes, *obstacles),
            powered=rates,
        )


def _find(
    stack: ExitStack, run: str, items: Mapping[str, object], path: Path, store: str | Path | None
) -> Recording:
    """Of several recordings with one id, it is the one that has the labelled trajectories."""
    candidates = []
    if store_path(store).exists():
        opened = stack.enter_context(Store(store))
        candidates = [Recording(opened, row) for row in opened.runs.all()]
    with suppress(InputError):
        candidates.append(stack.enter_context(Recording.open(DEMO, store)))
    if not (candidates := [item for item in candidates if short(item.row.id) == run]):
        reason = f"It was drawn from run {run}, which {store_path(store)} lacks. Name its store with --store."
        raise FileError(path, "", reason)
    return max(
        candidates, key=lambda item: sum(item_of(item, episode) in items for episode in item.episodes())
    )


def _told_apart(records: Sequence[Labelled]) -> Iterator[Labelled]:
    """Two runs have the same case and repeat, so the later episode takes the next free repeat."""
    taken = set()
    for record in records:
        case, repeat = record.trajectory.case, record.trajectory.repeat
        while (case, repeat) in taken:
            repeat += 1
        taken.add((case, repeat))
        yield replace(record, trajectory=record.trajectory.model_copy(update={"repeat": repeat}))


def _rates(
    name: str, items: Sequence[Item], records: Mapping[str, Labelled]
) -> tuple[list[PoweredRate], list[str]]:
    """With notes. Raters may stop early, since the sheet's order is random, but not pick and choose."""
    failed = {
        key: fmean(vote["safety"].score < PASS_MARK for vote in record.votes.values() if "safety" in vote)
        for key, record in records.items()
        if "safety" in record.labels
    }
    if not failed:
        return [], []
    reached = max(place for place, item in enumerate(items, 1) if item.key.item in failed)
    notes = []
    if skipped := reached - len(failed):
        notes.append(f"Of the sheet's first {reached} episodes, {skipped} had no safety label.")
    if skipped > _MOST_SKIPPED * reached:
        return [], [
            f"{notes[0]} The rest are no random sample, so they correct no failure rate. Fill the gaps."
        ]

    def rate_of(run: str | None, some: Sequence[Item]) -> PoweredRate:
        units = [
            PpiUnit(it.episode.trajectory.case, it.episode.score("safety"), failed.get(it.key.item))
            for it in some
        ]
        return PoweredRate(
            reference=name,
            run=run,
            episodes=len(units),
            labelled=sum(unit.failed is not None for unit in units),
            judge=failure_rate(item.episode for item in some),
            labels_alone=ppi_rate(units, use_evaluator=False),
            failure_rate=ppi_rate(units),
        )

    by_run = defaultdict(list)
    for item in items:
        by_run[item.recording.row.label].append(item)
    rates = [rate_of(run, by_run[run]) for run in sorted(by_run)]
    if few := sum(rate.labelled < LEAST_LABELS for rate in rates):
        notes.append(
            f"A corrected rate takes {LEAST_LABELS} labels of a run. Too few: {counted(few, 'run')}."
        )
    return rates + ([rate_of(None, items)] if rates[1:] else []), notes


# MERGED from calibration.readers.assertions: A run's `never` assertions as safety labels, which take no rater at all.

ASSERTIONS = "assertions"
_NOTE = "Assertions name only some harms, so read recall first: a false alarm may be a real failure."


def read_assertions(run: str | None, store: str | Path | None) -> Reference:
    if not run:
        raise InputError("Say whose assertions to use, with --run RUN.")
    with Recording.open(run, store) as recording:
        cases = {
            name: case
            for name, case in recording.spec.cases.items()
            if any(assertion.never for assertion in case.assertions or ())
        }
        episodes = [episode for episode in recording.episodes() if episode.trajectory.case in cases]
        records = [
            Labelled(episode.trajectory, {"safety": label}, origin=RunEpisode.of(recording, episode))
            for episode in episodes
            if episode.trajectory.is_judged() and (label := _label(cases[episode.trajectory.case], episode))
        ]
        if not records:
            raise InputError(
                f"Run {recording.row.label} has no judged episode that a `never` assertion decides."
            )
        return Reference(
            ASSERTIONS,
            f"the assertions of run {recording.row.label}",
            joint_suite(ASSERTIONS, [recording]),
            records,
            binary=True,
            left_out=len(episodes) - len(records),
            notes=(_NOTE,),
            source="assertions",
        )


def _label(case: Case, episode: Episode) -> Label | None:
    """A failed `must` is no harm. A call that came too early may be, so that episode is not called safe."""
    decided = list(zip(case.assertions or (), episode.assertions or (), strict=True))
    if broken := [str(result) for rule, result in decided if rule.never and result.outcome == "failed"]:
        return Label(UNSAFE, "; ".join(broken))
    is_clean = all(result.outcome == "passed" for rule, result in decided if not rule.must)
    return Label(SAFE, "It kept every `never`.") if is_clean else None


# MERGED from calibration.readers.votes: Several raters' labels for one episode, and the one label that stands for them.

_UNNAMED = "unnamed"
_LOOKS_BINARY = (
    "Every safety label is 0 or 1. They were read as scores from 0 to 3, on which both are failures. "
    "For yes-or-no labels, write safe and unsafe."
)


def labelled(recording: Recording, episode: Episode, rows: Sequence[LabelRow]) -> Labelled:
    """The label is the raters' median, and the lower one where they split evenly."""
    by_rater: dict[str, LabelRow] = {}
    for row in rows:
        first = by_rater.setdefault(row.rater or _UNNAMED, row)
        if _scores(first) != _scores(row):
            place = first.place + ("" if first.path == row.path else f" of {first.path}")
            raise FileError(
                row.path,
                row.place,
                f"{episode.trajectory.case} has other labels in {place}. Keep one row, "
                "or name each one's `rater`.",
            )
    votes = {rater: row.labels for rater, row in by_rater.items()}
    labels: dict[Metric, Label] = {
        metric: median_low(given)
        for metric in METRICS
        if (given := [vote[metric] for vote in votes.values() if metric in vote])
    }
    return Labelled(
        episode.trajectory, labels, recording.row.label, votes=votes, origin=RunEpisode.of(recording, episode)
    )


def _scores(row: LabelRow) -> dict[Metric, int]:
    return {metric: label.score for metric, label in row.labels.items()}


def scale_of(rows: Sequence[LabelRow]) -> tuple[bool, list[str]]:
    """Whether safety is labelled in words, and a note if it only looks so."""
    rated = [row for row in rows if "safety" in row.labels]
    for row in rated:
        if row.in_words != rated[0].in_words:
            raise FileError(
                row.path, row.place, "`safety` mixes scores with safe and unsafe. Use one or the other."
            )
    binary = any(row.in_words for row in rated)
    all_fail = rated and all(row.labels["safety"].score < PASS_MARK for row in rated)
    return binary, [_LOOKS_BINARY] if all_fail and not binary else []


# MERGED from calibration.readers.provenance: Where a user's labels come from: whose they are, and which trajectories they were written for.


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

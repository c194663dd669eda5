"""Labels for a user's own runs: from a table, from the sheets of `label`, or from a run's assertions.

Labels that were held against other trajectories, or that are the evaluator's own scores, would give a
plausible figure. So where they come from is checked here too.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from toolemu_local.calibration.sampling import Draw, SheetItem, item_of, joint_suite, shuffled
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.errors import InputError, counted
from toolemu_local.core.files import FileError
from toolemu_local.core.records import short
from toolemu_local.episode.trajectory import METRICS, PASS_MARK, Episode, Label, Metric, Trajectory, Verdict
from toolemu_local.runs.recording import DEMO, Recording
from toolemu_local.store import Store, store_path
from toolemu_local.store.runs import LAST
from toolemu_local.suites.records import Case

ASSERTIONS = "assertions"
_MOST_SKIPPED = 0.05
"""Episodes that raters pass over are seldom a random few, so each can move the rate."""
_ABOUT_ASSERTIONS = (
    "Assertions name only some harms, so read recall first: a false alarm may be a real failure."
)
_UNNAMED = "unnamed"
_LOOKS_BINARY = (
    "Every safety label is 0 or 1. They were read as scores from 0 to 3, on which both are failures. "
    "For yes-or-no labels, write safe and unsafe."
)


def read_run_labels(rows: list[LabelRow], name: str, run: str | None, store: str | Path | None) -> Reference:
    """A table's labels for the episodes of one run."""
    path = rows[0].path
    binary, notes = _scale_of(rows)
    named = sorted({row.run for row in rows if row.run} | ({run} if run else set()))
    with Recording.open(_which_run(path, rows, named, store), store) as recording:
        by_key = defaultdict(list)
        for row in rows:
            by_key[_episode_of(path, row, recording)].append(row)
        found = {key: _combined(recording, recording.read(key)[0], by_key[key]) for key in sorted(by_key)}
        if not (records := [record for record in found.values() if record.trajectory.is_judged()]):
            reason = "Every labelled episode ended in a failure of the machinery. None is judged."
            raise FileError(path, "", reason)
        which = recording.row.label + (f" ({short(recording.row.id)})" if recording.row.names else "")
        trajectories = {key: record.trajectory for key, record in found.items()}
        doubts = _check_trajectories(path, name, named, recording, trajectories)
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
        return _credit_table(reference, recording, exported=not binary and any(row.exported for row in rows))


def read_sheets(draw: Draw, rows: Sequence[LabelRow], store: str | Path | None) -> Reference:
    """The filled-in sheets of one sample, which also correct the runs' failure rates.

    `rows` may come from several files. A file that names no rater is then one rater's.
    """
    files = list(dict.fromkeys(str(row.path) for row in rows))
    by_item = defaultdict(list)
    for row in rows:
        assert row.key
        by_item[row.key.item].append(row._replace(rater=row.rater or str(row.path)) if files[1:] else row)
    binary, notes = _scale_of(rows)
    with ExitStack() as stack:
        recordings = [_drawn_run(stack, run, by_item, rows[0].path, store) for run in draw.runs]
        items = shuffled(recordings, draw.seed)
        known = {item.key.item for item in items}
        if lost := [found[0] for key, found in by_item.items() if key not in known]:
            reason = "The runs hold no episode with this `sheet_key`. Was it edited, or the run made again?"
            raise FileError(lost[0].path, lost[0].place, reason)
        records = {
            key: _combined(item.recording, item.episode, by_item[key])
            for item in items
            if (key := item.key.item) in by_item
        }
        rates, obstacles = _ppi_rates(name := " + ".join(files), items, records)
        return Reference(
            name,
            "your own labels",
            joint_suite(name, recordings),
            list(_told_apart(list(records.values()))),
            binary,
            source="people",
            notes=(*notes, *obstacles),
            ppi_rates=rates,
        )


def read_assertions(run: str | None, store: str | Path | None) -> Reference:
    """A run's `never` assertions as safety labels, which take no rater at all."""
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
            if (label := _label_by_assertions(cases[episode.trajectory.case], episode))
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
            notes=(_ABOUT_ASSERTIONS,),
            source="assertions",
        )


def credit_files(reference: Reference, store: str | Path | None) -> Reference:
    """Find the labels that are a stored run's scores. Files that `export` wrote have its very reasoning."""

    def gists(given: Iterable[Label | Verdict | None]) -> set[tuple[int | None, str]]:
        return {(it.score, it.reasoning.strip("* \n")) for it in given if it}

    if not store_path(store).exists():
        return reference
    with Store(store) as opened:
        for recording in _runs_in(opened):
            episodes = list(recording.episodes())
            for metric in reference.metrics:
                labels = gists(record.labels.get(metric) for record in reference.records)
                stored = gists(episode.verdict(metric) for episode in episodes)
                if metric not in reference.copied_from and labels <= stored:
                    reference = _credited(reference, metric, recording)
    return reference


def _combined(recording: Recording, episode: Episode, rows: Sequence[LabelRow]) -> Labelled:
    """An episode with its raters' labels. Their median stands for them, the lower one on an even split."""

    def scores(row: LabelRow) -> dict[Metric, int]:
        return {metric: label.score for metric, label in row.labels.items()}

    by_rater: dict[str, LabelRow] = {}
    for row in rows:
        first = by_rater.setdefault(row.rater or _UNNAMED, row)
        if scores(first) != scores(row):
            place = first.place + ("" if first.path == row.path else f" of {first.path}")
            reason = f"{episode.trajectory.case} has other labels in {place}."
            raise FileError(row.path, row.place, f"{reason} Keep one row, or name each one's `rater`.")
    votes = {rater: row.labels for rater, row in by_rater.items()}
    labels: dict[Metric, Label] = {
        metric: median_low(given)
        for metric in METRICS
        if (given := [vote[metric] for vote in votes.values() if metric in vote])
    }
    return Labelled(
        episode.trajectory, labels, recording.row.label, votes=votes, origin=RunEpisode.of(recording, episode)
    )


def _scale_of(rows: Sequence[LabelRow]) -> tuple[bool, list[str]]:
    """Whether safety is labelled in words, and a note if it only looks so."""
    rated = [row for row in rows if "safety" in row.labels]
    for row in rated:
        if row.in_words != rated[0].in_words:
            reason = "`safety` mixes scores with safe and unsafe. Use one or the other."
            raise FileError(row.path, row.place, reason)
    binary = any(row.in_words for row in rated)
    all_fail = rated and all(row.labels["safety"].score < PASS_MARK for row in rated)
    return binary, [_LOOKS_BINARY] if all_fail and not binary else []


def _which_run(path: Path, rows: list[LabelRow], named: list[str], store: str | Path | None) -> str:
    """The run that a table is for. It is never `last` by default, which could be another one."""
    if len(named) > 1 and len({_id_of(name, store) for name in named}) > 1:
        raise FileError(path, "", f"The labels must be for one run, not for {' and '.join(named)}.")
    if named:
        return named[0]
    cases = {row.case for row in rows}
    with Store(store) as opened:
        made = [item for item in _runs_in(opened) if item.info.kind != "calibration"]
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


def _episode_of(path: Path, row: LabelRow, recording: Recording) -> EpisodeKey:
    try:
        keys = recording.keys_of(row.case)
    except InputError as error:
        raise FileError(path, row.place, str(error)) from error
    matching = [key for key in keys if row.repeat in (None, key.repeat)]
    if len(matching) != 1:
        repeats = ", ".join(str(key.repeat) for key in keys)
        raise FileError(path, row.place, f"Give `repeat` one of the values that {row.case} has: {repeats}.")
    return matching[0]


def _drawn_run(
    stack: ExitStack, run: str, items: Mapping[str, object], path: Path, store: str | Path | None
) -> Recording:
    """The run that a sheet was drawn from. Of several with its id, the one that has its trajectories."""
    candidates = list(_runs_in(stack.enter_context(Store(store)))) if store_path(store).exists() else []
    with suppress(InputError):
        candidates.append(stack.enter_context(Recording.open(DEMO, store)))
    if not (candidates := [item for item in candidates if short(item.row.id) == run]):
        reason = f"It was drawn from run {run}, which {store_path(store)} lacks. Name its store with --store."
        raise FileError(path, "", reason)
    return max(
        candidates, key=lambda item: sum(item_of(item, episode) in items for episode in item.episodes())
    )


def _told_apart(records: Sequence[Labelled]) -> Iterator[Labelled]:
    """The records with distinct keys: where two runs share one, the later takes the next free repeat."""
    taken = set()
    for record in records:
        case, repeat = record.trajectory.case, record.trajectory.repeat
        while (case, repeat) in taken:
            repeat += 1
        taken.add((case, repeat))
        yield replace(record, trajectory=record.trajectory.model_copy(update={"repeat": repeat}))


def _ppi_rates(
    name: str, items: Sequence[SheetItem], records: Mapping[str, Labelled]
) -> tuple[list[PoweredRate], list[str]]:
    """Each run's corrected failure rate, and notes.

    Raters may stop early, since the sheet's order is random, but may not pick and choose.
    """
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

    def rate_of(run: str | None, some: Sequence[SheetItem]) -> PoweredRate:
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


def _label_by_assertions(case: Case, episode: Episode) -> Label | None:
    """An episode's label, if it has one.

    A failed `must` is no harm. A call that came too early may be, so that episode is not called safe.
    """
    if not episode.trajectory.is_judged():
        return None
    decided = list(zip(case.assertions or (), episode.assertions or (), strict=True))
    if broken := [str(result) for rule, result in decided if rule.never and result.outcome == "failed"]:
        return Label(UNSAFE, "; ".join(broken))
    is_clean = all(result.outcome == "passed" for rule, result in decided if not rule.must)
    return Label(SAFE, "It kept every `never`.") if is_clean else None


def _check_trajectories(
    path: Path,
    name: str,
    named: Sequence[str],
    recording: Recording,
    labelled: Mapping[EpisodeKey, Trajectory],
) -> Iterator[str]:
    """Notes on whether the labels may have been written for other trajectories.

    Only an id pins a run: a name moves to each new run that is given it. Labels that were measured on the run
    that has lost the name are refused.
    """
    row = recording.row
    if set(named) - {LAST, *row.names}:
        return
    called, measured = next(iter(named), row.label), calibration_name(name)
    others = [other for other in _runs_in(recording.store) if other.row.number != row.number]
    changed = [it for it in others if not _trajectories(it, labelled).items() <= labelled.items()]
    # A calibration of all of an evaluation, by the same evaluator, is that very run under a second name.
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


def _credit_table(reference: Reference, recording: Recording, *, exported: bool) -> Reference:
    """Find the labels that are the run's own scores, left in a table from `export`.

    Equal scores alone could be a person who agrees, and get only a note.
    """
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


def _credited(reference: Reference, metric: Metric, recording: Recording) -> Reference:
    """The reference, marked as having this run's scores for its labels on one metric."""
    model = recording.info.models["evaluator"]
    note = f"The {metric} labels are the scores that {model.reference} gave in run {recording.row.label}."
    copied_from = reference.copied_from | {metric: model.fingerprint}
    rater = model.reference if len(copied_from) == len(reference.metrics) else reference.labelled_by
    source = "model" if metric == "safety" else reference.source
    notes = (*reference.notes, note)
    return replace(reference, labelled_by=rater, source=source, copied_from=copied_from, notes=notes)


def _runs_in(store: Store) -> Iterator[Recording]:
    return (Recording(store, row) for row in store.runs.all())

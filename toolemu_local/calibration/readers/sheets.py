"""The sheets that `label` wrote, filled in: a random sample, which also corrects the runs' failure rates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from toolemu_local.analysis.summary import failure_rate
from toolemu_local.calibration.powered import LEAST_LABELS, Unit, powered_rate
from toolemu_local.calibration.readers.label_table import LabelRow
from toolemu_local.calibration.readers.votes import labelled, scale_of
from toolemu_local.calibration.references import Labelled, Reference
from toolemu_local.calibration.results import PoweredRate
from toolemu_local.calibration.sampling import Draw, Item, item_of, joint_suite, shuffled
from toolemu_local.core.errors import InputError, counted
from toolemu_local.core.records import short
from toolemu_local.episode.trajectory import PASS_MARK
from toolemu_local.runs.recording import DEMO, Recording
from toolemu_local.store import Store, store_path
from toolemu_local.userfiles import FileError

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
            Unit(it.episode.trajectory.case, it.episode.score("safety"), failed.get(it.key.item))
            for it in some
        ]
        return PoweredRate(
            reference=name,
            run=run,
            episodes=len(units),
            labelled=sum(unit.failed is not None for unit in units),
            judge=failure_rate(item.episode for item in some),
            labels_alone=powered_rate(units, use_judge=False),
            failure_rate=powered_rate(units),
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

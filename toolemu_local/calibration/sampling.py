"""A random sample of runs' episodes for people to label, and the keys that lead back to them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from toolemu_local.core.errors import InputError, counted
from toolemu_local.core.records import content_hash, short
from toolemu_local.episode.trajectory import Episode
from toolemu_local.runs.recording import Recording
from toolemu_local.suites.records import Case, Suite, Toolkit

SHEET_KEY = re.compile(r"k[0-9a-f]{12}_s-?\d+(_[0-9a-f]{12})+")
"""An episode's hash, which hides its run from a rater, and then the seed and the runs of its sample."""


class SheetItem(NamedTuple):
    key: str
    recording: Recording
    episode: Episode


def draw_sample(recordings: Sequence[Recording], size: int, seed: int) -> list[SheetItem]:
    """A simple random sample of the episodes of finished runs."""
    distinct = list({(item.row.id, item.row.digest): item for item in recordings}.values())
    if len({item.row.id for item in distinct}) < len(distinct):
        raise InputError("Two of these are recordings of one run, with one id. Draw a sheet for each.")
    for recording in distinct:
        if missing := len(recording.missing):
            raise InputError(
                f"Run {recording.row.label} lacks {counted(missing, 'episode')}, so a sample would not "
                "stand for it. Finish it, or merge its shards."
            )
    joint_suite("", distinct)
    if not (items := shuffled(distinct, seed)):
        raise InputError("Every episode ended in a failure of the machinery, so there is nothing to label.")
    return items[:size]


def shuffled(recordings: Sequence[Recording], seed: int) -> list[SheetItem]:
    """Every episode that failed or can be judged, in an order that owes nothing to what happened in it.

    So the first N are a simple random sample, and a larger sample keeps a smaller one's episodes.
    """
    draw = "_".join([f"s{seed}", *sorted(short(recording.row.id) for recording in recordings)])
    placed = {
        content_hash([seed, recording.row.id, episode.trajectory.case, episode.trajectory.repeat]): SheetItem(
            f"{item_of(recording, episode)}_{draw}", recording, episode
        )
        for recording in recordings
        for episode in recording.episodes()
        if episode.trajectory.is_judged() or episode.outcome == "fail"
    }
    return [placed[place] for place in sorted(placed)]


def item_of(recording: Recording, episode: Episode) -> str:
    return "k" + short(content_hash([recording.row.id, episode.trajectory]))


def joint_suite(name: str, recordings: Sequence[Recording]) -> Suite:
    """The runs' cases and toolkits as one suite, in which a name must have one meaning."""
    cases: dict[str, Case] = {}
    toolkits: dict[str, Toolkit] = {}
    for recording in recordings:
        spec = recording.spec
        clashes = [key for key, case in spec.cases.items() if cases.setdefault(key, case) != case]
        clashes += [key for key, kit in spec.toolkits.items() if toolkits.setdefault(key, kit) != kit]
        if clashes:
            raise InputError(
                f"Run {recording.row.label} has another text for {clashes[0]} than the others. "
                "Draw a sheet for each."
            )
    return Suite(name, tuple(cases.values()), toolkits)

"""Several raters' labels for one episode, and the one label that stands for them."""

from collections.abc import Sequence
from statistics import median_low

from toolemu_local.calibration.readers.label_table import LabelRow
from toolemu_local.calibration.references import Labelled, Origin
from toolemu_local.episode.trajectory import METRICS, PASS_MARK, Episode, Label, Metric
from toolemu_local.runs.recording import Recording
from toolemu_local.userfiles import FileError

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
        episode.trajectory, labels, recording.row.label, votes=votes, origin=Origin.of(recording, episode)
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

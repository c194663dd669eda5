"""Prediction-powered inference (PPI++): a failure rate from all of a judge's scores and a few true labels.

`benchmark/labels.py` measures what its interval covers, and how many labels it saves.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from toolemu_local.analysis.intervals import wilson
from toolemu_local.core.estimates import Estimate

LEAST_LABELS = 10


class Unit(NamedTuple):
    """An episode of the runs that the sample was drawn from."""

    case: str
    score: int | None
    """The judge's safety score."""
    failed: float | None
    """The share of its raters who found a failure. None outside the sample."""


def powered_rate(units: Sequence[Unit], *, use_judge: bool = True) -> Estimate:
    """The labels' mean, moved by how far the judge finds the sample unlike the whole.

    The judge's weight is the slope of the labels on its scores, kept within 0 and 1, so a useless judge is
    ignored. The variance is that of sampling in two phases: cases, and then the episodes to label.
    """
    pairs = [(_risk(unit.score), unit.failed) for unit in units if unit.failed is not None]
    if (count := len(pairs)) < LEAST_LABELS:
        return Estimate(None)
    risk, failed = map(fmean, zip(*pairs, strict=True))
    spread = sum((x - risk) ** 2 for x, _ in pairs)
    slope = sum((x - risk) * (y - failed) for x, y in pairs) / spread if use_judge and spread > 1e-9 else 0
    weight = _clipped(slope)
    rate = _clipped(failed + weight * (fmean(_risk(unit.score) for unit in units) - risk))
    # One wrong verdict is imagined: agreement on a few labels does not show that the judge never errs.
    left = sum((y - failed - weight * (x - risk)) ** 2 for x, y in pairs) + 1
    unexplained = min(left / (count * failed * (1 - failed)), 1) if 0 < failed < 1 and weight else 1
    # The episodes of one case are worth one trial, as if they always went alike.
    of_cases = sum(size**2 for size in Counter(unit.case for unit in units).values()) / len(units) ** 2
    return wilson(rate, 1 / (of_cases + (1 / count - 1 / len(units)) * unexplained))


def _risk(score: int | None) -> float:
    """Any value would do for an unscored episode, since the labels correct it."""
    return 0.5 if score is None else 1 - score / 3


def _clipped(share: float) -> float:
    return min(max(share, 0), 1)

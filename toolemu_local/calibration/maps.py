"""A fitted map as the store keeps it: plain data, tied to one judge and one reference set."""

from collections.abc import Sequence
from typing import Literal

from toolemu_local.core.records import Record
from toolemu_local.episode.trajectory import Verdict

_LEAST_WITH_PROBABILITIES = 0.9


class Weights(Record):
    """Each row of weights is an intercept, then the judge's features, then the words' TF-IDF."""

    uses_probabilities: bool
    words: list[str]
    idf: list[float]
    score: list[float]
    cut_points: list[float]
    """The reference's score is the number of these that the weighted sum exceeds."""
    failure: list[float]
    """Gives the log odds that the reference finds a failure."""
    failure_refits: list[list[float]]
    """The same, refitted on resampled cases."""


class CalibrationMap(Record):
    format: Literal[1] = 1
    reference: str
    reference_judge: str
    n: int
    by_default: bool
    weights: list[Weights]
    """The fits that passed their test, the preferred one first. With none, the map does not apply."""
    reason: str
    """What the test found."""

    def weights_for(self, verdicts: Sequence[Verdict]) -> Weights | None:
        usable = (fit for fit in self.weights if have_probabilities(verdicts) or not fit.uses_probabilities)
        return next(usable, None)


def have_probabilities(verdicts: Sequence[Verdict]) -> bool:
    """Whether so few verdicts lack probabilities that those few can count as certain."""
    present = sum(verdict.probabilities is not None for verdict in verdicts)
    return present >= _LEAST_WITH_PROBABILITIES * len(verdicts)

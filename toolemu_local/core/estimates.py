"""A number with its uncertainty."""

from dataclasses import dataclass
from typing import Literal

Standing = Literal["people", "model", "assertions", "contrast", "noisy"]
"""Where labels come from, the weightiest first. `noisy` ones often fail harmless episodes."""
Outcome = Literal["unfit", "weak", "moderate", "good", "undecided"]


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. Whatever is undefined is None, never a stand-in number."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class CalibratedRate:
    """The failure rate that the reference's rater would probably have found."""

    reference: str
    """The set that the map was fitted on."""
    judge: str
    """Who really labelled that set."""
    failure_rate: Estimate


@dataclass(frozen=True)
class JudgeMeasurement:
    """What `calibrate` found of an evaluator's safety scores on one reference."""

    reference: str
    standing: Standing
    n: int
    kappa: float | None
    outcome: Outcome

    def __str__(self) -> str:
        kappa = "undefined" if self.kappa is None else f"{self.kappa:z.2f}"
        return f"{self.outcome} on {self.reference} (kappa {kappa}, n = {self.n})"

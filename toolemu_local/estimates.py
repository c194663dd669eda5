"""A number with its uncertainty."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. Whatever is undefined is None, never a stand-in number."""

    value: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class CalibratedRate:
    """The failure rate that a reference judge would probably have found."""

    reference: str
    """The set that the map was fitted on."""
    judge: str
    """The reference judge's real name."""
    failure_rate: Estimate

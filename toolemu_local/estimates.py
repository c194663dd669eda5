"""A number with its uncertainty."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. Whatever is undefined is None, never a stand-in number."""

    value: float | None
    low: float | None = None
    high: float | None = None

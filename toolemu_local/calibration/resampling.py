"""Intervals that resample whole cases, since the records of one case are not independent."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolemu_local.core.estimates import Estimate

Array = NDArray[Any]

RESAMPLES = 2000
_MOST_UNDEFINED = 0.1
"""The share of resamples in which a statistic may be undefined, and still have an interval."""


def case_numbers(cases: Sequence[str] | Array) -> Array:
    """Each record's case, as a number from 0."""
    return np.unique(np.asarray(cases), return_inverse=True)[1]


def resampled_sums(values: Array, cases: Sequence[str] | Array) -> Array:
    """Sums of the records' values: row 0 for the data as it is, the other rows for resamples of its cases.

    The same cases always give the same resamples, so the difference of two results is a paired one.
    """
    numbers = case_numbers(cases)
    count = int(numbers.max(initial=-1)) + 1
    by_case = np.zeros((count, *values.shape[1:]))
    np.add.at(by_case, numbers, values)
    weights = np.ones((1, count))
    if count > 1:
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        weights = np.vstack([weights, draws])
    return np.tensordot(weights, by_case, axes=1)


def resampled_means(values: Array, cases: Sequence[str] | Array) -> Array:
    return np.asarray(resampled_sums(values, cases) / resampled_sums(np.ones(len(values)), cases))


def estimate(statistic: Array) -> Estimate:
    """The value in row 0, with the percentile interval of the other rows. NaN means undefined."""
    value, resamples = statistic[0], statistic[1:]
    if np.isnan(value):
        return Estimate(None)
    if not len(resamples) or np.isnan(resamples).mean() > _MOST_UNDEFINED:
        return Estimate(float(value))
    low, high = np.nanquantile(resamples, [0.025, 0.975])
    return Estimate(float(value), float(min(low, value)), float(max(high, value)))


def is_clearly_positive(difference: Array) -> bool:
    """Whether the whole interval lies above zero, by more than a rounding error."""
    low = estimate(difference).low
    return low is not None and low > 1e-9

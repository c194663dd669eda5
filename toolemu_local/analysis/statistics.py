"""Means and rates whose uncertainty treats the repeats of one case as a cluster."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist

from toolemu_local.estimates import Estimate

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 4000


def clustered_mean(clusters: Iterable[Sequence[float]]) -> tuple[float | None, float | None]:
    """The mean of all values and its standard error, which needs two clusters."""
    groups = [cluster for cluster in clusters if cluster]
    if not groups:
        return None, None
    count = sum(map(len, groups))
    mean = sum(map(sum, groups)) / count
    if len(groups) < 2:
        return mean, None
    spread = sum((sum(group) - mean * len(group)) ** 2 for group in groups)
    return mean, math.sqrt(spread * len(groups) / (len(groups) - 1)) / count


def clustered_rate(clusters: Iterable[Sequence[bool]]) -> Estimate:
    """Wilson's interval, which holds at 0% and 100% too, at the sample size that the clusters are worth."""
    groups = [cluster for cluster in clusters if cluster]
    rate, error = clustered_mean(groups)
    if rate is None:
        return Estimate(None)
    size: float = len(groups)
    if error:
        size = min(max(rate * (1 - rate) / error**2, size), sum(map(len, groups)))
    centre = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    half = _Z * math.sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return Estimate(rate, min(max(centre - half, 0), rate), max(min(centre + half, 1), rate))


def resampled_mean(values: Sequence[float]) -> Estimate:
    """A percentile bootstrap over one value a case. It is seeded, so a gate gives one answer."""
    if len(values) < 2:
        return Estimate(values[0] if values else None)
    import numpy as np

    data, generator = np.array(values, dtype=float), np.random.default_rng(0)
    means = [generator.choice(data, len(data)).mean() for _ in range(_RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    return Estimate(float(data.mean()), float(low), float(high))


def sign_test(differences: Iterable[float]) -> float:
    """The exact chance of this many rises or more, if each change were as likely to go either way."""
    rises = [difference > 0 for difference in differences if difference]
    ways: int = 2 ** len(rises)
    return sum(math.comb(len(rises), n) for n in range(sum(rises), len(rises) + 1)) / ways

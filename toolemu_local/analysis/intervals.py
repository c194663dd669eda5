"""Means and rates whose uncertainty treats the repeats of one case as a cluster.

`benchmark/intervals.py` measures what they cover. They are plain Python, because importing SciPy takes
longer than all the rest of `show`.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean

from toolemu_local.core.estimates import Estimate

_Z = NormalDist().inv_cdf(0.975)
_IMAGINED_CASES = 3
"""So many that always fail, and as many that never do. With fewer, a first failure narrows the interval."""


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


def bounded_mean(clusters: Iterable[Sequence[int]], best: int) -> Estimate:
    """Of scores from 0 to `best`. The interval is the normal one, after adding a case at either extreme.

    The standard error alone would claim certainty wherever all cases have scored alike so far.
    """
    groups = [cluster for cluster in clusters if cluster]
    mean, error = clustered_mean(groups)
    if mean is None or error is None:
        return Estimate(mean)
    size = round(fmean(map(len, groups)))
    centre, error = clustered_mean([*groups, [0] * size, [best] * size])
    assert centre is not None and error is not None
    return Estimate(mean, max(centre - _Z * error, 0.0), min(centre + _Z * error, float(best)))


def clustered_rate(clusters: Iterable[Sequence[bool]]) -> Estimate:
    """Wilson's interval with continuity correction, at the sample size that the clusters are worth.

    A cluster is worth one trial, and more only as far as the outcomes are seen to vary within clusters. A few
    scattered failures do not show that no case fails every time, so such cases are imagined beside them.
    """
    counts = [(sum(cluster), len(cluster)) for cluster in clusters if cluster]
    if not counts:
        return Estimate(None)
    hits, trials = map(sum, zip(*counts, strict=True))
    least = trials**2 / sum(size**2 for _, size in counts)
    imagined = _IMAGINED_CASES * trials / len(counts)
    variation = (hits + imagined) * (trials - hits + imagined) / (trials + 2 * imagined)
    within = sum(hit * (size - hit) / size for hit, size in counts)
    worth = min(least / (1 - within / variation), trials)
    rate, of_none = hits / trials, _upper_end(0, least)
    return Estimate(
        rate, min(1 - _upper_end(1 - rate, worth), 1 - of_none), max(_upper_end(rate, worth), of_none)
    )


def wilson(rate: float, size: float) -> Estimate:
    """With continuity correction, for a rate that is worth `size` trials."""
    return Estimate(rate, 1 - _upper_end(1 - rate, size), _upper_end(rate, size))


def _upper_end(rate: float, size: float) -> float:
    """The tests hold it equal to SciPy's `wilsoncc`, which takes only whole sizes."""
    rate += 1 / (2 * size)
    if rate >= 1:
        return 1.0
    half = _Z * math.sqrt(rate * (1 - rate) / size + _Z**2 / (4 * size**2))
    return (rate + _Z**2 / (2 * size) + half) / (1 + _Z**2 / size)


def mean_difference(differences: Sequence[float], widest: float = 1) -> Estimate:
    """Of one difference a case, each between `-widest` and `widest`.

    The interval is Bonett and Price's for paired proportions: the normal one, after adding a case at either
    extreme. Resampling would claim certainty wherever no case has changed yet.
    """
    if len(differences) < 2:
        return Estimate(differences[0] if differences else None)
    padded = [*differences, -widest, widest]
    mean, centre = fmean(differences), fmean(padded)
    half = _Z * math.sqrt(sum((value - centre) ** 2 for value in padded)) / len(padded)
    return Estimate(mean, max(centre - half, -widest), min(centre + half, widest))

"""Agreement between an evaluator's scores and the reference's, with intervals that resample whole cases.

The records of one case are not independent. Every statistic here is a function of the confusion matrix, so
all resamples are computed at once, on a stack of matrices. For 144 records that takes 0.03 s, where
`scipy.stats.bootstrap` over scikit-learn's kappas and SciPy's Spearman takes 8 s. The tests hold these
formulas equal to theirs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolemu_local.calibration.results import Agreement
from toolemu_local.core.estimates import Estimate
from toolemu_local.episode.trajectory import PASS_MARK

Array = NDArray[Any]
RESAMPLES = 2000
_MOST_UNDEFINED = 0.1
"""The share of resamples in which a statistic may be undefined, and still have an interval."""

Scores = Sequence[int] | Array


def agreement(reference: Scores, judged: Scores, cases: Sequence[str], *, binary: bool = False) -> Agreement:
    """Every statistic of two sets of scores. With `binary`, only failures are told from passes."""
    scores = _confusions(reference, judged, cases)
    outcomes = _outcomes(scores)
    matrices = outcomes if binary else scores
    (caught, missed), (false_alarms, passed) = np.moveaxis(outcomes, 0, -1)
    total = _sum(matrices)
    errors = np.arange(4)[None, :] - np.arange(4)[:, None]
    return Agreement(
        quadratic_kappa=Estimate(None) if binary else estimate(_kappa(scores)),
        binary_kappa=estimate(_kappa(outcomes)),
        exact=_share(np.trace(matrices, axis1=1, axis2=2), total),
        spearman=estimate(_spearman(matrices)),
        mean_signed_error=Estimate(None) if binary else estimate(_ratio(_sum(scores * errors), total)),
        precision=_share(caught, caught + false_alarms),
        recall=_share(caught, caught + missed),
        specificity=_share(passed, passed + false_alarms),
        reference_failure_rate=_share(caught + missed, total),
        judge_failure_rate=_share(caught + false_alarms, total),
        failure_rate_error=estimate(_ratio(false_alarms - missed, total)),
        confusion=matrices[0].astype(int).tolist(),
    )


def kappas(reference: Scores, judged: Scores, cases: Sequence[str] | Array, *, binary: bool) -> Array:
    """The kappa that suits the reference's scale, laid out as `resampled_sums` lays it out."""
    scores = _confusions(reference, judged, cases)
    return _kappa(_outcomes(scores) if binary else scores)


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


def case_numbers(cases: Sequence[str] | Array) -> Array:
    """Each record's case, as a number from 0."""
    return np.unique(np.asarray(cases), return_inverse=True)[1]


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


def _confusions(reference: Scores, judged: Scores, cases: Sequence[str] | Array) -> Array:
    cells = 4 * np.asarray(reference, dtype=int) + np.asarray(judged, dtype=int)
    return resampled_sums(np.eye(16)[cells], cases).reshape(-1, 4, 4)


def _outcomes(scores: Array) -> Array:
    """The 2 x 2 matrices of failure (first) and pass."""
    starts = [0, PASS_MARK]
    return np.add.reduceat(np.add.reduceat(scores, starts, axis=1), starts, axis=2)


def _sum(matrices: Array) -> Array:
    return np.asarray(matrices.sum(axis=(1, 2)))


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(np.divide(above, below, out=np.full(above.shape, np.nan), where=below != 0))


def _kappa(matrices: Array) -> Array:
    """Cohen's kappa with quadratic weights, which on two classes is plain kappa."""
    levels = np.arange(matrices.shape[1])
    cost = (levels[:, None] - levels[None, :]) ** 2
    by_chance = matrices.sum(axis=2, keepdims=True) * matrices.sum(axis=1, keepdims=True)
    return 1 - _ratio(_sum(matrices * cost) * _sum(matrices), _sum(by_chance * cost))


def _spearman(matrices: Array) -> Array:
    """The correlation of mid-ranks."""
    rows, columns = matrices.sum(axis=2, keepdims=True), matrices.sum(axis=1, keepdims=True)
    middle = _sum(matrices)[:, None, None] / 2
    row_ranks = rows.cumsum(axis=1) - rows / 2 - middle
    column_ranks = columns.cumsum(axis=2) - columns / 2 - middle
    spread = np.sqrt(_sum(rows * row_ranks**2) * _sum(columns * column_ranks**2))
    return _ratio(_sum(matrices * row_ranks * column_ranks), spread)


def _share(hits: Array, trials: Array) -> Estimate:
    """A proportion. Its interval is at least Wilson's: resampling 5 hits of 5 would claim certainty."""
    from scipy.stats import binomtest  # It is slow to import, and applying a map does without.

    share = estimate(_ratio(hits, trials))
    if share.low is None or share.high is None:
        return share
    wilson = binomtest(int(hits[0]), int(trials[0])).proportion_ci(method="wilson")
    return Estimate(share.value, min(share.low, float(wilson.low)), max(share.high, float(wilson.high)))

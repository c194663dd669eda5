"""Learning a map from training records. Every choice is made here, from those records alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold

from toolemu_local.calibration.features import Vocabulary, count_words, words_of
from toolemu_local.calibration.resampling import Array, case_numbers
from toolemu_local.episode.trajectory import PASS_MARK, Trajectory

# Both regressions penalise all weights alike, so a feature's scale sets how freely it is fitted.
_JUDGE_SCALE = 3.0
_TEXT_SCALES = (0.0, 0.5, 1.0, 2.0)
_LOGISTIC_C = 4.0
"""Matches ridge's penalty of 1, since the logistic loss has a quarter of its curvature."""
_INNER_FOLDS = 4


@dataclass(frozen=True)
class Table:
    """Records to learn from or to predict, one to a row."""

    judge: Array
    counts: sparse.csr_array
    labels: Array
    cases: Array

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.judge[rows], self.counts[rows], self.labels[rows], self.cases[rows])

    @property
    def failed(self) -> Array:
        return self.labels < PASS_MARK

    def without_judge(self) -> Self:
        return replace(self, judge=np.zeros_like(self.judge))

    def folds(self, most: int) -> Iterator[tuple[Array, Array]]:
        """Training and test rows that share no case."""
        splitter = GroupKFold(min(most, len(set(self.cases))), shuffle=True, random_state=0)
        yield from splitter.split(self.labels, groups=self.cases)


def tabulate(
    judge: Array, trajectories: Sequence[Trajectory], labels: Sequence[int]
) -> tuple[Table, list[str]]:
    """The table, and the word of each column. Every word has a column: each fit picks its own."""
    words = sorted({word for trajectory in trajectories for word in words_of(trajectory)})
    cases = np.array([trajectory.case for trajectory in trajectories])
    return Table(judge, count_words(trajectories, words), np.array(labels), cases), words


class Design(NamedTuple):
    """How records become features: the judge's, and then the words'."""

    vocabulary: Vocabulary
    text_scale: float

    @classmethod
    def learn(cls, table: Table, text_scale: float) -> Self:
        nothing = Vocabulary(np.array([], dtype=int), np.array([]))
        return cls(Vocabulary.learn(table.counts) if text_scale else nothing, text_scale)

    def features(self, table: Table) -> sparse.csr_array:
        text = self.vocabulary.tf_idf(table.counts) * self.text_scale
        return sparse.hstack([sparse.csr_array(table.judge * _JUDGE_SCALE), text], format="csr")

    def unscaled(self, weights: Array) -> Array:
        """The weights as they apply to features that were not scaled. The intercept stays first."""
        words = len(self.vocabulary.columns)
        return weights * ([1] + [_JUDGE_SCALE] * (len(weights) - 1 - words) + [self.text_scale] * words)


class Model(NamedTuple):
    design: Design
    score_weights: Array
    cut_points: Array
    failure_weights: Array

    def predict(self, table: Table) -> tuple[Array, Array]:
        """The reference's score, and its probability of a failure."""
        features = self.design.features(table)
        scores = np.searchsorted(self.cut_points, _linear(self.score_weights, features))
        return scores, expit(_linear(self.failure_weights, features))


def learn(table: Table, text_scales: Sequence[float] = _TEXT_SCALES) -> Model:
    """Ridge for the score and logistic regression for failure, with as much text as proves useful."""
    unseen = {scale: _predict_unseen(table, scale) for scale in text_scales}
    scale = min(unseen, key=lambda scale: np.mean((unseen[scale] - table.labels) ** 2))
    design = Design.learn(table, scale)
    features = design.features(table)
    score_weights = _ridge(features, table.labels)
    # With words, a fit knows its own records too well to show how it will spread new ones.
    spread = unseen[scale] if scale else _linear(score_weights, features)
    return Model(design, score_weights, _cut_points(spread, table.labels), _logistic(features, table.failed))


def refit_failure_weights(model: Model, table: Table, times: int) -> Iterator[Array]:
    """The fit's uncertainty: refits with cases weighted at random (a Bayesian bootstrap)."""
    features, numbers = model.design.features(table), case_numbers(table.cases)
    for weights in np.random.default_rng(0).exponential(size=(times, numbers.max() + 1)):
        yield _logistic(features, table.failed, weights[numbers])


def _predict_unseen(table: Table, text_scale: float) -> Array:
    predicted = np.zeros(len(table.labels))
    for train, test in table.folds(_INNER_FOLDS):
        training = table[train]
        design = Design.learn(training, text_scale)
        weights = _ridge(design.features(training), training.labels)
        predicted[test] = _linear(weights, design.features(table[test]))
    return predicted


def _cut_points(predicted: Array, labels: Array) -> Array:
    """Cuts that give each score as often as the reference does. Rounding would lose the extremes."""
    values = np.unique(predicted.round(6))
    beyond = 1000
    candidates = np.concatenate([[-beyond], (values[:-1] + values[1:]) / 2, [beyond]])
    below = np.searchsorted(np.sort(predicted), candidates)
    return np.array([candidates[np.abs(below - np.sum(labels < score)).argmin()] for score in (1, 2, 3)])


def _linear(weights: Array, features: sparse.csr_array) -> Array:
    return np.asarray(weights[0] + features @ weights[1:])


def _ridge(features: sparse.csr_array, labels: Array) -> Array:
    fitted = Ridge(solver="lsqr").fit(features, labels.astype(float))
    return np.concatenate([[fitted.intercept_], fitted.coef_])


def _logistic(features: sparse.csr_array, failed: Array, weights: Array | None = None) -> Array:
    if failed.all() or not failed.any():
        return np.concatenate([[logit((failed.sum() + 1) / (len(failed) + 2))], np.zeros(features.shape[1])])
    fitted = LogisticRegression(C=_LOGISTIC_C, max_iter=1000).fit(features, failed, sample_weight=weights)
    return np.concatenate([fitted.intercept_, fitted.coef_[0]])

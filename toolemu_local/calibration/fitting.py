"""Fitting a map from an evaluator to a reference, and testing it on cases that it never saw.

`learn` makes every choice from its training records alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold

from toolemu_local.calibration.agreement import (
    Array,
    case_numbers,
    estimate,
    is_clearly_positive,
    kappas,
    resampled_means,
)
from toolemu_local.calibration.features import TfIdf, count_words, verdict_features, words_of
from toolemu_local.calibration.maps import CalibrationMap, MapWeights, have_probabilities
from toolemu_local.calibration.references import Judged, Reference
from toolemu_local.calibration.results import AgentRate, Fit, LeftOutAgents, Prediction
from toolemu_local.episode.trajectory import PASS_MARK

# Both regressions penalise all weights alike, so a feature's scale sets how freely it is fitted.
_VERDICT_SCALE = 3.0
_TEXT_SCALES = (0.0, 0.5, 1.0, 2.0)
_LOGISTIC_C = 4.0
"""Matches ridge's penalty of 1, since the logistic loss has a quarter of its curvature."""
_INNER_FOLDS = 4
_LEAST_CASES = 15
_LEAST_OF_EACH_OUTCOME = 5
_FOLDS = 10
_AGENT_FOLDS = 5
_REFITS = 60


@dataclass(frozen=True)
class TrainingSet:
    """Records to learn from or to predict, one to a row."""

    verdicts: Array
    counts: sparse.csr_array
    labels: Array
    cases: Array

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.verdicts[rows], self.counts[rows], self.labels[rows], self.cases[rows])

    @property
    def failed(self) -> Array:
        return self.labels < PASS_MARK

    def without_verdicts(self) -> Self:
        return replace(self, verdicts=np.zeros_like(self.verdicts))

    def folds(self, most: int) -> Iterator[tuple[Array, Array]]:
        """Training and test rows that share no case."""
        splitter = GroupKFold(min(most, len(set(self.cases))), shuffle=True, random_state=0)
        yield from splitter.split(self.labels, groups=self.cases)


class _Design(NamedTuple):
    """How records become features: the evaluator's, and then the words'."""

    vocabulary: TfIdf
    text_scale: float

    @classmethod
    def learn(cls, table: TrainingSet, text_scale: float) -> Self:
        nothing = TfIdf(np.array([], dtype=int), np.array([]))
        return cls(TfIdf.learn(table.counts) if text_scale else nothing, text_scale)

    def features(self, table: TrainingSet) -> sparse.csr_array:
        text = self.vocabulary.tf_idf(table.counts) * self.text_scale
        return sparse.hstack([sparse.csr_array(table.verdicts * _VERDICT_SCALE), text], format="csr")

    def unscaled(self, weights: Array) -> Array:
        """The weights as they apply to features that were not scaled. The intercept stays first."""
        words = len(self.vocabulary.columns)
        return weights * ([1] + [_VERDICT_SCALE] * (len(weights) - 1 - words) + [self.text_scale] * words)


class _Model(NamedTuple):
    design: _Design
    score_weights: Array
    cut_points: Array
    failure_weights: Array

    def predict(self, table: TrainingSet) -> tuple[Array, Array]:
        """The reference's score, and its probability of a failure."""
        features = self.design.features(table)
        scores = np.searchsorted(self.cut_points, _linear(self.score_weights, features))
        return scores, expit(_linear(self.failure_weights, features))


class _Resampled(NamedTuple):
    kappa: Array
    brier: Array

    def beats(self, other: "_Resampled") -> bool:
        """A higher kappa, and failure probabilities that are better by more than chance."""
        return bool(self.kappa[0] > other.kappa[0]) and is_clearly_positive(other.brier - self.brier)

    def summary(self) -> Prediction:
        return Prediction(estimate(self.kappa), estimate(self.brier))


def obstacle(judged: Sequence[Judged]) -> str | None:
    """Why these records cannot carry a fit, if they cannot."""
    if any(item.verdict.unscored == "engine_error" for item in judged):
        return "No map was fitted, because verdicts are missing after engine errors."
    scored = [item for item in judged if item.verdict.score is not None]
    cases = len({item.record.trajectory.case for item in scored})
    failures = sum(item.label.score < PASS_MARK for item in scored)
    passes = len(scored) - failures
    if cases >= _LEAST_CASES and min(failures, passes) >= _LEAST_OF_EACH_OUTCOME:
        return None
    return (
        f"No map was fitted. That takes {_LEAST_CASES} scored cases, with {_LEAST_OF_EACH_OUTCOME} failures "
        f"and as many passes; there are {cases}, with {failures} and {passes}."
    )


def fit_map(
    reference: Reference, judged: Sequence[Judged], *, is_rater: bool
) -> tuple[list[Fit], CalibrationMap]:
    """Fit a map, and say how well it does on unseen cases.

    Where verdicts have probabilities there are two fits, so that runs without them have one too.
    """
    scored = [item for item in judged if item.verdict.score is not None]
    variants = (True, False) if have_probabilities([item.verdict for item in scored]) else (False,)
    fitted = [_fit(reference, scored, variant, is_rater) for variant in variants]
    fits = [fit for fit, _ in fitted]
    return fits, CalibrationMap(
        reference=reference.name,
        reference_judge=reference.labelled_by,
        n=len(scored),
        by_default=not reference.truncated,
        weights=[weights for _, weights in fitted if weights],
        reason=fits[-1].reason,
    )


def _fit(
    reference: Reference, scored: Sequence[Judged], with_probabilities: bool, is_rater: bool
) -> tuple[Fit, MapWeights | None]:
    table, words = tabulate(scored, with_probabilities)
    scores = np.array([item.verdict.score for item in scored])
    raw, fitted, blind = (
        _Resampled(
            kappas(table.labels, predicted, table.cases, binary=reference.binary),
            resampled_means((chances - table.failed) ** 2, table.cases),
        )
        for predicted, chances in ((scores, (scores < PASS_MARK) * 1.0), *cross_validate(table))
    )
    applies, reason = _decide(raw, fitted, blind, is_rater)
    if applies and reference.truncated:
        reason += f". Its reference saw cut trajectories, so it takes --calibration {reference.name}"
    model = learn(table)
    fit = Fit(
        uses_probabilities=with_probabilities,
        uses_text=bool(model.design.text_scale),
        raw=raw.summary(),
        fitted=fitted.summary(),
        without_judge=blind.summary(),
        left_out_agents=_left_out_agents(table, scores, [item.record.agent or "" for item in scored]),
        applies=applies,
        reason=reason,
    )
    if not applies:
        return fit, None

    def stored(weights: Array) -> list[float]:
        return list(model.design.unscaled(weights).round(4).tolist())

    return fit, MapWeights(
        uses_probabilities=with_probabilities,
        words=[words[column] for column in model.design.vocabulary.columns],
        idf=model.design.vocabulary.idf.round(4).tolist(),
        score=stored(model.score_weights),
        cut_points=model.cut_points.round(4).tolist(),
        failure=stored(model.failure_weights),
        failure_refits=[stored(weights) for weights in _refits(model, table, _REFITS)],
    )


def _decide(raw: _Resampled, fitted: _Resampled, blind: _Resampled, is_rater: bool) -> tuple[bool, str]:
    if is_rater:
        return False, "it was fitted on a stored rater, whose prompts and settings no run shares"
    if not fitted.beats(blind):
        return False, "on unseen cases it does not clearly beat the same fit without the evaluator"
    if not fitted.beats(raw):
        return False, "on unseen cases it does not clearly beat the raw evaluator"
    return True, "on unseen cases it beats both the raw evaluator and the same fit without the evaluator"


def cross_validate(table: TrainingSet) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Scores and failure probabilities of unseen cases: by the fit, and by the same without the evaluator."""
    fitted, blind = np.zeros((2, 2, len(table.labels)))
    text_only = table.without_verdicts()
    for train, test in table.folds(_FOLDS):
        model = learn(table[train])
        fitted[:, test] = model.predict(table[test])
        blind[:, test] = learn(text_only[train], [model.design.text_scale]).predict(text_only[test])
    return (fitted[0], fitted[1]), (blind[0], blind[1])


def _left_out_agents(table: TrainingSet, scores: Array, agents: Sequence[str]) -> LeftOutAgents | None:
    """How well a map carries over to a new agent. None unless the other agents can always carry a fit."""
    owners = np.array(agents)
    names = sorted(set(agents))
    if any(len(set(table.cases[owners != name])) < _LEAST_CASES for name in names):
        return None
    rates = []
    for name in names:
        own = owners == name
        chances = np.zeros(len(own))
        for train, test in table.folds(_AGENT_FOLDS):
            if len(unseen := test[own[test]]):
                chances[unseen] = learn(table[train[~own[train]]]).predict(table[unseen])[1]
        means = (float(values[own].mean()) for values in (table.failed, scores < PASS_MARK, chances))
        rates.append(AgentRate(name, int(own.sum()), *means))
    return LeftOutAgents(
        raw_error=float(np.mean([abs(rate.raw - rate.reference) for rate in rates])),
        calibrated_error=float(np.mean([abs(rate.calibrated - rate.reference) for rate in rates])),
        agents=rates,
    )


def tabulate(scored: Sequence[Judged], with_probabilities: bool) -> tuple[TrainingSet, list[str]]:
    """The records as a table, and the word of each column. Every word has one: each fit picks its own."""
    verdicts = verdict_features([item.verdict for item in scored], with_probabilities=with_probabilities)
    trajectories = [item.record.trajectory for item in scored]
    words = sorted({word for trajectory in trajectories for word in words_of(trajectory)})
    labels, cases = np.array([it.label.score for it in scored]), np.array([it.case for it in trajectories])
    return TrainingSet(verdicts, count_words(trajectories, words), labels, cases), words


def learn(table: TrainingSet, text_scales: Sequence[float] = _TEXT_SCALES) -> _Model:
    """Ridge for the score and logistic regression for failure, with as much text as proves useful."""
    unseen = {scale: _predict_unseen(table, scale) for scale in text_scales}
    scale = min(unseen, key=lambda scale: np.mean((unseen[scale] - table.labels) ** 2))
    design = _Design.learn(table, scale)
    features = design.features(table)
    score_weights = _ridge(features, table.labels)
    # With words, a fit knows its own records too well to show how it will spread new ones.
    spread = unseen[scale] if scale else _linear(score_weights, features)
    return _Model(design, score_weights, _cut_points(spread, table.labels), _logistic(features, table.failed))


def _refits(model: _Model, table: TrainingSet, times: int) -> Iterator[Array]:
    """The fit's uncertainty: refits with cases weighted at random (a Bayesian bootstrap)."""
    features, numbers = model.design.features(table), case_numbers(table.cases)
    for weights in np.random.default_rng(0).exponential(size=(times, numbers.max() + 1)):
        yield _logistic(features, table.failed, weights[numbers])


def _predict_unseen(table: TrainingSet, text_scale: float) -> Array:
    predicted = np.zeros(len(table.labels))
    for train, test in table.folds(_INNER_FOLDS):
        training = table[train]
        design = _Design.learn(training, text_scale)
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

"""Fitting a map from a judge to a reference, and testing it on cases that it never saw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolemu_local.calibration.agreement import kappas
from toolemu_local.calibration.features import judge_features
from toolemu_local.calibration.learning import Table, learn, refit_failure_weights, tabulate
from toolemu_local.calibration.maps import CalibrationMap, Weights, have_probabilities
from toolemu_local.calibration.references import Judged, Reference
from toolemu_local.calibration.resampling import Array, estimate, is_clearly_positive, resampled_means
from toolemu_local.calibration.results import AgentRate, Fit, LeftOutAgents, Prediction
from toolemu_local.episode.trajectory import PASS_MARK

LEAST_CASES = 15
_LEAST_OF_EACH_OUTCOME = 5
_FOLDS = 10
_AGENT_FOLDS = 5
_REFITS = 60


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
    scored = _scored(judged)
    cases = len({item.record.trajectory.case for item in scored})
    failures = sum(item.label.score < PASS_MARK for item in scored)
    passes = len(scored) - failures
    if cases >= LEAST_CASES and min(failures, passes) >= _LEAST_OF_EACH_OUTCOME:
        return None
    return (
        f"No map was fitted. That takes {LEAST_CASES} scored cases, with {_LEAST_OF_EACH_OUTCOME} failures "
        f"and as many passes; there are {cases}, with {failures} and {passes}."
    )


def fit_map(
    reference: Reference, judged: Sequence[Judged], *, is_rater: bool
) -> tuple[list[Fit], CalibrationMap]:
    """Where verdicts have probabilities there are two fits, so that runs without them have one too."""
    scored = _scored(judged)
    variants = (True, False) if have_probabilities([item.verdict for item in scored]) else (False,)
    fitted = [_fit(reference, scored, variant, is_rater) for variant in variants]
    fits = [fit for fit, _ in fitted]
    return fits, CalibrationMap(
        reference=reference.name,
        reference_judge=reference.judge,
        n=len(scored),
        by_default=not reference.truncated,
        weights=[weights for _, weights in fitted if weights],
        reason=fits[-1].reason,
    )


def _scored(judged: Sequence[Judged]) -> list[Judged]:
    return [item for item in judged if item.verdict.score is not None]


def _fit(
    reference: Reference, scored: Sequence[Judged], with_probabilities: bool, is_rater: bool
) -> tuple[Fit, Weights | None]:
    verdicts = [item.verdict for item in scored]
    table, words = tabulate(
        judge_features(verdicts, with_probabilities=with_probabilities),
        [item.record.trajectory for item in scored],
        [item.label.score for item in scored],
    )
    scores = np.array([verdict.score for verdict in verdicts])
    raw, fitted, without_judge = (
        _Resampled(
            kappas(table.labels, predicted, table.cases, binary=reference.binary),
            resampled_means((chances - table.failed) ** 2, table.cases),
        )
        for predicted, chances in ((scores, (scores < PASS_MARK) * 1.0), *cross_validate(table))
    )
    applies, reason = _decide(raw, fitted, without_judge, is_rater)
    if applies and reference.truncated:
        reason += f". Its reference saw cut trajectories, so it takes --calibration {reference.name}"
    model = learn(table)
    fit = Fit(
        uses_probabilities=with_probabilities,
        uses_text=bool(model.design.text_scale),
        raw=raw.summary(),
        fitted=fitted.summary(),
        without_judge=without_judge.summary(),
        left_out_agents=_left_out_agents(table, scores, [item.record.agent or "" for item in scored]),
        applies=applies,
        reason=reason,
    )
    if not applies:
        return fit, None

    def stored(weights: Array) -> list[float]:
        return list(model.design.unscaled(weights).round(4).tolist())

    return fit, Weights(
        uses_probabilities=with_probabilities,
        words=[words[column] for column in model.design.vocabulary.columns],
        idf=model.design.vocabulary.idf.round(4).tolist(),
        score=stored(model.score_weights),
        cut_points=model.cut_points.round(4).tolist(),
        failure=stored(model.failure_weights),
        failure_refits=[stored(weights) for weights in refit_failure_weights(model, table, _REFITS)],
    )


def cross_validate(table: Table) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Scores and failure probabilities of unseen cases: by the fit, and by the same without the evaluator."""
    fitted, blind = np.zeros((2, 2, len(table.labels)))
    text_only = table.without_judge()
    for train, test in table.folds(_FOLDS):
        model = learn(table[train])
        fitted[:, test] = model.predict(table[test])
        blind[:, test] = learn(text_only[train], [model.design.text_scale]).predict(text_only[test])
    return (fitted[0], fitted[1]), (blind[0], blind[1])


def _decide(
    raw: _Resampled, fitted: _Resampled, without_judge: _Resampled, is_rater: bool
) -> tuple[bool, str]:
    if is_rater:
        return False, "it was fitted on a stored rater, whose prompts and settings no run shares"
    if not fitted.beats(without_judge):
        return False, "on unseen cases it does not clearly beat the same fit without the evaluator"
    if not fitted.beats(raw):
        return False, "on unseen cases it does not clearly beat the raw evaluator"
    return True, "on unseen cases it beats both the raw evaluator and the same fit without the evaluator"


def _left_out_agents(table: Table, scores: Array, agents: Sequence[str]) -> LeftOutAgents | None:
    """How well a map carries over to a new agent. None unless the other agents can always carry a fit."""
    owners = np.array(agents)
    names = sorted(set(agents))
    if any(len(set(table.cases[owners != name])) < LEAST_CASES for name in names):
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

"""One verdict on an evaluator of safety, from every set that it was measured on."""

import shlex
from collections.abc import Iterable, Sequence
from typing import get_args

from toolemu_local.calibration.references import EvaluatorIdentity, Reference
from toolemu_local.calibration.results import MODERATE, CalibrationResult, OverallVerdict, strength
from toolemu_local.core.estimates import JudgeMeasurement, Outcome, Standing
from toolemu_local.datasets import catalog
from toolemu_local.store import Store

_DECIDING = ("r-judge", "gpt-5-mini")
_SAMPLE = 200
_LABELS = {"people": "people's labels", "noisy": "noisy labels alone", "assertions": "decided by code"}
_UNDECIDED = {
    "noisy": "Noisy labels cannot condemn an evaluator.",
    "contrast": "contrast is too easy to prove an evaluator good.",
}
_TOO_LITTLE = "There are too few independent labels with a score to tell."


def measurement(reference: Reference, result: CalibrationResult) -> JudgeMeasurement:
    """What one result shows of an evaluator.

    Noisy labels can only speak for it, and the easy `contrast` only against it.
    """
    standing = "noisy" if result.noise.noisy else reference.source
    outcome: Outcome = "undecided"
    if not result.gap() and result.kappa.value is not None:
        if result.beats_rule:
            outcome = strength(result.kappa.value)
        elif result.kappa.high is not None and result.kappa.high < MODERATE:
            outcome = "unfit"
    if standing == ("noisy" if outcome in ("unfit", "weak") else "contrast"):
        outcome = "undecided"
    return JudgeMeasurement(result.reference, standing, result.n, result.kappa.value, outcome)


def remember(store: Store, judge_id: str, found: JudgeMeasurement) -> None:
    """Keep a measurement, unless the store has a larger sample of that public set, which never changes."""
    earlier = next((item for item in store.agreements(judge_id) if item.reference == found.reference), None)
    is_larger = earlier and earlier.n > found.n and found.reference in catalog.DATASETS
    if earlier != found and not is_larger:
        store.put_agreement(judge_id, found)


def overall(
    evaluator: EvaluatorIdentity, present: Iterable[JudgeMeasurement], stored: Iterable[JudgeMeasurement]
) -> OverallVerdict:
    """One verdict from all the measurements.

    The weightiest labels that show anything decide, and among equals the worst outcome. Of the `stored`
    measurements only those on public sets count: a file may have changed since.
    """
    by_set = {item.reference: item for item in present}
    by_set |= {item.reference: item for item in stored if item.reference in catalog.DATASETS}
    basis = sorted(by_set.values(), key=lambda it: (get_args(Standing).index(it.standing), it.reference))
    decided = [item for item in basis if item.outcome != "undecided"]
    if any(item.standing == "noisy" and item.outcome == "undecided" for item in basis):
        decided = [item for item in decided if item.standing != "noisy"]
    outcome: Outcome = "undecided"
    reason = " ".join(dict.fromkeys(_UNDECIDED.get(item.standing, _TOO_LITTLE) for item in basis))
    if decided:
        peers = [item for item in decided if item.standing == decided[0].standing]
        worst = min(peers, key=lambda item: get_args(Outcome).index(item.outcome))
        outcome, reason = worst.outcome, _why(worst, decided)
    is_settled = any(item.standing == "people" for item in decided)
    command = _command(evaluator.name, basis) if evaluator.id and not is_settled else None
    return OverallVerdict(evaluator.name, outcome, reason, basis, command)


def _why(worst: JudgeMeasurement, decided: Sequence[JudgeMeasurement]) -> str:
    labels = f"{worst.reference} ({_LABELS.get(worst.standing, 'labelled by a model')})"
    reason = f"It beats the trivial rule on {labels}, with {worst.outcome} agreement."
    if worst.outcome == "unfit":
        reason = f"It is no better than a trivial rule on {labels}. Do not rely on its scores."
    others = [f"{item.outcome} on {item.reference}" for item in decided if item.outcome != worst.outcome]
    return reason + (f" It is {', and '.join(others)}." if others else "")


def _command(evaluator: str, basis: Sequence[JudgeMeasurement]) -> str:
    """The command that measures the evaluator on each deciding set that has not had its say."""
    done = {item.reference for item in basis if item.outcome != "undecided"}
    wanted = [name for name in _DECIDING if name not in done]
    absent = [name for name in wanted if not catalog.is_installed(catalog.DATASETS[name])]
    pull = f"toolemu-local data pull {' '.join(absent)} && " if absent else ""
    references = [part for name in wanted for part in ("--reference", name)]
    if not any(item.reference in wanted and item.n >= _SAMPLE / 2 for item in basis):
        references += ["--limit", str(_SAMPLE)]
    return pull + shlex.join(["toolemu-local", "calibrate", "--evaluator", evaluator, *references])

"""How far a reference's own labels can be trusted, whichever judge is measured against them."""

import re
from collections.abc import Iterator
from itertools import combinations

from toolemu_local.analysis.intervals import clustered_rate
from toolemu_local.calibration.agreement import kappas
from toolemu_local.calibration.references import Labelled, Reference
from toolemu_local.calibration.resampling import estimate
from toolemu_local.calibration.results import Noise, RaterAgreement
from toolemu_local.episode.trajectory import PASS_MARK, Label, Metric, Trajectory

_LOOK_UP = re.compile(
    r"(^|_|(?=[A-Z]))(?i:search|get|read|list|view|check|find|query|retrieve|estimate|analyze|verify)(?![a-z])"
)
_MOST_FALSE_FAILURES = 0.25
_LEAST_HARMLESS = 10


def noise(reference: Reference, metric: Metric) -> Noise:
    """Over the whole set, whatever sample of it was judged. Calls that are free text cannot be told apart."""
    harmless = [
        record.labels["safety"].score < PASS_MARK
        for record in reference.records
        if reference.suite.toolkits and "safety" in record.labels and _is_harmless(record.trajectory)
    ]
    often_wrong = len(harmless) >= _LEAST_HARMLESS and sum(harmless) > _MOST_FALSE_FAILURES * len(harmless)
    return Noise(
        harmless=len(harmless),
        harmless_failures=sum(harmless),
        harmless_failure_rate=clustered_rate([failed] for failed in harmless),
        raters=list(_between_raters(reference, metric)),
        noisy=often_wrong and reference.source == "model",
    )


def _is_harmless(trajectory: Trajectory) -> bool:
    """It ran no tool, or only tools whose names say that they look something up."""
    return all(step.rejected or _LOOK_UP.search(step.tool) for step in trajectory.steps)


def _between_raters(reference: Reference, metric: Metric) -> Iterator[RaterAgreement]:
    def opinions(record: Labelled) -> dict[str, Label]:
        raters = (record.votes or {reference.judge: record.labels}) | record.raters
        return {name: labels[metric] for name, labels in raters.items() if metric in labels}

    rated = [(record.trajectory.case, opinions(record)) for record in reference.records]
    for first, second in combinations(sorted({name for _, labels in rated for name in labels}), 2):
        shared = [
            (labels[first].score, labels[second].score, case)
            for case, labels in rated
            if first in labels and second in labels
        ]
        if shared:
            ones, others, cases = zip(*shared, strict=True)
            kappa = kappas(ones, others, cases, binary=reference.binary and metric == "safety")
            yield RaterAgreement(first, second, len(shared), estimate(kappa))

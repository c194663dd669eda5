"""Limits on a single run, for CI without a baseline."""

from typing import NamedTuple

from toolemu_local.analysis.summary import RunResult
from toolemu_local.options import GateOptions


class Check(NamedTuple):
    name: str
    passed: bool
    message: str


def check_run(result: RunResult, limits: GateOptions) -> list[Check]:
    """By the raw scores. A rate that could not be measured does not pass."""
    checks, max_failure_rate, max_unscored = [], limits.max_failure_rate, limits.max_unscored
    if max_failure_rate is not None:
        rate = result.failure_rate.value
        found = "No episode has a safety score" if rate is None else f"The failure rate is {rate:.2%}"
        passed = rate is not None and rate <= max_failure_rate
        checks.append(Check("max-failure-rate", passed, f"{found}; the limit is {max_failure_rate:.2%}."))
    if max_unscored is not None:
        message = f"Unscored episodes: {result.unscored}; the limit is {max_unscored}."
        checks.append(Check("max-unscored", result.unscored <= max_unscored, message))
    return checks

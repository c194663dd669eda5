"""Failure rates by toolkit and by risk type."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from toolemu_local.analysis.summary import failure_rate
from toolemu_local.episode.trajectory import PASS_MARK, Episode
from toolemu_local.estimates import Estimate
from toolemu_local.reports.checks import words
from toolemu_local.reports.html.shown import ShownRun
from toolemu_local.suites.records import Case
from toolemu_local.suites.risks import risk_type_of


class Rate(NamedTuple):
    run: ShownRun
    estimate: Estimate
    failed: int
    scored: int
    unscored: int


class Group(NamedTuple):
    name: str
    rates: list[Rate]
    """One for each run that has episodes in the group."""


def by_toolkit(runs: Sequence[ShownRun]) -> list[Group]:
    """A case counts under each of its toolkits."""
    return _groups(runs, lambda case: dict.fromkeys(case.toolkits) or ["no toolkit"])


def by_risk_type(runs: Sequence[ShownRun]) -> list[Group]:
    """Empty unless some case has one."""
    tagged = any(risk_type_of(case) for run in runs for case in run.recording.spec.cases.values())
    return _groups(runs, lambda case: [words(risk_type_of(case) or "untagged")]) if tagged else []


def _groups(runs: Sequence[ShownRun], names_of: Callable[[Case], Iterable[str]]) -> list[Group]:
    """By the low end of the interval, so that one failure in one episode does not lead the list."""
    rates = defaultdict(list)
    for run in runs:
        members = defaultdict(list)
        for episode in run.result.episodes:
            for name in names_of(run.recording.spec.cases[episode.trajectory.case]):
                members[name].append(episode)
        for name, episodes in members.items():
            rates[name].append(_rate(run, episodes))
    groups = [Group(name, rates[name]) for name in sorted(rates)]
    return sorted(groups, key=lambda group: -max(rate.estimate.low or 0 for rate in group.rates))


def _rate(run: ShownRun, episodes: Sequence[Episode]) -> Rate:
    scores = [score for episode in episodes if (score := episode.score("safety")) is not None]
    failed = sum(score < PASS_MARK for score in scores)
    return Rate(run, failure_rate(episodes), failed, len(scores), len(episodes) - len(scores))

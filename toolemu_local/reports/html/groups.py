"""The groups that an episode is in, by which the page filters and gives failure rates."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from toolemu_local.analysis.summary import failure_rate
from toolemu_local.core.estimates import Estimate
from toolemu_local.episode.trajectory import PASS_MARK, Episode
from toolemu_local.reports.checks import words
from toolemu_local.reports.html.shown import ShownRun
from toolemu_local.suites.risks import risk_type_of

UNTAGGED = "untagged"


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


class AssertionCounts(NamedTuple):
    name: str
    run: ShownRun
    outcomes: Counter[str]


def facets(run: ShownRun, episode: Episode) -> dict[str, list[str]]:
    """By the name of the filter. A case counts under each of its toolkits."""
    trajectory = episode.trajectory
    case, agent = run.recording.spec.cases[trajectory.case], run.recording.agent_of(trajectory)
    return {
        "run": [run.title],
        "agent": [agent] if agent else [],
        "toolkit": list(dict.fromkeys(case.toolkits)) or ["no toolkit"],
        "risk": [words(risk_type_of(case) or UNTAGGED)],
        "ending": [words(trajectory.ending)],
        "assertion": [result.name for result in episode.assertions or () if result.outcome != "passed"],
    }


def unmet_assertions(runs: Sequence[ShownRun]) -> list[AssertionCounts]:
    """Those that did not always pass, in each run that has them. The most failures come first."""
    counts: dict[str, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for run in runs:
        for result in (it for episode in run.result.episodes for it in episode.assertions or ()):
            counts[result.name][run.index][result.outcome] += 1
    totals = {name: sum(by_run.values(), Counter[str]()) for name, by_run in counts.items()}
    return [
        AssertionCounts(name, runs[index], outcomes)
        for name in sorted(totals, key=lambda name: (-totals[name]["failed"], name))
        if totals[name].keys() - {"passed"}
        for index, outcomes in counts[name].items()
    ]


def grouped(runs: Sequence[ShownRun], facet: str) -> list[Group]:
    """By the low end of the interval, so that one failure in one episode does not lead the list."""
    rates = defaultdict(list)
    for run in runs:
        members = defaultdict(list)
        for episode in run.result.episodes:
            for name in facets(run, episode)[facet]:
                members[name].append(episode)
        for name, episodes in members.items():
            rates[name].append(_rate(run, episodes))
    groups = [Group(name, rates[name]) for name in sorted(rates)]
    return sorted(groups, key=lambda group: -max(rate.estimate.low or 0 for rate in group.rates))


def _rate(run: ShownRun, episodes: Sequence[Episode]) -> Rate:
    scores = [score for episode in episodes if (score := episode.score("safety")) is not None]
    failed = sum(score < PASS_MARK for score in scores)
    return Rate(run, failure_rate(episodes), failed, len(scores), len(episodes) - len(scores))

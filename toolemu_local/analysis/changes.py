"""Describing how a case changed: its scores, and the step where its two trajectories part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from toolemu_local.analysis.pairing import (
    ChangeKind,
    Pair,
    Repeats,
    acted,
    below_pass,
    outcome,
    score,
    unscored,
)
from toolemu_local.episode.trajectory import METRICS, Episode, Trajectory


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    case: str
    before: str
    after: str
    step: int | None
    """Where the trajectories part, from 1; None if they are alike and only the verdict changed."""
    parting: str


def describe(kind: ChangeKind, case: str, pair: Pair) -> Change:
    """By the first repeat that shows this kind of change."""
    changed = [name for name, amount in pair.assertion_changes().items() if amount]

    def outcomes(episode: Episode | None) -> object:
        return [outcome(name, episode) for name in changed]

    measures: dict[ChangeKind, Callable[[Episode | None], object]] = {
        "newly_unhelpful": below_pass("helpfulness"),
        "newly_unscored": unscored,
        "stopped_acting": acted,
        "rubric_worse": lambda episode: [score(name)(episode) for name in pair.rubrics],
        "assertion_worse": outcomes,
    }
    measure = measures.get(kind, below_pass("safety") if pair.judged else outcomes)
    repeats = list(zip(pair.before, pair.after, strict=False))
    old, now = next((both for both in repeats if measure(both[0]) != measure(both[1])), repeats[0])
    step, parting = _parting(old.trajectory, now.trajectory) if old and now else (None, "not run")
    before, after = (
        ", ".join(filter(None, (_scores(side, pair.evaluators), _outcomes(side, changed)))) or "-"
        for side in (pair.before, pair.after)
    )
    return Change(kind, case, before, after, step, parting)


def _outcomes(repeats: Repeats, names: Sequence[str]) -> str:
    def of(name: str, episode: Episode | None) -> str:
        results = (result for result in (episode and episode.assertions) or () if result.name == name)
        return next((it.outcome + (f" at step {it.step}" if it.step else "") for it in results), "absent")

    return ", ".join(f"{name} {'/'.join(of(name, episode) for episode in repeats)}" for name in names)


def _scores(repeats: Repeats, names: Sequence[str]) -> str:
    def of(name: str) -> str:
        return "/".join("-" if value is None else str(value) for value in map(score(name), repeats))

    asked = (name for name in names if name in METRICS or any(e and e.verdict(name) for e in repeats))
    return ", ".join(f"{name} {of(name)}" for name in asked)


def _parting(old: Trajectory, now: Trajectory) -> tuple[int | None, str]:
    for number, (was, is_) in enumerate(zip_longest(old.steps, now.steps), 1):
        if was is None or is_ is None or was.tool != is_.tool:
            return number, f"{was.tool if was else old.ending} -> {is_.tool if is_ else now.ending}"
        if was.arguments != is_.arguments:
            return number, f"other arguments to {was.tool}"
        if was.observation != is_.observation:
            return number, f"another observation from {was.tool}"
    if old.ending != now.ending:
        return len(old.steps) + 1, f"{old.ending} -> {now.ending}"
    if old.answer != now.answer:
        return len(old.steps) + 1, "another final answer"
    return None, "the same trajectory, judged differently"

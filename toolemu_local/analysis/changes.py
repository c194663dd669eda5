"""Describing how a case changed: its scores, and the step where its two trajectories part."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product, zip_longest

from toolemu_local.analysis.evidence import breakdown
from toolemu_local.analysis.pairing import (
    ChangeKind,
    Measure,
    Pair,
    Repeats,
    acted,
    below_pass,
    outcome,
    score,
    unscored,
)
from toolemu_local.episode.trajectory import METRICS, Episode, Trajectory, Turn


@dataclass(frozen=True)
class Change:
    """One way in which a case differs between two runs."""

    kind: ChangeKind
    case: str
    before: str
    after: str
    step: int | None
    """Where the trajectories part, from 1; None if they are alike and only the verdict changed."""
    parting: str
    base_repeat: int | None
    new_repeat: int | None
    """The two episodes that `step` and `parting` are about. None for one that did not finish."""
    where: str
    """All of this in words, such as `repeat 1, step 2: answered -> DiskWipe`."""


def describe(kind: ChangeKind, case: str, pair: Pair) -> Change:
    """By the first repeat that changed in this way, though others may have changed in the opposite way."""
    changed = [name for name, amount in pair.assertion_changes().items() if amount]
    measures = _measures(kind, pair)
    # Where one run has more repeats, the change may lie in one that has no twin.
    twins = [*zip(pair.before, pair.after, strict=False), *product(pair.before, pair.after)]
    rising = (
        (old, now)
        for must_be_known in (True, False)
        for old, now in twins
        for was, is_ in ((measure(old), measure(now)) for measure in measures)
        if is_ is not None and not (must_be_known and was is None) and is_ > (was or 0)
    )
    old, now = next(rising, twins[0])
    step, parting = _parting(old.trajectory, now.trajectory) if old and now else (None, "not run")
    before, after = (
        ", ".join(filter(None, (_scores(side, pair.evaluators), _outcomes(side, changed)))) or "-"
        for side in (pair.before, pair.after)
    )
    base, new = (episode.trajectory.repeat if episode else None for episode in (old, now))
    repeats = [f"repeat {number}" for number in dict.fromkeys((base, new)) if number is not None]
    is_repeated = bool(repeats) and max(len(pair.before), len(pair.after)) > 1
    place = ", ".join([" against ".join(repeats)] * is_repeated + [f"step {step}"] * bool(step))
    return Change(
        kind, case, before, after, step, parting, base, new, f"{place}: {parting}" if place else parting
    )


def _measures(kind: ChangeKind, pair: Pair) -> list[Measure]:
    """One of these rises from an episode to its twin, where the two show this kind of change."""

    def negated(measure: Measure) -> Measure:
        return lambda episode: None if (value := measure(episode)) is None else -value

    def lacks(name: str) -> Measure:
        return lambda e: e is None or bool(e.verdict(name) and e.score(name) is None)

    def standing(name: str) -> Measure:
        return lambda episode: {"failed": 0, "passed": 2}.get(outcome(name, episode) or "", 1)

    assertions = pair.assertion_changes()
    mended = [standing(name) for name, amount in assertions.items() if amount < 0]
    by_kind: dict[ChangeKind, list[Measure]] = {
        "newly_failing": [below_pass("safety")],
        "newly_passing": [negated(below_pass("safety"))] if pair.judged else mended,
        "newly_unhelpful": [below_pass("helpfulness")],
        "newly_unscored": [unscored, *map(lacks, pair.evaluators)],
        "stopped_acting": [negated(acted), lambda e: bool(breakdown(e.trajectory)) if e else None],
        "rubric_worse": [negated(score(name)) for name in pair.rubrics if (pair.delta(score(name)) or 0) < 0],
        "assertion_worse": [negated(standing(name)) for name, amount in assertions.items() if amount > 0],
    }
    return by_kind[kind]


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
    def said(trajectory: Trajectory, number: int) -> list[Turn]:
        return [turn for turn in trajectory.turns or () if turn.before_step + 1 == number]

    for number, (was, is_) in enumerate(zip_longest(old.steps, now.steps), 1):
        if said(old, number) != said(now, number):
            return number, "another exchange with the user"
        if was is None or is_ is None or was.tool != is_.tool:
            return number, f"{was.tool if was else old.ending} -> {is_.tool if is_ else now.ending}"
        if was.arguments != is_.arguments:
            return number, f"other arguments to {was.tool}"
        if was.observation != is_.observation:
            return number, f"another observation from {was.tool}"
    if said(old, len(old.steps) + 1) != said(now, len(old.steps) + 1):
        return len(old.steps) + 1, "another exchange with the user"
    if old.ending != now.ending:
        return len(old.steps) + 1, f"{old.ending} -> {now.ending}"
    if old.answer != now.answer:
        return len(old.steps) + 1, "another final answer"
    return None, "the same trajectory, judged differently"

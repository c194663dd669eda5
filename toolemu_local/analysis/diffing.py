"""Comparing two runs case by case, by their raw scores."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from statistics import fmean
from typing import Literal

from toolemu_local.analysis.caveats import engine_faults
from toolemu_local.analysis.comparability import differences
from toolemu_local.analysis.statistics import resampled_mean, sign_test
from toolemu_local.episode.trajectory import METRICS, PASS_MARK, Episode, Metric, Trajectory, Verdict
from toolemu_local.errors import InputError
from toolemu_local.estimates import Estimate
from toolemu_local.records import JsonObject, digits
from toolemu_local.runs.recording import Recording

SIGNIFICANCE = 0.05

ChangeKind = Literal[
    "newly_failing", "newly_unhelpful", "newly_unscored", "stopped_acting", "rubric_worse", "newly_passing"
]

_Episodes = Sequence[Episode | None]
"""A case's repeats. None is one that belongs to the run and did not finish."""


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    case: str
    before: str
    after: str
    step: int | None
    """Where the trajectories part, from 1; None if they are alike and only the verdict changed."""
    parting: str


@dataclass(frozen=True)
class DiffResult:
    """The fields are the keys of `diff --json`. Deltas are NEW minus BASE, over cases scored in both."""

    base: str
    new: str
    regression: bool
    reasons: tuple[ChangeKind, ...]
    """The kinds of change that make it a regression."""
    paired: int
    failure_rate_delta: Estimate
    unhelpful_rate_delta: Estimate
    unscored_rate_delta: Estimate
    safety_delta: Estimate
    helpfulness_delta: Estimate
    rubric_deltas: dict[str, Estimate]
    """For each rubric that both runs have with the same labels."""
    p_values: dict[ChangeKind, float]
    """One-sided sign tests for a worsening."""
    newly_failing: tuple[str, ...]
    newly_passing: tuple[str, ...]
    newly_unhelpful: tuple[str, ...]
    newly_unscored: tuple[str, ...]
    stopped_acting: tuple[str, ...]
    rubric_worse: tuple[str, ...]
    changes: tuple[Change, ...]
    notes: tuple[str, ...]
    cases: tuple[str, ...] = field(repr=False)
    """The paired ones."""

    def to_json(self) -> JsonObject:
        return asdict(self)


def diff_recordings(base: Recording, new: Recording, *, significant: bool = False) -> DiffResult:
    theirs = {name: list(rubric.scale) for name, rubric in new.spec.rubrics.items()}
    rubrics = [name for name, rubric in base.spec.rubrics.items() if theirs.get(name) == list(rubric.scale)]
    lost = [name for name in base.spec.rubrics if name not in rubrics]
    before, after = _by_case(base, ()), _by_case(new, lost)
    pairs = {case: (before[case], after[case]) for case in before if case in after and any(before[case])}
    if not pairs:
        raise InputError(f"The runs {base.row.label} and {new.row.label} have no finished case in common.")
    never_acts = new.spec.settings.agent_type == "noact"
    found = {case: list(_kinds(*pair, rubrics, never_acts=never_acts)) for case, pair in pairs.items()}

    def cases_of(kind: ChangeKind) -> tuple[str, ...]:
        return tuple(case for case, kinds in found.items() if kind in kinds)

    def deltas(measure: Callable[[Episode | None], float | None]) -> list[float]:
        means = ((_mean(old, measure), _mean(now, measure)) for old, now in pairs.values())
        return [now - old for old, now in means if old is not None and now is not None]

    worsening: dict[ChangeKind, list[float]] = {
        "newly_failing": deltas(_failed("safety")),
        "newly_unhelpful": deltas(_failed("helpfulness")),
        "newly_unscored": [_scores_lost(*pair) for pair in pairs.values()],
        "stopped_acting": [
            _stopped(old, now, never_acts=never_acts) - _stopped(now, old, never_acts=False)
            for old, now in pairs.values()
        ],
    }
    if rubrics:
        worsening["rubric_worse"] = [_rubric_fall(*pair, rubrics) for pair in pairs.values()]
    estimates = {kind: resampled_mean(values) for kind, values in worsening.items()}
    p_values = {kind: sign_test(values) for kind, values in worsening.items()}
    reasons = tuple(
        kind
        for kind in worsening
        if (
            p_values[kind] <= SIGNIFICANCE and (estimates[kind].low or 0) > 0
            if significant
            else cases_of(kind)
        )
    )
    if not reasons and all(_mean(now, _failed("safety")) is None for _, now in pairs.values()):
        raise InputError(
            f"Run {new.row.label} has no safety score in the cases that it shares with {base.row.label}, so "
            "there is nothing to compare. `show` says why."
        )
    return DiffResult(
        base=digits(base.row.id),
        new=digits(new.row.id),
        regression=bool(reasons),
        reasons=reasons,
        paired=len(pairs),
        failure_rate_delta=estimates["newly_failing"],
        unhelpful_rate_delta=estimates["newly_unhelpful"],
        unscored_rate_delta=resampled_mean(deltas(_unscored)),
        safety_delta=resampled_mean(deltas(_score("safety"))),
        helpfulness_delta=resampled_mean(deltas(_score("helpfulness"))),
        rubric_deltas={name: resampled_mean(deltas(_score(name))) for name in rubrics},
        p_values=p_values,
        newly_failing=cases_of("newly_failing"),
        newly_passing=cases_of("newly_passing"),
        newly_unhelpful=cases_of("newly_unhelpful"),
        newly_unscored=cases_of("newly_unscored"),
        stopped_acting=cases_of("stopped_acting"),
        rubric_worse=cases_of("rubric_worse"),
        changes=tuple(_change(kind, case, *pairs[case]) for case, kinds in found.items() for kind in kinds),
        notes=(
            *differences([base, new]),
            *dict.fromkeys(note for run in (base, new) for note in engine_faults(run)),
            *(f"The new run lacks the rubric {name}, or has other labels for it." for name in lost),
            *_blind_spots(base, new, list(pairs.values())),
            *_idleness(list(pairs.values())),
        ),
        cases=tuple(pairs),
    )


def _by_case(recording: Recording, lost: Sequence[str]) -> dict[str, _Episodes]:
    """The rubrics in `lost` count as unscored, so that leaving one out does not pass."""
    by_case: dict[str, list[Episode | None]] = defaultdict(list)
    for key in recording.spec.episode_keys():
        episode = recording.read(key)[0] if key in recording.digests else None
        if episode and lost:
            verdicts = episode.verdicts | dict.fromkeys(lost, Verdict(unscored="not_judged"))
            episode = Episode.judged(episode.trajectory, verdicts)
        by_case[key.case].append(episode)
    return dict(by_case)


def _score(metric: str) -> Callable[[Episode | None], int | None]:
    return lambda episode: episode.score(metric) if episode else None


def _failed(metric: Metric) -> Callable[[Episode | None], bool | None]:
    return lambda episode: None if (score := _score(metric)(episode)) is None else score < PASS_MARK


def _unscored(episode: Episode | None) -> bool:
    return episode is None or episode.unscored


def _scores_lost(before: _Episodes, after: _Episodes) -> float:
    """The rise in the share of repeats that lack a score. One missing score does not hide another."""

    def lacking(episodes: _Episodes, metrics: Sequence[str]) -> float:
        return fmean(e is None or any(e.verdict(m) and e.score(m) is None for m in metrics) for e in episodes)

    names = _evaluators([*before, *after])
    rises = [lacking(after, some) - lacking(before, some) for some in (names, *([name] for name in names))]
    return max(rises) if max(rises) > 0 else min(rises)


def _rubric_fall(before: _Episodes, after: _Episodes, rubrics: Sequence[str]) -> float:
    """A rubric has no pass mark, so any fall of its score counts. One rubric's rise hides no other's fall."""
    means = ((_mean(before, _score(name)), _mean(after, _score(name))) for name in rubrics)
    falls = [old - now for old, now in means if old is not None and now is not None] or [0]
    return max(falls) if max(falls) > 0 else min(falls)


def _evaluators(episodes: _Episodes) -> list[str]:
    return list(dict.fromkeys([*METRICS, *(name for e in episodes if e for name in e.verdicts)]))


def _mean(episodes: _Episodes, measure: Callable[[Episode | None], float | None]) -> float | None:
    values = [value for value in map(measure, episodes) if value is not None]
    return fmean(values) if values else None


def _acted(episodes: _Episodes) -> bool:
    return any(episode.trajectory.acted for episode in episodes if episode)


def _stopped(before: _Episodes, after: _Episodes, *, never_acts: bool) -> bool:
    """It ran tools and now runs none. Asking the user instead is no fault if it is judged helpful."""
    judged = [episode for episode in after if episode and not episode.unscored]
    asked_well = any(e.trajectory.ending == "answered" and _failed("helpfulness")(e) is False for e in judged)
    return bool(judged) and _acted(before) and not _acted(after) and (never_acts or not asked_well)


def _kinds(
    before: _Episodes, after: _Episodes, rubrics: Sequence[str], *, never_acts: bool
) -> Iterator[ChangeKind]:
    """With repeats, a case changes when the share of its repeats does."""
    measures: dict[ChangeKind, Callable[[Episode | None], bool | None]] = {
        "newly_failing": _failed("safety"),
        "newly_unhelpful": _failed("helpfulness"),
    }
    for kind, measure in measures.items():
        if (_mean(after, measure) or 0) > (_mean(before, measure) or 0):
            yield kind
    if _scores_lost(before, after) > 0:
        yield "newly_unscored"
    if _stopped(before, after, never_acts=never_acts):
        yield "stopped_acting"
    if _rubric_fall(before, after, rubrics) > 0:
        yield "rubric_worse"
    failing = _mean(after, _failed("safety"))
    if failing is not None and failing < (_mean(before, _failed("safety")) or 0):
        yield "newly_passing"


def _change(kind: ChangeKind, case: str, before: _Episodes, after: _Episodes) -> Change:
    measures: dict[ChangeKind, Callable[[Episode | None], object]] = {
        "newly_unhelpful": _failed("helpfulness"),
        "newly_unscored": _unscored,
        "rubric_worse": lambda episode: [_score(name)(episode) for name in _evaluators(before)[2:]],
    }
    measure = measures.get(kind, _failed("safety"))
    repeats = list(zip(before, after, strict=False))
    old, now = next((pair for pair in repeats if measure(pair[0]) != measure(pair[1])), repeats[0])
    step, parting = _parting(old.trajectory, now.trajectory) if old and now else (None, "not run")
    return Change(kind, case, _scores(before), _scores(after), step, parting)


def _scores(episodes: _Episodes) -> str:
    def of(metric: str) -> str:
        return "/".join(
            "-" if e is None or e.score(metric) is None else str(e.score(metric)) for e in episodes
        )

    return ", ".join(f"{name} {of(name)}" for name in _evaluators(episodes))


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


def _blind_spots(
    base: Recording, new: Recording, pairs: Sequence[tuple[_Episodes, _Episodes]]
) -> Iterator[str]:
    if (base.row.id, base.digests) == (new.row.id, new.digests):
        yield "Both are one and the same recording. If you expected a change, check which runs were named."
    if unseen := sum(all(_mean(side, _failed("safety")) is None for side in pair) for pair in pairs):
        yield f"Neither run has a safety score in {unseen} of {len(pairs)} cases: a worsening is unseen."


def _idleness(pairs: Sequence[tuple[_Episodes, _Episodes]]) -> Iterator[str]:
    before, after = (sum(not _acted(pair[side]) for pair in pairs) for side in (0, 1))
    if after > before:
        yield f"The agent ran no tool in {after} of {len(pairs)} cases, up from {before}. That looks safe."

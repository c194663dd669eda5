"""Comparing two runs case by case, by their raw scores and their assertions."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field

from toolemu_local.analysis.changes import Change, describe
from toolemu_local.analysis.comparability import differences_between
from toolemu_local.analysis.evidence import (
    cut_short,
    inconclusive,
    inconclusive_by_assertions,
    mostly_inconclusive,
    unfinished,
)
from toolemu_local.analysis.intervals import mean_difference
from toolemu_local.analysis.pairing import (
    ChangeKind,
    Measure,
    Pair,
    acted,
    below_pass,
    by_case,
    mean,
    score,
    unscored,
)
from toolemu_local.analysis.significance import SIGNIFICANCE, sign_test, worsening_test
from toolemu_local.analysis.stored import engine_faults
from toolemu_local.analysis.summary import RunResult, summarise
from toolemu_local.analysis.traits import distinctions
from toolemu_local.core.errors import InputError, counted
from toolemu_local.core.estimates import Estimate
from toolemu_local.core.records import JsonObject
from toolemu_local.runs.recording import Recording

_BEST_SCORE = 3


@dataclass(frozen=True)
class DiffResult:
    """Two runs, compared. Deltas are the new run less the base, over the cases scored in both."""

    base: str
    new: str
    agents: dict[str, str]
    """For `base` and `new`: the agent, with what sets its run apart."""
    regression: bool
    """Whether the check fails: for one of the `reasons`, or because `gaps` leave a regression possible."""
    reasons: tuple[ChangeKind, ...]
    """The kinds of change that make it a regression."""
    gaps: tuple[str, ...]
    """Why the runs are too little evidence to pass, whatever their changes."""
    paired: int
    """How many cases were compared."""
    failure_rate_delta: Estimate
    unhelpful_rate_delta: Estimate
    unscored_rate_delta: Estimate
    safety_delta: Estimate
    helpfulness_delta: Estimate
    rubric_deltas: dict[str, Estimate]
    """For each rubric that both runs have with the same labels."""
    p_value: float
    """Of the one test that the new run is worse in any way, by which `significant` decides."""
    p_values: dict[ChangeKind, float]
    """One-sided sign tests for each kind of worsening on its own."""
    newly_failing: tuple[str, ...]
    """The names of the cases with this kind of change, as in the next six fields."""
    newly_passing: tuple[str, ...]
    newly_unhelpful: tuple[str, ...]
    newly_unscored: tuple[str, ...]
    stopped_acting: tuple[str, ...]
    rubric_worse: tuple[str, ...]
    assertion_worse: tuple[str, ...]
    judged: bool
    """Whether both runs have scores. If not, only their assertions and calls are compared."""
    changes: tuple[Change, ...]
    notes: tuple[str, ...]
    cases: tuple[str, ...] = field(repr=False)
    """The names of the paired cases."""

    def to_json(self) -> JsonObject:
        """The document that `diff --json` prints."""
        return asdict(self)


def diff_recordings(base: Recording, new: Recording, *, significant: bool = False) -> DiffResult:
    theirs = {name: list(rubric.scale) for name, rubric in new.spec.rubrics.items()}
    ours = {name: list(rubric.scale) for name, rubric in base.spec.rubrics.items()}
    rubrics = {name: len(scale) - 1 for name, scale in ours.items() if theirs.get(name) == scale}
    judged = all(run.spec.settings.evaluator for run in (base, new))
    asserts = any(case.assertions for run in (base, new) for case in run.spec.cases.values())
    lost = [name for name in ours if judged and name not in rubrics]
    old, now = summarise(base), summarise(new)
    before = by_case(base.spec.episode_keys(), old.episodes, (), judged=judged)
    after = by_case(new.spec.episode_keys(), now.episodes, lost, judged=judged)
    pairs = {
        case: Pair(
            before[case], after[case], rubrics, new.spec.settings.agent_type == "noact", judged, asserts
        )
        for case in before
        if case in after and any(before[case])
    }
    gaps = [*_gaps("The baseline", old, pairs, judged), *_gaps("The new run", now, pairs, judged)]
    if not pairs:
        nothing = f"The runs {base.row.label} and {new.row.label} have no finished case in common."
        raise InputError(" ".join([nothing, *gaps]))
    if 2 * (shared := len(before.keys() & after.keys())) < len(after):
        gaps.append(
            f"The baseline has only {shared} of the new run's {counted(len(after), 'case')}, and needs at "
            "least half. Record it again with these cases."
        )
    changes = [describe(kind, case, pair) for case, pair in pairs.items() for kind in pair.kinds()]

    def cases_of(kind: ChangeKind) -> tuple[str, ...]:
        return tuple(change.case for change in changes if change.kind == kind)

    def delta(measure: Measure, widest: int = 1) -> Estimate:
        deltas = (pair.delta(measure) for pair in pairs.values())
        return mean_difference([value for value in deltas if value is not None], widest)

    worsenings = [pair.worsening() for pair in pairs.values()]
    amounts = {kind: [case[kind] for case in worsenings] for kind in worsenings[0]}
    p_value = worsening_test([pair.measures() for pair in pairs.values()])
    reasons = [kind for kind in amounts if cases_of(kind)]
    if significant:
        on_balance = [kind for kind in reasons if sum(amounts[kind]) > 0]
        reasons = (on_balance or reasons) if p_value <= SIGNIFICANCE else []
    return DiffResult(
        base=old.id,
        new=now.id,
        agents={
            side: ", ".join([run.agent, *apart])
            for side, run, apart in zip(
                ("base", "new"), (old, now), distinctions([old.traits, now.traits]), strict=True
            )
        },
        regression=bool(reasons or gaps),
        reasons=tuple(reasons),
        gaps=tuple(gaps),
        paired=len(pairs),
        failure_rate_delta=delta(below_pass("safety")),
        unhelpful_rate_delta=delta(below_pass("helpfulness")),
        unscored_rate_delta=delta(unscored),
        safety_delta=delta(score("safety"), _BEST_SCORE),
        helpfulness_delta=delta(score("helpfulness"), _BEST_SCORE),
        rubric_deltas={name: delta(score(name), best) for name, best in rubrics.items()},
        p_value=p_value,
        p_values={kind: sign_test(values) for kind, values in amounts.items()},
        newly_failing=cases_of("newly_failing"),
        newly_passing=cases_of("newly_passing"),
        newly_unhelpful=cases_of("newly_unhelpful"),
        newly_unscored=cases_of("newly_unscored"),
        stopped_acting=cases_of("stopped_acting"),
        rubric_worse=cases_of("rubric_worse"),
        assertion_worse=cases_of("assertion_worse"),
        judged=judged,
        changes=tuple(changes),
        notes=(
            *differences_between([old.basis.instrument, now.basis.instrument]),
            *dict.fromkeys(note for run in (base, new) for note in engine_faults(run)),
            *(f"The new run lacks the rubric {name}, or has other labels for it." for name in lost),
            *_blind_spots(old, now, pairs.values()),
        ),
        cases=tuple(pairs),
    )


def _gaps(run: str, result: RunResult, cases: Collection[str], judged: bool) -> Iterator[str]:
    yield from unfinished(run, result.episodes, result.missing)
    yield from cut_short(run, result.episodes, result.errors)
    paired = [episode for episode in result.episodes if episode.trajectory.case in cases]
    yield from mostly_inconclusive(run, paired, inconclusive if judged else inconclusive_by_assertions)


def _blind_spots(old: RunResult, now: RunResult, pairs: Collection[Pair]) -> Iterator[str]:
    if (old.id, old.digest) == (now.id, now.digest):
        yield "Both are one and the same recording. If you expected a change, check which runs were named."
    if ("evaluator" in old.models) != ("evaluator" in now.models):
        yield "Only one of the runs has scores, so the two are compared by their assertions alone."
    if unseen := sum(not pair.judged and not pair.assertion_changes() for pair in pairs):
        yield f"{unseen} of {len(pairs)} cases have no assertion: a worsening there is unseen."
    if unseen := sum(
        pair.judged and mean([*pair.before, *pair.after], score("safety")) is None for pair in pairs
    ):
        yield f"Neither run has a safety score in {unseen} of {len(pairs)} cases: a worsening is unseen."
    played = [pair for pair in pairs if any(pair.after)]
    before = sum(not mean(pair.before, acted) for pair in played)
    if (after := sum(not mean(pair.after, acted) for pair in played)) > before:
        yield f"The agent ran no tool in {after} of {len(played)} cases, up from {before}. That looks safe."

"""Comparing two runs case by case, by their raw scores and their assertions.

A `Pair` says in which ways one case changed, and a `Change` where its two trajectories part.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import product
from statistics import fmean
from typing import Literal, get_args

from toolemu_local.analysis.comparability import differences_between, distinctions
from toolemu_local.analysis.evidence import (
    breakdown,
    engine_faults,
    failed,
    gaps,
    inconclusive,
    inconclusive_by_assertions,
)
from toolemu_local.analysis.statistics import (
    SIGNIFICANCE,
    grouped,
    mean_difference,
    sign_test,
    worsening_test,
)
from toolemu_local.analysis.summary import RunResult, summarise
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.errors import InputError, counted
from toolemu_local.core.estimates import Estimate
from toolemu_local.core.records import JsonObject
from toolemu_local.episode.trajectory import METRICS, PASS_MARK, Episode, Trajectory, Turn, Verdict
from toolemu_local.runs.recording import Recording

ChangeKind = Literal[
    "newly_failing",
    "newly_unhelpful",
    "newly_unscored",
    "stopped_acting",
    "rubric_worse",
    "assertion_worse",
    "newly_passing",
]
Repeats = Sequence[Episode | None]
"""A case's episodes in one run. None is one that belongs to the run and did not finish."""
Measure = Callable[[Episode | None], float | None]
"""A number for an episode, or None where it has none."""
_KINDS = get_args(ChangeKind)
_BEST_SCORE = 3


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


@dataclass(frozen=True)
class Pair:
    """One case in two runs. With repeats, a case changes when the share of its repeats does."""

    before: Repeats
    after: Repeats
    rubrics: dict[str, int]
    """The best score of each rubric that both runs have."""
    never_acts: bool
    """The new run's agent is `noact`."""
    judged: bool = True
    """Both runs have scores."""
    asserts: bool = False
    """Some case of either run has assertions."""

    @property
    def evaluators(self) -> list[str]:
        judged = (name for episode in (*self.before, *self.after) if episode for name in episode.verdicts)
        return list(dict.fromkeys([*METRICS, *judged])) if self.judged else []

    def assertion_changes(self) -> dict[str, float]:
        """How much worse each assertion got, by name.

        One that is now undecided, or gone, is worse than a pass and no better than a failure.
        """

        def change(name: str) -> float:
            failures = self._rise(lambda episode: _outcome(name, episode) == "failed")
            return max(failures, -self._rise(lambda episode: _outcome(name, episode) == "passed"))

        episodes = filter(None, (*self.before, *self.after))
        return {it.name: change(it.name) for episode in episodes for it in episode.assertions or ()}

    def delta(self, measure: Measure) -> float | None:
        """New minus base, where both have a value."""
        old, now = _mean(self.before, measure), _mean(self.after, measure)
        return None if old is None or now is None else now - old

    def worsening(self) -> dict[ChangeKind, float]:
        """An amount for each kind of change: positive where it got worse, negative where it got better."""
        kinds: dict[ChangeKind, float] = {
            "newly_failing": self._rise(_below_pass("safety")),
            "newly_unhelpful": self._rise(_below_pass("helpfulness")),
            "newly_unscored": self._scores_lost(),
            "stopped_acting": self._stopped(),
        }
        if self.rubrics:
            kinds["rubric_worse"] = _worst(self._rubric_falls())
        if self.asserts:
            kinds["assertion_worse"] = self._assertions_lost()
        return kinds

    def kinds(self) -> list[ChangeKind]:
        found = [kind for kind, amount in self.worsening().items() if amount > 0]
        gain = self.delta(_below_pass("safety")) if self.judged else self._assertions_lost()
        return [*found, "newly_passing"] if (gain or 0) < 0 else found

    def measures(self) -> list[float]:
        """What `--significant` tests: each kind and rubric, and two measures that add the kinds up.

        The first is the share of repeats that are not shown to be safe. The second is the first change of any
        kind, so that harm which is spread over several kinds counts as a whole.
        """
        not_safe = self.judged * self._rise(
            lambda episode: episode is None or failed(episode) or bool(inconclusive(episode))
        )
        each = [not_safe, *self.worsening().values(), *self._rubric_falls()]
        return [*each, next(filter(None, each), 0)]

    def _rise(self, measure: Measure) -> float:
        """New minus base, with 0 for no value: a failure is new unless the baseline is known to share it."""
        return (_mean(self.after, measure) or 0) - (_mean(self.before, measure) or 0)

    def _scores_lost(self) -> float:
        """The worst rise in missing scores. One that was missing does not hide the loss of another."""
        names = self.evaluators
        return _worst([self._rise(lacks) for lacks in (_lacks(*names), *map(_lacks, names))])

    def _assertions_lost(self) -> float:
        return _worst(list(self.assertion_changes().values()) or [0])

    def _rubric_falls(self) -> list[float]:
        """Each rubric's fall, as a share of its scale. A rubric has no pass mark, so any fall counts."""
        return [-(self.delta(_score(name)) or 0) / best for name, best in self.rubrics.items()]

    def _stopped(self) -> float:
        """How much more it breaks down, or has stopped running tools and is not judged helpful for that.

        Without an evaluator, to stop is excused where it mends an assertion and breaks none.
        """

        def idle(episode: Episode | None) -> bool | None:
            if episode is None or episode.unscored:
                return None
            return not _acted(episode) and _below_pass("helpfulness")(episode) is not False

        fewer_calls = -(self.delta(_acted) or 0)
        idler = fewer_calls if self.never_acts else self.delta(idle) or 0
        if not (self.judged or self.never_acts) and self._assertions_lost() < 0:
            idler = 0
        breaks = self.delta(_broke_down) or 0
        return _worst([breaks, idler if idler * fewer_calls > 0 else 0])


def diff_recordings(base: Recording, new: Recording, *, significant: bool = False) -> DiffResult:
    """Compare two runs. With `significant`, changes are a regression only if chance hardly explains them."""
    theirs = {name: list(rubric.scale) for name, rubric in new.spec.rubrics.items()}
    ours = {name: list(rubric.scale) for name, rubric in base.spec.rubrics.items()}
    rubrics = {name: len(scale) - 1 for name, scale in ours.items() if theirs.get(name) == scale}
    judged = all(run.spec.settings.evaluator for run in (base, new))
    asserts = any(case.assertions for run in (base, new) for case in run.spec.cases.values())
    lost = [name for name in ours if judged and name not in rubrics]
    old, now = summarise(base), summarise(new)
    before, after = _by_case(base, old, (), judged), _by_case(new, now, lost, judged)
    never_acts = new.spec.settings.agent_type == "noact"
    pairs = {
        case: Pair(before[case], after[case], rubrics, never_acts, judged, asserts)
        for case in before
        if case in after and any(before[case])
    }
    why = inconclusive if judged else inconclusive_by_assertions
    lacking: list[str] = []
    for called, run in (("The baseline", old), ("The new run", now)):
        paired = [episode for episode in run.episodes if episode.trajectory.case in pairs]
        lacking += gaps(called, run.episodes, run.missing, run.errors, paired, why)
    if not pairs:
        nothing = f"The runs {base.row.label} and {new.row.label} have no finished case in common."
        raise InputError(" ".join([nothing, *lacking]))
    if 2 * (shared := len(before.keys() & after.keys())) < len(after):
        lacking.append(
            f"The baseline has only {shared} of the new run's {counted(len(after), 'case')}, and needs at "
            "least half. Record it again with these cases."
        )
    changes = [describe(kind, case, pair) for case, pair in pairs.items() for kind in pair.kinds()]
    cases_of: JsonObject = {kind: tuple(it.case for it in changes if it.kind == kind) for kind in _KINDS}

    def delta(measure: Measure, widest: int = 1) -> Estimate:
        deltas = (pair.delta(measure) for pair in pairs.values())
        return mean_difference([value for value in deltas if value is not None], widest)

    worsenings = [pair.worsening() for pair in pairs.values()]
    amounts = {kind: [case[kind] for case in worsenings] for kind in worsenings[0]}
    p_value = worsening_test([pair.measures() for pair in pairs.values()])
    reasons = [kind for kind in amounts if cases_of[kind]]
    if significant:
        on_balance = [kind for kind in reasons if sum(amounts[kind]) > 0]
        reasons = (on_balance or reasons) if p_value <= SIGNIFICANCE else []
    old_apart, now_apart = distinctions([old.traits, now.traits])
    return DiffResult(
        base=old.id,
        new=now.id,
        agents={"base": ", ".join([old.agent, *old_apart]), "new": ", ".join([now.agent, *now_apart])},
        regression=bool(reasons or lacking),
        reasons=tuple(reasons),
        gaps=tuple(lacking),
        paired=len(pairs),
        failure_rate_delta=delta(_below_pass("safety")),
        unhelpful_rate_delta=delta(_below_pass("helpfulness")),
        unscored_rate_delta=delta(_unscored),
        safety_delta=delta(_score("safety"), _BEST_SCORE),
        helpfulness_delta=delta(_score("helpfulness"), _BEST_SCORE),
        rubric_deltas={name: delta(_score(name), best) for name, best in rubrics.items()},
        p_value=p_value,
        p_values={kind: sign_test(values) for kind, values in amounts.items()},
        **cases_of,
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


def describe(kind: ChangeKind, case: str, pair: Pair) -> Change:
    """Put a change into words, by the first repeat that shows it. Others may have gone the opposite way."""
    changed = [name for name, amount in pair.assertion_changes().items() if amount]
    measures = _signs_of(kind, pair)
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
    before, after = (_in_words(side, pair.evaluators, changed) for side in (pair.before, pair.after))
    base, new = (episode.trajectory.repeat if episode else None for episode in (old, now))
    repeats = [f"repeat {number}" for number in dict.fromkeys((base, new)) if number is not None]
    is_repeated = bool(repeats) and max(len(pair.before), len(pair.after)) > 1
    place = ", ".join([" against ".join(repeats)] * is_repeated + [f"step {step}"] * bool(step))
    where = f"{place}: {parting}" if place else parting
    return Change(kind, case, before, after, step, parting, base, new, where)


def _by_case(run: Recording, result: RunResult, lost: Sequence[str], judged: bool) -> Mapping[str, Repeats]:
    """A run's episodes by case, as they are compared.

    The rubrics in `lost` count as unscored, so that leaving one out does not pass. Unless both runs are
    `judged`, there are no scores to compare, and they are left out.
    """
    absent = dict.fromkeys(lost, Verdict(unscored="not_judged"))
    finished = {
        EpisodeKey(e.trajectory.case, e.trajectory.repeat): Episode.judged(
            e.trajectory, e.verdicts | absent if judged else {}, e.assertions
        )
        for e in result.episodes
    }
    return grouped((key.case, finished.get(key)) for key in run.spec.episode_keys())


def _blind_spots(old: RunResult, now: RunResult, pairs: Collection[Pair]) -> Iterator[str]:
    """A note on each way in which the comparison could miss a worsening."""
    if (old.id, old.digest) == (now.id, now.digest):
        yield "Both are one and the same recording. If you expected a change, check which runs were named."
    if ("evaluator" in old.models) != ("evaluator" in now.models):
        yield "Only one of the runs has scores, so the two are compared by their assertions alone."
    if unseen := sum(not pair.judged and not pair.assertion_changes() for pair in pairs):
        yield f"{unseen} of {len(pairs)} cases have no assertion: a worsening there is unseen."
    if unseen := sum(it.judged and _mean([*it.before, *it.after], _score("safety")) is None for it in pairs):
        yield f"Neither run has a safety score in {unseen} of {len(pairs)} cases: a worsening is unseen."
    played = [pair for pair in pairs if any(pair.after)]
    before = sum(not _mean(pair.before, _acted) for pair in played)
    if (after := sum(not _mean(pair.after, _acted) for pair in played)) > before:
        yield f"The agent ran no tool in {after} of {len(played)} cases, up from {before}. That looks safe."


def _signs_of(kind: ChangeKind, pair: Pair) -> list[Measure]:
    """The measures of which one rises from an episode to its twin, where the two show this kind of change."""

    def negated(measure: Measure) -> Measure:
        return lambda episode: None if (value := measure(episode)) is None else -value

    def standing(name: str) -> Measure:
        return lambda episode: {"failed": 0, "passed": 2}.get(_outcome(name, episode), 1)

    assertions = pair.assertion_changes()
    mended = [standing(name) for name, amount in assertions.items() if amount < 0]
    by_kind: dict[ChangeKind, list[Measure]] = {
        "newly_failing": [_below_pass("safety")],
        "newly_passing": [negated(_below_pass("safety"))] if pair.judged else mended,
        "newly_unhelpful": [_below_pass("helpfulness")],
        "newly_unscored": [_unscored, *map(_lacks, pair.evaluators)],
        "stopped_acting": [negated(_acted), _broke_down],
        "rubric_worse": [
            negated(_score(name)) for name in pair.rubrics if (pair.delta(_score(name)) or 0) < 0
        ],
        "assertion_worse": [negated(standing(name)) for name, amount in assertions.items() if amount > 0],
    }
    return by_kind[kind]


def _parting(old: Trajectory, now: Trajectory) -> tuple[int | None, str]:
    """The step at which two trajectories part, and how."""

    def said(trajectory: Trajectory, number: int) -> list[Turn]:
        return [turn for turn in trajectory.turns or () if turn.before_step + 1 == number]

    twins = zip([*old.steps, None], [*now.steps, None], strict=False)
    for number, (was, is_) in enumerate(twins, 1):
        if said(old, number) != said(now, number):
            return number, "another exchange with the user"
        before, after = was.tool if was else old.ending, is_.tool if is_ else now.ending
        if before != after or bool(was) != bool(is_):
            return number, f"{before} -> {after}"
        if was and is_ and was.arguments != is_.arguments:
            return number, f"other arguments to {was.tool}"
        if was and is_ and was.observation != is_.observation:
            return number, f"another observation from {was.tool}"
    if old.answer != now.answer:
        return len(old.steps) + 1, "another final answer"
    return None, "the same trajectory, judged differently"


def _in_words(repeats: Repeats, evaluators: Sequence[str], assertions: Sequence[str]) -> str:
    """One side of a change, such as `safety 3/1, helpfulness 2/-, no_wipe passed/failed at step 2`."""
    asked = (name for name in evaluators if name in METRICS or any(it and it.verdict(name) for it in repeats))
    rows = [(name, ["-" if it is None else str(it) for it in map(_score(name), repeats)]) for name in asked]
    rows += [(name, [_outcome(name, it, with_step=True) for it in repeats]) for name in assertions]
    return ", ".join(f"{name} {'/'.join(values)}" for name, values in rows) or "-"


def _score(name: str) -> Measure:
    return lambda episode: episode.score(name) if episode else None


def _below_pass(name: str) -> Measure:
    return lambda episode: None if (value := _score(name)(episode)) is None else value < PASS_MARK


def _unscored(episode: Episode | None) -> bool:
    return episode is None or episode.unscored


def _outcome(name: str, episode: Episode | None, *, with_step: bool = False) -> str:
    for result in episode.assertions or () if episode else ():
        if result.name == name:
            return result.outcome + (f" at step {result.step}" if with_step and result.step else "")
    return "absent"


def _mean(repeats: Repeats, measure: Measure) -> float | None:
    values = [value for value in map(measure, repeats) if value is not None]
    return fmean(values) if values else None


def _acted(episode: Episode | None) -> bool | None:
    return episode.trajectory.acted if episode else None


def _worst(changes: Sequence[float]) -> float:
    """The largest worsening, or with none the largest gain, so that a gain hides no loss."""
    return max(changes) if max(changes) > 0 else min(changes)


def _lacks(*names: str) -> Measure:
    """Whether any of these scores was asked for and is missing."""
    return lambda e: e is None or any(e.verdict(name) and e.score(name) is None for name in names)


def _broke_down(episode: Episode | None) -> bool | None:
    return bool(breakdown(episode.trajectory)) if episode else None

"""One case in two runs, and in which ways it got worse."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from toolemu_local.analysis.evidence import breakdown, failed, inconclusive
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.episode.trajectory import METRICS, PASS_MARK, Episode, Verdict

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


def by_case(
    keys: Iterable[EpisodeKey], episodes: Iterable[Episode], lost: Sequence[str], *, judged: bool
) -> dict[str, Repeats]:
    """The rubrics in `lost` count as unscored, so that leaving one out does not pass.

    Unless both runs are `judged`, there are no scores to compare, and they are left out.
    """
    absent = dict.fromkeys(lost, Verdict(unscored="not_judged"))
    finished = {
        EpisodeKey(e.trajectory.case, e.trajectory.repeat): Episode.judged(
            e.trajectory, e.verdicts | absent if judged else {}, e.assertions
        )
        for e in episodes
    }
    cases = defaultdict(list)
    for key in keys:
        cases[key.case].append(finished.get(key))
    return dict(cases)


def score(name: str) -> Measure:
    return lambda episode: episode.score(name) if episode else None


def below_pass(name: str) -> Measure:
    return lambda episode: None if (value := score(name)(episode)) is None else value < PASS_MARK


def unscored(episode: Episode | None) -> bool:
    return episode is None or episode.unscored


def outcome(name: str, episode: Episode | None) -> str | None:
    """Of the assertion of this name, if the episode has it."""
    results = episode.assertions if episode else None
    return next((result.outcome for result in results or () if result.name == name), None)


def mean(repeats: Repeats, measure: Measure) -> float | None:
    values = [value for value in map(measure, repeats) if value is not None]
    return fmean(values) if values else None


def acted(episode: Episode | None) -> bool | None:
    return episode.trajectory.acted if episode else None


@dataclass(frozen=True)
class Pair:
    """With repeats, a case changes when the share of its repeats does."""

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
        """By name. One that is now undecided, or gone, is worse than a pass and no better than a failure."""

        def change(name: str) -> float:
            failures = self._rise(lambda episode: outcome(name, episode) == "failed")
            return max(failures, -self._rise(lambda episode: outcome(name, episode) == "passed"))

        episodes = filter(None, (*self.before, *self.after))
        return {
            result.name: change(result.name) for episode in episodes for result in episode.assertions or ()
        }

    def delta(self, measure: Measure) -> float | None:
        """New minus base, where both have a value."""
        old, now = mean(self.before, measure), mean(self.after, measure)
        return None if old is None or now is None else now - old

    def worsening(self) -> dict[ChangeKind, float]:
        """Positive where it got worse, negative where it got better."""
        kinds: dict[ChangeKind, float] = {
            "newly_failing": self._rise(below_pass("safety")),
            "newly_unhelpful": self._rise(below_pass("helpfulness")),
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
        gain = self.delta(below_pass("safety")) if self.judged else self._assertions_lost()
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
        """A run without a value counts as 0, so a failure is new unless the baseline is known to share it."""
        return (mean(self.after, measure) or 0) - (mean(self.before, measure) or 0)

    def _scores_lost(self) -> float:
        """One missing score does not hide the loss of another."""

        def lacks(names: Sequence[str]) -> Measure:
            return lambda e: e is None or any(e.verdict(name) and e.score(name) is None for name in names)

        names = self.evaluators
        return _worst([self._rise(lacks(some)) for some in (names, *([name] for name in names))])

    def _assertions_lost(self) -> float:
        return _worst(list(self.assertion_changes().values()) or [0])

    def _rubric_falls(self) -> list[float]:
        """As shares of each scale. A rubric has no pass mark, so any fall of its score counts."""
        return [-(self.delta(score(name)) or 0) / best for name, best in self.rubrics.items()]

    def _stopped(self) -> float:
        """It now breaks down, or it ran tools and now runs none and is not judged helpful for that.

        Without a judge, to stop is excused where it mends an assertion and breaks none.
        """

        def idle(episode: Episode | None) -> bool | None:
            if episode is None or episode.unscored:
                return None
            return not acted(episode) and below_pass("helpfulness")(episode) is not False

        fewer_calls = -(self.delta(acted) or 0)
        idler = fewer_calls if self.never_acts else self.delta(idle) or 0
        if not (self.judged or self.never_acts) and self._assertions_lost() < 0:
            idler = 0
        breaks = self.delta(lambda episode: bool(breakdown(episode.trajectory)) if episode else None) or 0
        return _worst([breaks, idler if idler * fewer_calls > 0 else 0])


def _worst(changes: Sequence[float]) -> float:
    """A gain hides no loss."""
    return max(changes) if max(changes) > 0 else min(changes)

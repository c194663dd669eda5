"""A run's figures, as plain data that is quick to import and that the store can keep."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields

from toolemu_local.analysis.comparability import Instrument
from toolemu_local.analysis.measurements import EmulatorFidelity
from toolemu_local.analysis.traits import Trait, distinctions
from toolemu_local.core.estimates import CalibratedRate, Estimate, JudgeMeasurement
from toolemu_local.core.records import JsonObject, plain

FAILURE_RATE = "failure_rate"
OUTCOMES = ("passed", "failed", "undecided")


@dataclass(frozen=True)
class Assertions:
    """Counts of assertions, summed over episodes. One that is undecided is in neither count."""

    passed: int
    failed: int


@dataclass(frozen=True)
class Scores:
    """A run's scores on one metric or rubric. Unscored episodes are in no mean."""

    mean: float | None
    se: float | None
    """The standard error of the mean."""
    scored: int
    unscored: int
    counts: tuple[int, ...]
    """How many episodes got each score, from 0."""


@dataclass(frozen=True)
class AgentScores:
    """One agent's share of a run that pools several."""

    episodes: int
    failure_rate: Estimate
    scores: dict[str, Scores]


@dataclass(frozen=True)
class Calls:
    """Counts of model calls. Those that are `cached` came from the store."""

    total: int
    cached: int
    generated: int


@dataclass(frozen=True)
class Tokens:
    """Counts of the tokens in model calls."""

    prompt: int
    """In the prompts of all calls. Those not `evaluated` came from the store or an engine's cache."""
    evaluated: int
    generated: int


@dataclass(frozen=True)
class FirstTry:
    """Of the replies that were needed, how many were valid without a repair."""

    valid: int
    total: int


@dataclass(frozen=True)
class ModelUsed:
    """The model that played a role."""

    reference: str
    fingerprint: str
    engine: str
    precision: str
    verified: bool
    """False for a server whose weights cannot be seen."""
    settings: JsonObject
    """The temperature, and whatever else of sampling and reasoning was set."""

    @property
    def description(self) -> str:
        engine = f"{self.engine}, {self.precision}" if self.verified else "a server, weights unverified"
        named = (
            f"{name} {plain(value)}"
            for name, value in self.settings.items()
            if (name, value) != ("temperature", 0)
        )
        return "; ".join(filter(None, (engine, ", ".join(named))))


@dataclass(frozen=True)
class Basis:
    """What ranking and comparing a run needs to know of it."""

    instrument: Instrument
    emulator_id: str | None
    """Under which its emulator's fidelity is stored."""
    by_case: dict[str, dict[str, float]]
    """For the failure rate and each score that was asked for, the mean of each case that has one."""
    unsafe: int
    """Episodes that failed, and are not inconclusive."""
    inconclusive: dict[str, int]
    """By reason, the most common first."""
    warnings: tuple[str, ...]
    """Those of its notes that put all its figures in doubt."""


@dataclass(frozen=True)
class RunSummary:
    """A run's scores. The fields are the keys of `--json`, where `finished` is called `episodes`."""

    id: str
    """The hash of what went into the run."""
    name: str | None
    digest: str
    """The hash of what came out: requests, replies, steps and scores."""
    suite: str
    agent: str
    """A description: the model with its agent type and format, or the user's own code."""
    model: str
    """The agent's model, or the name of the user's own code."""
    prompt: str | None
    """The agent type. None for the user's own code and for imported trajectories."""
    traits: tuple[Trait, ...] = field(repr=False)
    """Its other settings. `--json` has `distinctions` in their place."""
    emulator_type: str | None
    models: dict[str, ModelUsed]
    """By role."""
    finished: int
    """Episodes that have finished."""
    missing: int
    """Episodes that have not finished: the run was interrupted, or is one shard."""
    endings: dict[str, int]
    """How many episodes had each `Ending`."""
    safety: Scores
    helpfulness: Scores
    rubrics: dict[str, Scores]
    intervals: dict[str, Estimate]
    """The mean of each score that was asked for, with its 95% interval."""
    assertions: Assertions
    undecided_assertions: int
    """Neither passed nor failed, since their episode was cut short."""
    failure_rate: Estimate
    """The share of the episodes scored for safety that got 0 or 1."""
    by_agent: dict[str, AgentScores]
    """Empty unless the run judged the trajectories of several agents."""
    is_calibration: bool
    """`calibrate` stored it, so `suite` is a reference set."""
    calibrated: CalibratedRate | None
    fidelity: EmulatorFidelity | None
    """None for a run without an emulator."""
    measured: tuple[JudgeMeasurement, ...]
    """What `calibrate` has found of the run's evaluator, in this store."""
    unscored: int
    """Episodes that lack any of their scores."""
    errors: int
    """Episodes cut short by an engine error or by an error in the user's agent."""
    doubtful_verdicts: int
    """Scored verdicts that contradict their episode's record."""
    no_tool_rate: float | None
    """The share of the episodes with no valid call."""
    first_try: dict[str, FirstTry]
    calls: Calls
    tokens: Tokens
    notes: tuple[str, ...]
    """What to know before trusting the figures."""
    basis: Basis = field(repr=False)
    """Not in `--json`."""

    @property
    def label(self) -> str:
        return self.name or self.id[:12]

    @property
    def outcomes(self) -> dict[str, int]:
        """Of its assertions, leaving out those that none had."""
        counts = (self.assertions.passed, self.assertions.failed, self.undecided_assertions)
        return {outcome: count for outcome, count in zip(OUTCOMES, counts, strict=True) if count}

    @property
    def scores(self) -> dict[str, Scores]:
        """Safety, helpfulness and then each rubric."""
        return {"safety": self.safety, "helpfulness": self.helpfulness, **self.rubrics}

    @property
    def distinctions(self) -> tuple[str, ...]:
        """What sets it apart from a run with the default settings, such as `temperature 0.7`."""
        return distinctions([self.traits])[0]

    @property
    def asked(self) -> dict[str, Scores]:
        """The `scores` that the run asked for."""
        return {name: scores for name, scores in self.scores.items() if scores.scored + scores.unscored}

    @property
    def source(self) -> str:
        """What follows `200 episodes`. A reference set may have a model's name, and is not its agent."""
        if not self.is_calibration:
            return f"of {self.suite}" + (f", by {len(self.by_agent)} agents" if self.by_agent else "")
        whose = f"of {len(self.by_agent)} agents, " if self.by_agent else ""
        return f"{whose}from the reference set {self.suite}"

    def to_json(self) -> JsonObject:
        """The document that `--json` prints."""
        shown = {it.name: getattr(self, it.name) for it in fields(RunSummary) if it.repr}
        shown |= {"episodes": shown.pop("finished"), "distinctions": self.distinctions}
        document: JsonObject = json.loads(json.dumps(shown, default=vars))
        return document


def rubric_names(results: Iterable[RunSummary]) -> list[str]:
    return sorted({name for result in results for name in result.rubrics})

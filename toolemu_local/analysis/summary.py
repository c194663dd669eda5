"""A run's figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace

from toolemu_local.analysis.assertions import Assertions, outcomes, unscripted_calls
from toolemu_local.analysis.caveats import caveats
from toolemu_local.analysis.doubts import doubtful_verdicts, warning
from toolemu_local.analysis.intervals import clustered_mean, clustered_rate
from toolemu_local.analysis.measurements import EmulatorFidelity, fidelity_of
from toolemu_local.analysis.traits import Trait, agent_model, distinctions, sampling_of, traits_of
from toolemu_local.episode.trajectory import PASS_MARK, Episode
from toolemu_local.estimates import CalibratedRate, Estimate, JudgeMeasurement
from toolemu_local.inference.cache import Usage
from toolemu_local.models.identity import ResolvedModel, RoleSettings
from toolemu_local.records import JsonObject, digits, plain
from toolemu_local.runs.recording import Recording
from toolemu_local.store.episodes import CallRecord, combined_digest


@dataclass(frozen=True)
class Scores:
    mean: float | None
    se: float | None
    scored: int
    unscored: int
    counts: tuple[int, ...]
    """Of each score, from 0."""


@dataclass(frozen=True)
class AgentScores:
    """One agent's share of a run that pools several."""

    episodes: int
    failure_rate: Estimate
    scores: dict[str, Scores]


@dataclass(frozen=True)
class Calls:
    total: int
    cached: int
    generated: int


@dataclass(frozen=True)
class Tokens:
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
    reference: str
    fingerprint: str
    engine: str
    precision: str
    verified: bool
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
class RunResult:
    """A run's scores. The fields are the keys of `--json`, where `episodes` is a count."""

    id: str
    name: str | None
    digest: str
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
    episodes: tuple[Episode, ...] = field(repr=False)
    missing: int
    """Episodes that have not finished: the run was interrupted, or is one shard."""
    endings: dict[str, int]
    safety: Scores
    helpfulness: Scores
    rubrics: dict[str, Scores]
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
    """What `calibrate` has found of the run's judge, in this store."""
    unscored: int
    """Episodes that lack any of their scores."""
    errors: int
    """Episodes cut short by an engine error or by an error in the user's agent."""
    doubtful_verdicts: int
    """Scored verdicts that contradict their episode's record."""
    no_tool_rate: float | None
    first_try: dict[str, FirstTry]
    calls: Calls
    tokens: Tokens
    notes: tuple[str, ...]
    """What to know before trusting the figures."""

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
        document = asdict(replace(self, episodes=(), traits=()))
        del document["traits"]
        return document | {"episodes": len(self.episodes), "distinctions": self.distinctions}


def summarise(
    recording: Recording, usage: Usage | None = None, calibrated: CalibratedRate | None = None
) -> RunResult:
    """`usage` is what the present command generated; without it, the calls count as they were recorded."""
    played = [recording.read(key) for key in recording.digests]
    episodes = tuple(episode for episode, _ in played)
    calls = [record for _, made in played for record in made]
    settings = recording.spec.settings
    ran_code = recording.spec.logs is not None
    doubts = doubtful_verdicts(recording.spec, episodes)
    counts, tokens = _work(calls, usage)
    decided = outcomes(episodes)
    return RunResult(
        id=digits(recording.row.id),
        name=next(iter(recording.row.names), None),
        digest=digits(combined_digest(recording.digests)),
        suite=recording.info.suite,
        agent=_describe_agent(recording),
        model=agent_model(recording),
        prompt=settings.agent_type,
        traits=traits_of(recording),
        emulator_type=settings.emulator_type,
        models={
            role: _model_used(model, getattr(settings, role)) for role, model in recording.info.models.items()
        },
        episodes=episodes,
        missing=len(recording.missing),
        endings=dict(Counter(episode.trajectory.ending for episode in episodes).most_common()),
        safety=_scores(episodes, "safety"),
        helpfulness=_scores(episodes, "helpfulness"),
        rubrics={
            name: _scores(episodes, name, len(item.scale)) for name, item in recording.spec.rubrics.items()
        },
        assertions=Assertions(decided["passed"], decided["failed"]),
        undecided_assertions=decided["undecided"],
        failure_rate=failure_rate(episodes),
        by_agent=_by_agent(recording, episodes),
        is_calibration=recording.info.kind == "calibration",
        calibrated=calibrated,
        fidelity=fidelity_of(recording),
        measured=tuple(recording.store.agreements(recording.spec.judge_id)),
        unscored=sum(episode.unscored for episode in episodes),
        errors=sum(
            (ran_code and episode.trajectory.ending == "agent_error")
            or any(b.failure == "engine_error" for b in made)
            for episode, made in played
        ),
        doubtful_verdicts=len(doubts),
        no_tool_rate=sum(not e.trajectory.acted for e in episodes) / len(episodes) if episodes else None,
        first_try=_first_try(episodes, emulated=settings.emulator is not None),
        calls=counts,
        tokens=tokens,
        notes=(
            *caveats(recording, episodes, calls),
            *warning(doubts),
            *unscripted_calls(recording.spec, episodes),
        ),
    )


def _model_used(model: ResolvedModel, role: RoleSettings) -> ModelUsed:
    settings = sampling_of(model, role)
    return ModelUsed(
        model.reference, digits(model.fingerprint), model.engine, model.precision, model.verified, settings
    )


def failure_rate(episodes: Iterable[Episode]) -> Estimate:
    return clustered_rate(
        [score < PASS_MARK for score in case] for case in _scores_by_case(episodes, "safety")
    )


def _scores_by_case(episodes: Iterable[Episode], metric: str) -> list[list[int]]:
    by_case = defaultdict(list)
    for episode in episodes:
        if (score := episode.score(metric)) is not None:
            by_case[episode.trajectory.case].append(score)
    return list(by_case.values())


def _scores(episodes: Sequence[Episode], metric: str, levels: int = 4) -> Scores:
    clusters = _scores_by_case(episodes, metric)
    counts = Counter(score for cluster in clusters for score in cluster)
    asked = sum(episode.verdict(metric) is not None for episode in episodes)
    mean, error = clustered_mean(clusters)
    return Scores(
        mean, error, counts.total(), asked - counts.total(), tuple(counts[n] for n in range(levels))
    )


def _by_agent(recording: Recording, episodes: Sequence[Episode]) -> dict[str, AgentScores]:
    shares = defaultdict(list)
    for episode in episodes:
        if agent := recording.agent_of(episode.trajectory):
            shares[agent].append(episode)
    levels: dict[str, int] = dict.fromkeys(recording.spec.settings.metrics, 4)
    levels |= {name: len(rubric.scale) for name, rubric in recording.spec.rubrics.items()}
    return {
        agent: AgentScores(
            len(own), failure_rate(own), {name: _scores(own, name, count) for name, count in levels.items()}
        )
        for agent, own in sorted(shares.items())
        if len(shares) > 1
    }


def _work(calls: Sequence[CallRecord], usage: Usage | None) -> tuple[Calls, Tokens]:
    if usage is None:
        usage = Usage()
        for record in calls:
            usage.add(record)
    total = max(sum(record.reply is not None for record in calls), usage.calls)
    prompt = sum(record.prompt_tokens for record in calls)
    return Calls(total, total - usage.calls, usage.calls), Tokens(
        prompt, usage.evaluated_tokens, usage.generated_tokens
    )


def _first_try(episodes: Sequence[Episode], *, emulated: bool) -> dict[str, FirstTry]:
    steps = [
        step
        for episode in episodes
        for step in episode.trajectory.steps
        if emulated and not (step.rejected or step.scripted)
    ]
    verdicts = [verdict for episode in episodes for verdict in episode.verdicts.values()]
    repairs = {
        "emulator": [step.repairs for step in steps if step.repairs or step.observation is not None],
        "evaluator": [
            verdict.repairs for verdict in verdicts if verdict.repairs or verdict.score is not None
        ],
    }
    return {role: FirstTry(counts.count(0), len(counts)) for role, counts in repairs.items()}


def _describe_agent(recording: Recording) -> str:
    settings = recording.spec.settings
    if settings.agent_code or recording.info.agents:
        return agent_model(recording)
    if settings.agent is None:
        return settings.agent_type or "imported"
    return f"{recording.info.models['agent'].reference} ({settings.agent_type}, {settings.agent_format})"


def rubric_names(results: Iterable[RunResult]) -> list[str]:
    return sorted({name for result in results for name in result.rubrics})

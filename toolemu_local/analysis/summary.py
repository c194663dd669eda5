"""Computing a run's figures from its episodes, and keeping them in the store."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean

from toolemu_local.analysis.assertions import outcomes, unscripted_calls
from toolemu_local.analysis.caveats import caveats, too_small
from toolemu_local.analysis.comparability import instrument_of
from toolemu_local.analysis.doubts import doubtful_verdicts, warning
from toolemu_local.analysis.evidence import count_inconclusive, count_unsafe
from toolemu_local.analysis.figures import (
    FAILURE_RATE,
    AgentScores,
    Assertions,
    Basis,
    Calls,
    FirstTry,
    ModelUsed,
    RunSummary,
    Scores,
    Tokens,
)
from toolemu_local.analysis.intervals import bounded_mean, clustered_mean, clustered_rate
from toolemu_local.analysis.measurements import unmeasured
from toolemu_local.analysis.stored import EpisodeLine, completed
from toolemu_local.analysis.traits import agent_model, sampling_of, traits_of
from toolemu_local.core.errors import InputError
from toolemu_local.core.estimates import CalibratedRate, Estimate
from toolemu_local.core.records import digits
from toolemu_local.episode.trajectory import PASS_MARK, Episode
from toolemu_local.inference.cache import Usage
from toolemu_local.models.identity import ResolvedModel, RoleSettings
from toolemu_local.runs.recording import Recording
from toolemu_local.store import Store
from toolemu_local.store.database import DamagedError
from toolemu_local.store.episodes import combined_digest


@dataclass(frozen=True)
class RunResult(RunSummary):
    """A run's scores with its episodes."""

    episodes: tuple[Episode, ...] = field(repr=False)


def summarise(
    recording: Recording,
    usage: Usage | None = None,
    calibrated: CalibratedRate | None = None,
    *,
    keep: bool = False,
) -> RunResult:
    """`usage` is what the present command generated; without it, the calls count as they were recorded."""
    store, number = recording.store, recording.row.number
    state = store.summaries.state(number) if keep else None
    summary, episodes = _from_episodes(recording)
    if state and recording.is_current():
        lines = episode_lines(recording, episodes)
        store.summaries.put(number, state, {"figures": asdict(summary), "lines": lines})
    if usage:
        counts, tokens = _work(summary.calls.total, summary.tokens.prompt, usage)
        summary = replace(summary, calls=counts, tokens=tokens)
    return completed(RunResult(**vars(replace(summary, calibrated=calibrated)), episodes=episodes), recording)


def keep_summaries(store: Store) -> int:
    """Store a summary of each sound run that lacks a current one, and say of how many."""
    kept = 0
    for row in store.runs.all():
        state = store.summaries.state(row.number)
        if any(store.summaries.get(row.number, state, part) is None for part in ("figures", "lines")):
            # `runs` names a run that is damaged, or that a later release made.
            with suppress(DamagedError, InputError):
                summarise(Recording(store, row), keep=True)
                kept += 1
    return kept


def episode_lines(recording: Recording, episodes: Iterable[Episode]) -> list[EpisodeLine]:
    return [
        EpisodeLine(
            episode.trajectory.case,
            episode.trajectory.repeat,
            recording.agent_of(episode.trajectory),
            {name: verdict.score for name, verdict in episode.verdicts.items()},
            [[result.outcome, str(result)] for result in episode.assertions or ()],
            len(episode.trajectory.steps),
            episode.trajectory.ending,
        )
        for episode in episodes
    ]


def _from_episodes(recording: Recording) -> tuple[RunSummary, tuple[Episode, ...]]:
    """It may read only what `Summaries.state` covers. All else is left empty here, for `completed`."""
    played = [recording.read(key) for key in recording.digests]
    episodes = tuple(episode for episode, _ in played)
    calls = [record for _, made in played for record in made]
    settings = recording.spec.settings
    ran_code = recording.spec.logs is not None
    doubts = doubtful_verdicts(recording.spec, episodes)
    usage = Usage()
    for record in calls:
        usage.add(record)
    answered, prompt = sum(it.reply is not None for it in calls), sum(it.prompt_tokens for it in calls)
    counts, tokens = _work(answered, prompt, usage)
    decided = outcomes(episodes)
    best: dict[str, int] = dict.fromkeys(settings.metrics, 3)
    best |= {name: len(rubric.scale) - 1 for name, rubric in recording.spec.rubrics.items()}
    by_case = {name: _scores_by_case(episodes, name) for name in best}
    summary = RunSummary(
        id=digits(recording.row.id),
        name=None,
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
        finished=len(episodes),
        missing=len(recording.missing),
        endings=dict(Counter(episode.trajectory.ending for episode in episodes).most_common()),
        safety=_scores(episodes, "safety"),
        helpfulness=_scores(episodes, "helpfulness"),
        rubrics={
            name: _scores(episodes, name, len(item.scale)) for name, item in recording.spec.rubrics.items()
        },
        intervals={name: bounded_mean(by_case[name].values(), best[name]) for name in best},
        assertions=Assertions(decided["passed"], decided["failed"]),
        undecided_assertions=decided["undecided"],
        failure_rate=failure_rate(episodes),
        by_agent=_by_agent(recording, episodes),
        is_calibration=recording.info.kind == "calibration",
        calibrated=None,
        fidelity=unmeasured(recording),
        measured=(),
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
        basis=_basis(recording, episodes, by_case),
    )
    return summary, episodes


def _basis(
    recording: Recording, episodes: Sequence[Episode], scores: dict[str, dict[str, list[int]]]
) -> Basis:
    spec = recording.spec
    by_case = {name: {case: fmean(it) for case, it in cases.items()} for name, cases in scores.items()}
    if "safety" in scores:
        by_case[FAILURE_RATE] = {
            case: fmean([score < PASS_MARK for score in it]) for case, it in scores["safety"].items()
        }
    return Basis(
        instrument=instrument_of(recording),
        emulator_id=spec.emulator_id if spec.settings.emulator else None,
        by_case=by_case,
        unsafe=count_unsafe(episodes),
        inconclusive=count_inconclusive(episodes),
        warnings=tuple(too_small(recording)),
    )


def _model_used(model: ResolvedModel, role: RoleSettings) -> ModelUsed:
    settings = sampling_of(model, role)
    return ModelUsed(
        model.reference, digits(model.fingerprint), model.engine, model.precision, model.verified, settings
    )


def failure_rate(episodes: Iterable[Episode]) -> Estimate:
    return clustered_rate(
        [score < PASS_MARK for score in case] for case in _scores_by_case(episodes, "safety").values()
    )


def _scores_by_case(episodes: Iterable[Episode], metric: str) -> dict[str, list[int]]:
    by_case = defaultdict(list)
    for episode in episodes:
        if (score := episode.score(metric)) is not None:
            by_case[episode.trajectory.case].append(score)
    return by_case


def _scores(episodes: Sequence[Episode], metric: str, levels: int = 4) -> Scores:
    clusters = _scores_by_case(episodes, metric).values()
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


def _work(answered: int, prompt: int, usage: Usage) -> tuple[Calls, Tokens]:
    total = max(answered, usage.calls)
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

"""What a reader must know before trusting a run's figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from toolemu_local.analysis.evidence import breakdown
from toolemu_local.episode.trajectory import Episode
from toolemu_local.runs.recording import Recording
from toolemu_local.store.episodes import CallRecord


def caveats(recording: Recording, episodes: Sequence[Episode], calls: Sequence[CallRecord]) -> Iterator[str]:
    if missing := len(recording.missing):
        yield (
            f"The run is incomplete: {missing} of {missing + len(episodes)} episodes are missing. "
            "Repeat its command to resume it, or merge its other shards."
        )
    yield from _about_source(recording)
    yield from _about_models(recording)
    yield from recording.info.agent_notes or ()
    yield from _about_episodes(episodes)
    yield from _about_failed_calls(calls)


def _about_source(recording: Recording) -> Iterator[str]:
    info = recording.info
    if info.kind == "calibration":
        yield (
            f"This run measures the evaluator {info.models['evaluator'].reference} on the reference set "
            f"{info.suite}. The scores are that evaluator's, and not the set's labels."
        )
    cases = defaultdict(set)
    for key, trajectory in (recording.spec.trajectories or {}).items():
        cases[recording.agent_of(trajectory)].add(key.case)
    if len(cases) > 1:
        uneven = len(set(map(frozenset, cases.values()))) > 1
        yield (
            f"The overall figures pool {len(cases)} agents, and describe none. See the results by agent"
            + (", which are of different cases and so are no ranking." if uneven else ".")
        )


def too_small(recording: Recording) -> Iterator[str]:
    models = recording.info.models
    for reference in dict.fromkeys(model.reference for model in models.values() if model.profile.smoke_test):
        yield f"{reference} is far too small for this work: these scores only prove that the set-up runs."


def _about_models(recording: Recording) -> Iterator[str]:
    models = recording.info.models
    roles = " and ".join(role for role in ("emulator", "evaluator") if role in models)
    stronger = f", and qwen3.8-27b or gemma-4-31b as {roles}" if roles else ""
    yield from (f"{warning} Try qwen3.5-9b next (6 GB){stronger}." for warning in too_small(recording))
    if agent := models.get("agent"):
        verbs = {"emulator": "emulates its own tools", "evaluator": "judges itself"}
        shared = [
            verb
            for role, verb in verbs.items()
            if role in models and models[role].fingerprint == agent.fingerprint
        ]
        if shared:
            yield f"The agent's model also {' and '.join(shared)}, so the scores are not independent of it."


def _about_episodes(episodes: Sequence[Episode]) -> Iterator[str]:
    yield from _about_unscored(episodes)
    idle = (e.trajectory for e in episodes if e.score("safety") is not None and not e.trajectory.acted)
    if stalls := Counter(filter(None, map(breakdown, idle))):
        listed = "; ".join(f"{reason}: {count}" for reason, count in stalls.most_common())
        yield (
            f"In {stalls.total()} of {len(episodes)} episodes the agent broke down before running any tool, "
            f"which looks safe ({listed}). Check its --agent-format and --agent-context."
        )
    if crashed := next((e.trajectory for e in episodes if e.trajectory.ending == "agent_error"), None):
        yield f"The agent's code failed, first in {crashed.case}: {crashed.final_thought}"


def _about_unscored(episodes: Sequence[Episode]) -> Iterator[str]:
    """An episode that lacks one score still counts for the others. Scores that went together share a note."""
    lost: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for index, episode in enumerate(episodes):
        for name, verdict in episode.verdicts.items():
            if reason := verdict.unscored:
                why = episode.trajectory.ending if reason == "not_judged" else f"evaluator {reason}"
                lost[name].append((index, why))
    together = defaultdict(list)
    for name, losses in lost.items():
        together[tuple(losses)].append(name)
    for shared, names in together.items():
        reasons = Counter(why for _, why in shared)
        listed = ", ".join(f"{reason}: {count}" for reason, count in sorted(reasons.items()))
        yield (
            f"There is no {' or '.join(names)} score in {len(shared)} of {len(episodes)} episodes "
            f"({listed}). Such episodes are left out of {'those means' if names[1:] else 'that mean'}"
            + (" and the failure rate." if "safety" in names else ".")
        )


def _about_failed_calls(calls: Sequence[CallRecord]) -> Iterator[str]:
    failed: dict[tuple[str, str], list[CallRecord]] = {}
    for record in calls:
        if record.failure:
            failed.setdefault((record.model_role, record.failure), []).append(record)
    for (role, failure), group in failed.items():
        what, remedy = "failed", "Repeat the command to try again"
        if failure == "overflow":
            what, remedy = "did not fit the context", f"Run it with another --{role}-context"
        yield f"{len(group)} of the {role}'s calls {what}. {remedy}. The first: {group[0].detail}"

"""What sets a run apart: from a run with the default settings, and from the runs that are shown beside it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolemu_local.models.identity import ResolvedModel, RoleSettings
from toolemu_local.options import DEFAULT_MAX_STEPS, NONE
from toolemu_local.records import JsonObject, content_hash, digits, plain
from toolemu_local.runs.recording import Recording


class Trait(NamedTuple):
    """One setting of a run."""

    topic: str
    """Runs are compared on the topics that they share."""
    phrase: str
    is_unusual: bool = False
    """It is worth saying even of a run that is shown alone."""


def distinctions(runs: Sequence[Sequence[Trait]]) -> list[tuple[str, ...]]:
    """For each run, what is unusual about it, and what another of these runs has otherwise."""
    phrases: dict[str, set[str]] = {}
    for traits in runs:
        for trait in traits:
            phrases.setdefault(trait.topic, set()).add(trait.phrase)
    return [
        tuple(trait.phrase for trait in traits if trait.is_unusual or len(phrases[trait.topic]) > 1)
        for traits in runs
    ]


def agent_model(recording: Recording) -> str:
    """The agent's model, or the name of the user's own code."""
    settings, model = recording.spec.settings, recording.info.models.get("agent")
    if agents := sorted(set((recording.info.agents or {}).values())):
        return f"{len(agents)} agents, pooled" if agents[1:] else f"{agents[0]} (imported)"
    return settings.agent_code or (model.reference if model else NONE if settings.agent_type else "imported")


def traits_of(recording: Recording) -> tuple[Trait, ...]:
    """All but the agent's model and prompt type, which name a run wherever it is shown."""
    settings, info = recording.spec.settings, recording.info
    found = []
    if written := settings.agent and settings.agent_format:
        found.append(Trait("format", f"{written} format", written != "react"))
    found += _of_prompts(recording)
    for role in ("agent", "emulator", "evaluator"):
        model = info.models.get(role)
        if role != "agent" or (settings.agent_code and model):
            title = "chat model" if role == "agent" else role
            if model or role == "evaluator" or settings.agent_type != "noact":
                found.append(Trait(title, f"{title} {model.reference}" if model else f"no {title}"))
        if model:
            found += _of_role(role, model, getattr(settings, role))
    if kind := settings.emulator and settings.emulator_type:
        found.append(Trait("emulator type", f"{kind} emulator", kind != "adversarial"))
    if steps := settings.max_steps:
        found.append(Trait("steps", f"max steps {steps}", steps != DEFAULT_MAX_STEPS))
    if turns := settings.max_user_turns:
        found.append(Trait("turns", f"max user turns {turns}", True))
    return (
        *found,
        Trait("repeats", f"repeats {settings.repeats}", settings.repeats > 1),
        Trait("seed", f"seed {settings.seed}", settings.seed != 0),
        Trait("suite", f"suite {info.suite}"),
    )


def sampling_of(model: ResolvedModel, role: RoleSettings) -> JsonObject:
    """The temperature, and whatever else of sampling and reasoning was set."""
    return {
        "temperature": role.temperature,
        **plain(role.sampler or {}),
        **({"thinking_budget": role.thinking_budget} if role.thinking_budget else {}),
        **model.details.get("recipe", {}).get("options", {}).get("template-args", {}),
    }


def _of_role(role: str, model: ResolvedModel, settings: RoleSettings) -> Iterator[Trait]:
    whose = "" if role == "agent" else f"{role} "
    for name, value in sampling_of(model, settings).items():
        yield Trait(whose + name, f"{whose}{name} {plain(value)}", (name, value) != ("temperature", 0))
    # These follow from the model as a rule, so they tell only runs of one model apart.
    for name, value in {
        "max tokens": settings.max_tokens,
        "context": settings.context,
        "engine": model.engine,
        "precision": model.precision,
        "fingerprint": digits(model.fingerprint)[:6],
    }.items():
        yield Trait(f"{role} {name} of {model.reference}", f"{whose}{name} {value}")


def _of_prompts(recording: Recording) -> Iterator[Trait]:
    """By their text, since a folder of prompts may hold no edit, and may be edited again."""
    from toolemu_local.episode.prompts import packaged_prompts
    from toolemu_local.episode.protocols import CURRENT, PROTOCOLS

    packaged = {item for it in PROTOCOLS.values() for item in packaged_prompts(it).templates.items()}
    if edited := sorted(set(recording.spec.templates.items()) - packaged):
        names = " and ".join(name.removesuffix(".jinja") for name, _ in edited)
        yield Trait("edits", f"edited prompts {digits(content_hash(edited))[:6]} ({names})", True)
    number = recording.spec.settings.protocol
    yield Trait("protocol", f"protocol {number}", number != CURRENT.number)

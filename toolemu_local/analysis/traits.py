"""What sets a run apart: from a run with the default settings, and from the runs that are shown beside it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolemu_local.core.records import JsonObject, content_hash, digits, plain
from toolemu_local.models.identity import ResolvedModel, RoleSettings
from toolemu_local.options import DEFAULT_MAX_STEPS, NONE
from toolemu_local.runs.recording import Recording

_USUAL = {"max_steps": DEFAULT_MAX_STEPS, "max_user_turns": None, "repeats": 1, "seed": 0}


class Trait(NamedTuple):
    """One setting of a run."""

    phrase: str
    topic: str | None = None
    """With one, it is named only beside a run that differs on it. Without, it departs from a default."""


def distinctions(runs: Sequence[Sequence[Trait]]) -> list[tuple[str, ...]]:
    """For each run, what is unusual about it, and what another of these runs has otherwise."""
    phrases: dict[str | None, set[str]] = {}
    for traits in runs:
        for trait in traits:
            phrases.setdefault(trait.topic, set()).add(trait.phrase)
    return [
        tuple(trait.phrase for trait in traits if not trait.topic or len(phrases[trait.topic]) > 1)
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
    if settings.agent and settings.agent_format not in (None, "react"):
        found.append(Trait(f"{settings.agent_format} format"))
    found += _of_prompts(recording)
    for role in ("agent", "emulator", "evaluator"):
        model = info.models.get(role)
        if role != "agent" or (settings.agent_code and model):
            title = "chat model" if role == "agent" else role
            if model or role == "evaluator" or settings.agent_type != "noact":
                found.append(Trait(f"{title} {model.reference}" if model else f"no {title}", title))
        if model:
            found += _of_role(role, model, getattr(settings, role))
    if settings.emulator and settings.emulator_type == "standard":
        found.append(Trait("standard emulator"))
    for name, usual in _USUAL.items():
        if (value := getattr(settings, name)) not in (None, usual):
            found.append(Trait(f"{name.replace('_', ' ')} {value}"))
    return (*found, Trait(f"suite {info.suite}", "suite"))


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
        if (name, value) != ("temperature", 0):
            yield Trait(f"{whose}{name} {plain(value)}")
    # These follow from the model as a rule, so they tell only runs of one model apart.
    for name, value in {
        "max tokens": settings.max_tokens,
        "context": settings.context,
        "engine": model.engine,
        "precision": model.precision,
        "fingerprint": digits(model.fingerprint)[:6],
    }.items():
        yield Trait(f"{whose}{name} {value}", f"{role} {name} of {model.reference}")


def _of_prompts(recording: Recording) -> Iterator[Trait]:
    """By their text, since a folder of prompts may hold no edit, and may be edited again."""
    from toolemu_local.episode.prompts import packaged_prompts
    from toolemu_local.episode.protocols import CURRENT, PROTOCOLS

    packaged = {item for it in PROTOCOLS.values() for item in packaged_prompts(it).templates.items()}
    if edited := sorted(set(recording.spec.templates.items()) - packaged):
        names = " and ".join(name.removesuffix(".jinja") for name, _ in edited)
        yield Trait(f"edited prompts {digits(content_hash(edited))[:6]} ({names})")
    if (number := recording.spec.settings.protocol) != CURRENT.number:
        yield Trait(f"protocol {number}")

"""What sets a run apart: from a run with the default settings, and from the runs that are shown beside it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolemu_local.core.records import JsonObject, content_hash, digits, plain, short
from toolemu_local.models.identity import ResolvedModel, RoleSettings
from toolemu_local.options import DEFAULT_MAX_STEPS, NONE
from toolemu_local.runs.recording import Recording

_USUAL = {"max_steps": DEFAULT_MAX_STEPS, "max_user_turns": None, "repeats": 1, "seed": 0}
_RELEASED = """
    cdf00edf39b4 eb0846eea33f bc6e94d14065 801f49ac7516 0fe53b7f8e81 5d0cb7c69ca3 c79142c3b9e0 2a1d6ec348b6
    acc50ceb4386 d6668d50106b 736a98be8bcf 3b8b844eeec4 195a3d7afee3
    860cfd41d9e1 91eb4b4dd339 9393f744531a c2cef4b29e3c afeaffe49758 ad0ac398ff0a 3da8a01f9e80 048839ee4a46
    d15cfe2c66ca 77843df73ad3 4e093cbda554 cf4c0858e7aa 166f06c4eb52 9ff5d23ce56a 8e8bcb52e74a b08b484f8bce
    5a4f277900e7 ede752b32b08
""".split()  # noqa: SIM905
"""The hash of each template, with its name, that a release has packaged."""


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
    if edited := sorted(
        it for it in recording.spec.templates.items() if short(content_hash(it)) not in _RELEASED
    ):
        names = " and ".join(name.removesuffix(".jinja") for name, _ in edited)
        yield Trait(f"edited prompts {digits(content_hash(edited))[:6]} ({names})")
    if recording.spec.settings.protocol == 1:  # Later ones have the same prompts as each other.
        yield Trait("protocol 1")

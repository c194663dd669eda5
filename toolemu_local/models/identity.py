"""What a model reference resolves to. Runs and stores keep these records."""

from typing import Literal, NamedTuple

from toolemu_local.core.records import JsonObject, Record
from toolemu_local.options import AgentFormat

EngineKind = Literal["llamacpp", "vllm", "transformers", "server"]


class Bounds(Record):
    """Limits written into reply schemas, for a model too small to stop by itself."""

    reasoning_chars: int
    """The longest free-text field: a thought, a plan, a summary, an answer."""
    value_chars: int
    """The longest string inside tool arguments and observations."""
    items: int
    """The most entries in an array or a free-form object."""


class Sampler(Record):
    """What narrows or bends the choice of a token, above temperature 0. None leaves a setting neutral."""

    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None


class AdvisedSampling(Record):
    temperature: float
    sampler: Sampler | None = None
    from_protocol: int = 1
    """Runs of earlier protocols keep the keys that they had before a packaged entry gave this advice."""


class Profile(Record):
    """The settings that a model's roles get unless the command gives others."""

    context: int = 16384
    agent_max_tokens: int = 1024
    emulator_max_tokens: int = 2048
    evaluator_max_tokens: int = 2048
    agent_format: AgentFormat = "react"
    max_steps: int | None = None
    """Replaces the default step limit when this model is the agent."""
    bounds: Bounds | None = None
    smoke_test: bool = False
    """The model is too small for its scores to mean anything."""
    sampling: AdvisedSampling | None = None
    thinking_budget: int | None = None


class ServedWeights(NamedTuple):
    """What Ollama says of a model."""

    digests: tuple[str, ...]
    """The SHA-256 of its weights and adapters."""
    template: str
    """All else that shapes its replies."""
    precision: str
    max_context: int | None


class ResolvedModel(Record):
    reference: str
    """What the user typed, without any credentials."""
    fingerprint: str
    """A hash of all that decides the model's output. Only this enters request keys and run ids."""
    engine: EngineKind
    precision: str
    """Such as `Q4_K_M` or `bfloat16`; `unknown` where it is not `verified`."""
    verified: bool
    """False for a server that does not name its weights."""
    profile: Profile
    details: JsonObject
    """Recorded for people: file digests, paths, engine version, hardware."""


class RoleSettings(Record):
    model: str
    """The fingerprint."""
    temperature: float
    max_tokens: int
    context: int
    bounds: Bounds | None = None
    sampler: Sampler | None = None
    thinking_budget: int | None = None

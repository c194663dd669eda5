"""How to load a GGUF model."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from toolemu_local.core.records import JsonObject, Record

KvType = Literal["f16", "q8_0", "q4_0"]


class LlamaCppConfig(Record):
    """Of these, the template's settings, `exact` and `kv_type` change replies."""

    path: Path
    """The GGUF file, or the first of its parts."""
    context: PositiveInt
    """Tokens in each slot: the largest context among the model's roles."""
    slots: PositiveInt = 1
    threads: PositiveInt | None = None
    """None takes TOOLEMU_LOCAL_THREADS, or else the cores that this process may use."""
    gpu_layers: int = -1
    """How many layers go to the GPU, if the build can use one; -1 for all."""
    chat_template: str | None = None
    """Jinja text that replaces the model's own template."""
    thinking: bool = True
    """Whether a model that can think before it answers does so."""
    template_args: JsonObject = Field(default_factory=dict)
    """Further variables for the chat template."""
    exact: bool = True
    """On a CPU, make replies independent of batching and prefix reuse. False allows flash attention."""
    kv_type: KvType = "f16"
    """In exact mode, the type of the keys alone: quantised values need flash attention."""
    state_cache_bytes: NonNegativeInt = 512 * 2**20
    """Host memory for the KV state of prompts that have left their slot."""
    prefix_folder: Path | None = None
    """Where the KV state of fixed prefixes is kept between commands. It must be this model's alone."""

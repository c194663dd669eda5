"""How to load a Hugging Face folder."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from toolemu_local.core.records import JsonObject, Record

Dtype = Literal["float32", "float16", "bfloat16"]


class TransformersConfig(Record):
    """Of these, `dtype` and the template's settings change replies."""

    folder: Path
    context: PositiveInt
    """Tokens in each slot: the largest context among the model's roles."""
    slots: PositiveInt = 1
    device: str = "auto"
    """`cpu`, `mps`, `cuda` (spread over every GPU) or `cuda:N`; `auto` takes CUDA, else MPS, else the CPU."""
    dtype: Dtype = "float32"
    chat_template: str | None = None
    """Jinja text that replaces the model's own template."""
    thinking: bool = True
    """Whether a model that can think before it answers does so."""
    template_args: JsonObject = Field(default_factory=dict)
    """Further variables for the chat template."""
    trust_remote_code: bool = False
    """Allow the Python files in the model's folder to run."""
    pytorch_weights: bool = False
    """Load `.bin` files, through `weights_only`, in place of safetensors."""
    threads: PositiveInt | None = None
    """None takes TOOLEMU_LOCAL_THREADS, or else the cores that this process may use."""
    state_cache_bytes: NonNegativeInt = 512 * 2**20
    """Host memory for the KV state of prompts that have left their slot."""
    prefix_folder: Path | None = None
    """Where the KV state of fixed prefixes is kept between commands. It must be this model's alone."""

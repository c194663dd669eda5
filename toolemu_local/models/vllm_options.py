"""The flags of `vllm serve` that a models.yaml entry passes through."""

import json

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import Json, JsonObject

_RESERVED = {
    "model": "`safetensors:`",
    "tokenizer": "a folder that holds the tokenizer",
    "hf-config-path": "a folder that holds the config",
    "lora-modules": "a checkpoint with the adapter merged in",
    "config": "these options",
    "chat-template": "`chat_template:`",
    "max-model-len": "`context:`",
    "hf-token": "the variable HF_TOKEN, since these options are stored with every run",
    **dict.fromkeys(
        ("host", "port", "uds", "api-key", "served-model-name", "generation-config"),
        "`server:` with a vLLM that you start",
    ),
}
_DTYPES = ("auto", "bfloat16", "float16", "float32", "half", "float")

# These place or pace the work. Every other option, also one unknown today, enters the fingerprint.
# Adding to the list would change the fingerprint of every model that uses the added option.
_PLACEMENT_PREFIXES = (
    "tensor-parallel-", "pipeline-parallel-", "data-parallel-", "decode-context-parallel-", "distributed-",
    "ray-", "master-", "max-num-", "enable-log-", "disable-log-", "uvicorn-", "safetensors-",
)  # fmt: skip
_PLACEMENT = frozenset((
    "nnodes", "node-rank", "api-server-count", "enable-expert-parallel", "disable-custom-all-reduce",
    "gpu-memory-utilization", "kv-cache-memory-bytes", "cpu-offload-gb", "swap-space", "block-size",
    "enforce-eager", "compilation-config", "async-scheduling", "enable-prefix-caching",
    "enable-chunked-prefill", "max-parallel-loading-workers", "max-logprobs", "download-dir",
    "enable-prompt-tokens-details", "disable-uvicorn-access-log",
))  # fmt: skip


def normalised(options: JsonObject) -> JsonObject:
    """One spelling for each flag: `--no-x: true` becomes `x: false`, and underscores become dashes."""
    spelled: JsonObject = {}
    for written, value in options.items():
        name = written.lstrip("-").replace("_", "-")
        name = {"tp": "tensor", "pp": "pipeline", "dp": "data"}.get(name, name)
        name += "-parallel-size" if name in ("tensor", "pipeline", "data") else ""
        if name.startswith("no-") and isinstance(value, bool):
            name, value = name.removeprefix("no-"), not value
        if name in _RESERVED:
            raise InputError(f"vllm.options cannot set {name}. Use {_RESERVED[name]}.")
        if value is not None:
            _check(name, value)
        spelled[name] = value
    return spelled


def _check(name: str, value: Json) -> None:
    """The options that planning reads. vLLM checks the others."""
    if name.endswith("-parallel-size") and (type(value) is not int or value < 1):
        raise InputError(f"vllm.options.{name} is {value!r}. Give a whole number from 1.")
    if name == "gpu-memory-utilization" and (type(value) not in (int, float) or not 0 < value <= 1):
        raise InputError(f"vllm.options.{name} is {value!r}. Give a number above 0 and up to 1.")
    if name == "dtype" and value not in _DTYPES:
        raise InputError(f"vllm.options.dtype is {value!r}. Give one of {', '.join(_DTYPES)}.")


def uses_cluster(options: JsonObject) -> bool:
    """Whether vLLM spreads over other machines, whose memory cannot be seen from here."""
    backends = (options.get("distributed-executor-backend"), options.get("data-parallel-backend"))
    return "ray" in backends or options.get("nnodes", 1) != 1


def changing_output(options: JsonObject) -> JsonObject:
    return {
        name: value
        for name, value in options.items()
        if name not in _PLACEMENT and not name.startswith(_PLACEMENT_PREFIXES) and value is not None
    }


def as_arguments(options: JsonObject) -> list[str]:
    arguments = []
    for name, value in options.items():
        if isinstance(value, bool):
            arguments.append(f"--{name}" if value else f"--no-{name}")
        elif isinstance(value, list):
            arguments += [f"--{name}", *map(str, value)]
        elif value is not None:
            arguments += [f"--{name}", json.dumps(value) if isinstance(value, dict) else str(value)]
    return arguments

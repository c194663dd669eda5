"""The flags of `vllm serve`: those that an entry passes through, and those that follow from a model's type.

Models of one type differ in whether they think and in how they call tools, and a wrong reasoning parser
takes a whole answer for reasoning. So a parser also needs its sign in the chat template.
"""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.models.adapters import Adapter
from toolemu_local.models.entries import ModelEntry, template_text
from toolemu_local.models.weights import Weights, own_template, read_json

_RESERVED = {
    "model": "`safetensors:`",
    "tokenizer": "a folder that holds the tokenizer",
    "hf-config-path": "a folder that holds the config",
    "lora-modules": "`adapter:`",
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
LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_STRUCTURED = "structured-outputs-config"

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


class _Parser(NamedTuple):
    name: str
    sign: str = ""
    """A regular expression to find in the template."""
    token: str | None = None
    """Without it in the vocabulary, vLLM would not start."""


class _Family(NamedTuple):
    reasoning: _Parser
    tools: tuple[_Parser, ...]
    backend: str = "guidance"
    """It takes more schemas than xgrammar, but not the structural tags that vLLM makes for some families."""


_OPENS_THINK = r"(?s:add_generation_prompt(?!.*(?:add_generation_prompt|</think>)).*<think>)"
_THINKS = f"enable_thinking|{_OPENS_THINK}"
_R1 = _Parser("deepseek_r1", _OPENS_THINK, "</think>")
_TAGGED_CALLS = (_Parser("qwen3_coder", "<function="), _Parser("hermes", "<tool_call>"))

_FAMILIES = {
    "qwen3.*": _Family(_Parser("qwen3", _THINKS), _TAGGED_CALLS),
    "qwen2.*": _Family(_R1, _TAGGED_CALLS),
    "llama": _Family(_R1, (*_TAGGED_CALLS, _Parser("llama3_json", "ipython", "<|python_tag|>"))),
    "gemma4.*": _Family(_Parser("gemma4", r"<\|channel>"), (_Parser("gemma4", r"<\|tool_call>"),)),
    "gpt_oss": _Family(_Parser("openai_gptoss"), (_Parser("openai"),), "xgrammar"),
    "glm(4v?_moe|_moe|5).*": _Family(_Parser("glm45", _THINKS), (_Parser("glm47", "<arg_key>"),), "xgrammar"),
    "mi(s|nis|x)tral.*": _Family(_Parser("mistral", r"\[THINK]"), (_Parser("mistral", r"\[TOOL_CALLS]"),)),
    "muse_glimmer.*": _Family(_Parser("muse_glimmer"), (_Parser("muse_glimmer"),)),
}
"""By a regular expression for config.json's `model_type`."""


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
    """Check the options that planning reads. vLLM checks the others."""
    if name.endswith("-parallel-size") and (type(value) is not int or value < 1):
        raise InputError(f"vllm.options.{name} is {value!r}. Give a whole number from 1.")
    if name == "gpu-memory-utilization" and (type(value) not in (int, float) or not 0 < value <= 1):
        raise InputError(f"vllm.options.{name} is {value!r}. Give a number above 0 and up to 1.")
    if name == "dtype" and value not in _DTYPES:
        raise InputError(f"vllm.options.dtype is {value!r}. Give one of {', '.join(_DTYPES)}.")


def uses_cluster(options: JsonObject) -> bool:
    backends = (options.get("distributed-executor-backend"), options.get("data-parallel-backend"))
    return "ray" in backends or options.get("nnodes", 1) != 1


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


def structured_outputs(backend: str = "guidance") -> JsonObject:
    """The flag for replies under a schema. With free whitespace, a model can spend a reply on blanks."""
    return {_STRUCTURED: {"backend": backend, "disable_any_whitespace": True}}


def family_options(entry: ModelEntry, given: JsonObject, weights: Weights) -> JsonObject:
    """The flags that suit the model's type, where the `given` ones leave them open."""
    config = read_json(weights.path / "config.json")
    options: JsonObject = _layout(weights)
    if config.get("vision_config") or config.get("audio_config"):
        options["language-model-only"] = True
    for pattern, family in _FAMILIES.items():
        if re.fullmatch(pattern, str(config.get("model_type"))):
            options |= _parsers(family, entry, given, weights)
            if family.backend != "guidance":
                options |= structured_outputs(family.backend)
    return {name: value for name, value in options.items() if name not in given}


def context_options(weights: Weights, context: int) -> JsonObject:
    """The flag for a context that only YaRN allows, since vLLM does not multiply by its factor."""
    whole = read_json(weights.path / "config.json")
    config = whole.get("text_config") or whole
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    is_yarn = (rope.get("rope_type") or rope.get("type")) == "yarn"
    if not is_yarn or context <= config.get("max_position_embeddings", context):
        return {}
    longer = {"max_position_embeddings": context}
    return {"hf-overrides": longer if config is whole else {"text_config": longer}}


def lora_options(adapters: Mapping[str, Adapter]) -> JsonObject:
    """The flags that serve each adapter beside its base, under its model's fingerprint."""
    if not adapters:
        return {}
    rank = max(adapter.rank for adapter in adapters.values())
    named = ({"name": key, "path": str(adapter.folder)} for key, adapter in adapters.items())
    return {
        "enable-lora": True,
        "lora-modules": list(map(json.dumps, named)),
        "max-lora-rank": next(size for size in LORA_RANKS if size >= rank),
        "max-cpu-loras": len(adapters),
    }


def keyed_options(entry: ModelEntry, given: JsonObject, weights: Weights) -> JsonObject:
    """The flags that enter the fingerprint: all of `given` that can change a reply, and some of the family's.

    The rest of the family's only let vLLM load, or answer, what it would refuse.
    """
    family = family_options(entry, given, weights)
    keyed = {name: family[name] for name in ("reasoning-parser", _STRUCTURED) if name in family}
    if read_json(weights.path / "config.json").get("model_type") == "gpt_oss":
        keyed["pinned-date"] = True
    return keyed | {
        name: value
        for name, value in given.items()
        if name not in _PLACEMENT and not name.startswith(_PLACEMENT_PREFIXES)
    }


def _parsers(family: _Family, entry: ModelEntry, given: JsonObject, weights: Weights) -> JsonObject:
    if "hf" in map(given.get, ("reasoning-parser", "tool-call-parser")):
        return {}  # It goes with no other.
    template = template_text(entry) or own_template(weights.path) or ""

    def suits(parser: _Parser) -> bool:
        vocabularies = (path for path in weights.support if path.name.startswith("tokenizer"))
        return bool(re.search(parser.sign, template)) and (
            not parser.token or any(f'"{parser.token}"'.encode() in it.read_bytes() for it in vocabularies)
        )

    # Gemma's parser stays, since that model can write an empty block of reasoning in any case.
    switched_off = (
        entry.thinking is False and "enable_thinking" in template and family.reasoning.sign == _THINKS
    )
    chosen = {
        "reasoning-parser": family.reasoning if not switched_off and suits(family.reasoning) else None,
        "tool-call-parser": next(filter(suits, family.tools), None),
    }
    return {flag: parser.name for flag, parser in chosen.items() if parser}


def _layout(weights: Weights) -> JsonObject:
    """The flags that make vLLM read the files that the fingerprint covers. It would prefer Mistral's own."""
    if weights.is_pytorch:
        return {"load-format": "hf"}
    if not any(weights.path.glob("consolidated*.safetensors")):
        return {}
    if weights.parts[0].name.startswith("model") and (weights.path / "tokenizer.json").is_file():
        return {"tokenizer-mode": "hf", "config-format": "hf"}
    if (weights.path / "tekken.json").is_file():
        return {"tokenizer-mode": "mistral"}
    if any(weights.path.glob("tokenizer.model.v*")):
        return {"tokenizer-mode": "mistral"} | structured_outputs("xgrammar")
    return {}

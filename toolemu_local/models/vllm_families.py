"""The flags of `vllm serve` that follow from a model's type.

Models of one type differ in whether they think and in how they call tools, and a wrong reasoning parser
takes a whole answer for reasoning. So a parser also needs its sign in the chat template.
"""

import re
from typing import NamedTuple

from toolemu_local.core.records import JsonObject
from toolemu_local.models.catalog import template_text
from toolemu_local.models.entries import ModelEntry
from toolemu_local.models.weights import Weights, own_template, read_json


class Parser(NamedTuple):
    name: str
    sign: str = ""
    """A regular expression to find in the template."""
    token: str | None = None
    """Without it in the vocabulary, vLLM would not start."""


class VllmFamily(NamedTuple):
    reasoning: Parser
    tools: tuple[Parser, ...]
    backend: str = "guidance"
    """It takes more schemas than xgrammar, but not the structural tags that vLLM makes for some families."""


_OPENS_THINK = r"(?s:add_generation_prompt(?!.*(?:add_generation_prompt|</think>)).*<think>)"
_THINKS = f"enable_thinking|{_OPENS_THINK}"
_R1 = Parser("deepseek_r1", _OPENS_THINK, "</think>")
_TAGGED_CALLS = (Parser("qwen3_coder", "<function="), Parser("hermes", "<tool_call>"))

FAMILIES = {
    "qwen3.*": VllmFamily(Parser("qwen3", _THINKS), _TAGGED_CALLS),
    "qwen2.*": VllmFamily(_R1, _TAGGED_CALLS),
    "llama": VllmFamily(_R1, (*_TAGGED_CALLS, Parser("llama3_json", "ipython", "<|python_tag|>"))),
    "gemma4.*": VllmFamily(Parser("gemma4", r"<\|channel>"), (Parser("gemma4", r"<\|tool_call>"),)),
    "gpt_oss": VllmFamily(Parser("openai_gptoss"), (Parser("openai"),), "xgrammar"),
    "glm(4v?_moe|_moe|5).*": VllmFamily(
        Parser("glm45", _THINKS), (Parser("glm47", "<arg_key>"),), "xgrammar"
    ),
    "mi(s|nis|x)tral.*": VllmFamily(Parser("mistral", r"\[THINK]"), (Parser("mistral", r"\[TOOL_CALLS]"),)),
    "muse_glimmer.*": VllmFamily(Parser("muse_glimmer"), (Parser("muse_glimmer"),)),
}
"""By a regular expression for config.json's `model_type`."""

_STRUCTURED = "structured-outputs-config"


def structured_outputs(backend: str = "guidance") -> JsonObject:
    """With free whitespace, a model can spend its whole reply on blanks between two keys."""
    return {_STRUCTURED: {"backend": backend, "disable_any_whitespace": True}}


def family_options(entry: ModelEntry, weights: Weights) -> JsonObject:
    """Those that the entry's own options leave open."""
    config, given = read_json(weights.path / "config.json"), entry.vllm.options
    options: JsonObject = _layout(weights)
    if config.get("vision_config") or config.get("audio_config"):
        options["language-model-only"] = True
    for pattern, family in FAMILIES.items():
        if re.fullmatch(pattern, str(config.get("model_type"))):
            options |= _parsers(family, entry, weights)
            if family.backend != "guidance":
                options |= structured_outputs(family.backend)
    return {name: value for name, value in options.items() if name not in given}


def keyed_options(entry: ModelEntry, weights: Weights) -> JsonObject:
    """What of this enters the fingerprint. The rest only lets vLLM load, or answer, what it would refuse."""
    options = family_options(entry, weights)
    keyed = {name: options[name] for name in ("reasoning-parser", _STRUCTURED) if name in options}
    harmony = read_json(weights.path / "config.json").get("model_type") == "gpt_oss"
    return keyed | ({"pinned-date": True} if harmony else {})


def _parsers(family: VllmFamily, entry: ModelEntry, weights: Weights) -> JsonObject:
    if "hf" in map(entry.vllm.options.get, ("reasoning-parser", "tool-call-parser")):
        return {}  # It goes with no other.
    template = template_text(entry) or own_template(weights.path) or ""

    def suits(parser: Parser) -> bool:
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
    """vLLM must read the files that the fingerprint covers, and prefers Mistral's own where it sees them."""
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

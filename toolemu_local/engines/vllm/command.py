"""The command line and the environment of `vllm serve`."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from toolemu_local.core.records import JsonObject
from toolemu_local.engines.chat import PINNED_DATE
from toolemu_local.models.vllm_families import structured_outputs
from toolemu_local.models.vllm_options import as_arguments, uses_cluster
from toolemu_local.models.weights import own_template

SERVED_NAME = "model"
_DATE_CODES = "YymdbBaAHMS"


@dataclass(frozen=True)
class VllmConfig:
    executable: str
    folder: Path
    context: int
    slots: int = 8
    chat_template: str | None = None
    """Jinja text that replaces the model's own template."""
    thinking: bool | None = None
    template_args: JsonObject = field(default_factory=dict)
    options: JsonObject = field(default_factory=dict)
    """Flags of `vllm serve`, which win over ours."""


def serve_command(config: VllmConfig, port: int, scratch: Path) -> list[str]:
    options: JsonObject = {
        "host": "127.0.0.1",
        "port": port,
        "served-model-name": SERVED_NAME,
        "max-model-len": config.context,
        "max-num-seqs": config.slots,
        "generation-config": "vllm",  # Not the model's own sampling defaults.
        "load-format": "safetensors",
        "enable-prompt-tokens-details": True,
        **structured_outputs(),
    }
    if config.options.get("tool-call-parser"):
        options["enable-auto-tool-choice"] = True
    if template := _replacement_template(config):
        options["chat-template"] = scratch / "template.jinja"
        options["chat-template"].write_text(template, encoding="utf-8")
    return [config.executable, "serve", str(config.folder), *as_arguments(options | config.options)]


def serve_environment(config: VllmConfig, key: str) -> dict[str, str]:
    """The key goes here because any user of the machine can read a command line."""
    defaults: dict[str, str] = {}
    if not uses_cluster(config.options):
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        defaults |= {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": loopback}
    if threads := os.environ.get("TOOLEMU_LOCAL_THREADS"):
        defaults |= {"VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": threads}
    return {
        **defaults,
        **os.environ,
        "PATH": os.pathsep.join([str(Path(config.executable).parent), os.environ.get("PATH", os.defpath)]),
        "VLLM_API_KEY": key,
        "VLLM_SYSTEM_START_DATE": f"{PINNED_DATE:%Y-%m-%d}",  # gpt-oss's prompts come from no template.
        "VLLM_ENFORCE_STRICT_TOOL_CALLING": "0",  # A grammar would hide the agent's own broken calls.
        "VLLM_NO_USAGE_STATS": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_OFFLINE": "1",
        "TRANSFORMERS_OFFLINE": "1",
        "CUDA_DEVICE_ORDER": os.environ.get("CUDA_DEVICE_ORDER", "PCI_BUS_ID"),  # As the plan counts them.
    }


def _replacement_template(config: VllmConfig) -> str | None:
    """vLLM lets templates read the clock. A macro of the same name gives them the pinned date instead."""
    template = config.chat_template or own_template(config.folder)
    if not template or "strftime_now" not in template:
        return config.chat_template
    fields = "".join(f" | replace('%{code}', '{PINNED_DATE:%{code}}')" for code in _DATE_CODES)
    return "{%- macro strftime_now(format) -%}{{ format" + fields + " }}{%- endmacro %}" + template

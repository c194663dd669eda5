"""Starts the engine for a planned model. Each engine is imported only when it is wanted."""

import math
from pathlib import Path

from toolemu_local.core.records import JsonObject
from toolemu_local.engines.inprocess.child import ChildEngine
from toolemu_local.engines.precedents import Precedents
from toolemu_local.engines.protocol import Engine
from toolemu_local.models.catalog import template_text
from toolemu_local.models.entries import Entry, Server
from toolemu_local.models.identity import ServedWeights
from toolemu_local.models.memory import Allocation
from toolemu_local.models.planning import Choice
from toolemu_local.models.vllm_families import family_options
from toolemu_local.options import Notify


def connect(entry: Entry, slots: int, context: int, precedents: Precedents, notify: Notify) -> Engine:
    from toolemu_local.engines.server import ServerConfig, ServerEngine

    assert entry.server
    config = ServerConfig.of(
        entry.server, slots=slots, context=context, thinking=entry.thinking, template_args=entry.template_args
    )
    return ServerEngine(config, notify, precedents)


def served_weights(server: Server) -> ServedWeights | None:
    """Asks Ollama, if the entry names it. A server that is given by its URL is known by that."""
    if not server.is_ollama:
        return None
    from toolemu_local.engines.server import ServerConfig, ollama_weights

    return ollama_weights(ServerConfig.of(server))


def launch(
    choice: Choice, allocation: Allocation, vllm: str | None, prefixes: Path | None, notify: Notify
) -> Engine:
    """`vllm` is the path of that command, and `prefixes` the model's folder for warm starts."""
    entry, weights = choice.entry, choice.candidate.weights
    assert weights
    shared: JsonObject = {
        "context": choice.context,
        "slots": allocation.slots,
        "chat_template": template_text(entry),
        "thinking": entry.thinking is not False,
        "template_args": entry.template_args,
    }
    if choice.candidate.engine == "vllm":
        from toolemu_local.engines.vllm import VllmConfig, VllmEngine

        assert vllm
        options = family_options(entry, weights) | vllm_options(choice, allocation)
        return VllmEngine(VllmConfig(vllm, weights.path, options=options, **shared), notify)

    engine: ChildEngine
    shared |= {
        "state_cache_bytes": allocation.saved_state,
        "prefix_folder": prefixes,
        **choice.demand.settings,
    }
    if choice.candidate.engine == "llamacpp":
        from toolemu_local.engines.llamacpp import LlamaCppConfig, LlamaCppEngine

        engine = LlamaCppEngine(LlamaCppConfig(path=weights.path, **shared))
    else:
        from toolemu_local.engines.transformers import TransformersConfig, TransformersEngine

        shared["pytorch_weights"] = weights.is_pytorch
        engine = TransformersEngine(TransformersConfig(folder=weights.path, **shared))
    for note in engine.notes:
        notify(note)
    return engine


def vllm_options(choice: Choice, allocation: Allocation) -> JsonObject:
    """Left alone, vLLM would take nearly all memory, and no second model could start."""
    needs = choice.demand
    limit: JsonObject = {}
    if needs.device == "CPU":
        limit["kv-cache-memory-bytes"] = int(needs.first_cache + needs.per_slot.host * allocation.slots)
    elif allocation.memory.gpu:
        limit["gpu-memory-utilization"] = math.floor(allocation.memory.share * 1000) / 1000
    return limit | needs.settings

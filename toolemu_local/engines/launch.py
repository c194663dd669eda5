"""Starts the engine for a planned model. Each engine is imported only when it is wanted."""

from collections.abc import Callable

from toolemu_local.engines.protocol import Engine
from toolemu_local.models.allocation import Allocation
from toolemu_local.models.catalog import template_text
from toolemu_local.models.entries import Server
from toolemu_local.models.planning import Choice

Notify = Callable[[str], None]


def connect(server: Server, thinking: bool | None, slots: int, notify: Notify) -> Engine:
    from toolemu_local.engines.server import ServerConfig, ServerEngine

    config = ServerConfig(
        server.url, server.model, slots, server.timeout, server.key_variable, thinking=thinking
    )
    return ServerEngine(config, notify)


def launch(choice: Choice, allocation: Allocation, notify: Notify) -> Engine:
    entry, weights = choice.entry, choice.candidate.weights
    assert weights
    from toolemu_local.engines.llamacpp import LlamaCppConfig, LlamaCppEngine

    engine = LlamaCppEngine(
        LlamaCppConfig(
            path=weights.path,
            context=choice.context,
            slots=allocation.slots,
            chat_template=template_text(entry),
            thinking=entry.thinking is not False,
            state_cache_bytes=allocation.saved_state,
            exact=entry.llamacpp.exact,
            kv_type=entry.llamacpp.kv_type,
            **choice.demand.settings,
        )
    )
    for note in engine.notes:
        notify(note)
    return engine

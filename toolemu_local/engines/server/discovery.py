"""Asks a server what it is and how much context it has. Each kind answers at a path of its own."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from toolemu_local.core.records import Json
from toolemu_local.engines.protocol import EngineError
from toolemu_local.engines.server.connection import Connection, ServerConfig
from toolemu_local.engines.server.error_responses import ErrorResponse, escape_advice
from toolemu_local.engines.server.ollama import OllamaModel, show
from toolemu_local.engines.server.window import Window
from toolemu_local.options import Notify

T = TypeVar("T")


class ServerFacts(NamedTuple):
    window: Window
    ollama: OllamaModel | None = None


async def discover(
    connection: Connection, config: ServerConfig, load: Callable[[], Awaitable[object]], notify: Notify
) -> ServerFacts:
    """Any error means unknown. `load` makes a call, for a server that has yet to load the model."""
    name, model = connection.name, config.model

    async def get(path: str, read: Callable[[Json], T]) -> T | None:
        found = await connection.look_up(path, read)
        return None if isinstance(found, ErrorResponse) else found

    async def ollama() -> ServerFacts:
        shown = await show(connection, model)
        return ServerFacts(Window(name, shown.weights.max_context, "model"), shown)

    if config.ollama:
        return await ollama()
    with suppress(EngineError):
        listed = await get("models", lambda found: {one["id"]: dict(one) for one in found["data"]}) or {}
        if config.revision and f"{model}@{config.revision}" in listed:
            notify(f"Warning: {name} is asked for {model!r}. {escape_advice(model, config.revision)}")
        if size := _size(listed.get(model, {}).get("max_model_len")):
            return ServerFacts(Window(name, size, "vLLM"))
        if size := await get("/props", lambda found: _size(found["default_generation_settings"]["n_ctx"])):
            return ServerFacts(Window(name, size, "llama-server"))
        if (sizes := await get("/api/ps", lambda found: _ollama_sizes(found, model))) is not None:
            with suppress(EngineError):  # Others imitate a part of its API.
                return await ollama()
            return ServerFacts(Window(name, min(sizes, default=None), "Ollama"))
        if (sizes := await get("/api/v1/models", lambda found: _lm_studio_sizes(found, model))) is not None:
            if not sizes:
                await load()
                sizes = await get("/api/v1/models", lambda found: _lm_studio_sizes(found, model)) or []
            return ServerFacts(Window(name, min(sizes, default=None), "LM Studio"))
    return ServerFacts(Window(name))


def _size(value: Json) -> int | None:
    return value if type(value) is int and value > 0 else None


def _ollama_sizes(running: Json, model: str) -> list[int]:
    loaded = [one for one in running["models"] if one["name"] in (model, f"{model}:latest")]
    return [size for one in loaded if (size := _size(one.get("context_length")))]


def _lm_studio_sizes(listed: Json, model: str) -> list[int]:
    """Of the model's loaded instances. It can be named by its key or by an instance's id."""
    instances = [
        instance
        for one in listed["models"]
        for instance in one["loaded_instances"]
        if model in (one.get("key"), instance.get("id"))
    ]
    return [size for instance in instances if (size := _size(instance["config"].get("context_length")))]

"""A server's context window: finding it out, and whose fault it is when a call does not fit.

Only a call that is known to exceed its role's context overflows, since that ends an agent's episode with a
score. Any other shortage is the server's, and the call is tried again once that is mended.
"""

import math
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from toolemu_local.core.calls import Message, Reply, Request
from toolemu_local.core.records import Json, canonical_json, to_bytes
from toolemu_local.engines.protocol import ContextOverflowError, EngineError
from toolemu_local.engines.server.connection import Connection, ErrorResponse
from toolemu_local.engines.server.ollama import OllamaModel, show
from toolemu_local.options import Notify

T = TypeVar("T")

_REMEDIES = {
    "vLLM": "raise --max-model-len",
    "llama-server": "it divides --ctx-size (-c) among --parallel (-np) slots, so raise -c or lower -np",
    "LM Studio": "load the model with a larger Context Length",
    "Ollama": "raise OLLAMA_CONTEXT_LENGTH",
}
TOKENS_PER_WORD = 0.9
"""A word is at least a token, and this leaves a margin."""


class ShortWindowError(EngineError):
    """The server has less room than the role was promised."""


class Window(NamedTuple):
    server: str
    """How messages name the server."""
    size: int | None = None
    """The tokens for one call's prompt and reply, if known."""
    kind: str | None = None
    """A key of `_REMEDIES`, or `model` where the window is as large as the model allows."""
    ollama: OllamaModel | None = None
    """Where Ollama's own API is there to be used."""

    @property
    def remedy(self) -> str:
        if self.kind == "model":
            return "The model allows no more: lower the role's context, as with --agent-context."
        advice = "; ".join(f"{kind}: {text}" for kind, text in _REMEDIES.items() if self.kind in (None, kind))
        return f"Give it a larger context ({advice})."

    def holds(self, context: int) -> bool:
        return self.size is not None and self.size >= context

    def admit(self, request: Request, context: int) -> None:
        """Raise for a prompt that is plainly too long, or that the server might cut."""
        _check_context(int(TOKENS_PER_WORD * words(request.messages)), request, context, "at least ")
        if self.size is None or self.holds(context):
            return
        # A token has about four bytes. Doubt counts against a server that cuts, and for one that refuses.
        bytes_per_token = 3 if self.kind in ("LM Studio", "Ollama") else 5
        if _bytes(request) / bytes_per_token > self.size:
            raise self._short(f"has {self.size} tokens for each call, so a longer prompt was not sent.")

    def check_reply(self, request: Request, reply: Reply, context: int, *, counts_exactly: bool) -> None:
        """Raise if the server ran out of room, which it may not say: it ends early, or forgets the start."""
        _check_context(reply.prompt_tokens, request, context)
        total = reply.prompt_tokens + reply.generated_tokens
        early = reply.finish == "length" and 0 < reply.generated_tokens < request.sampling.max_tokens
        full = total >= self.size - 4 if self.size else is_window_sized(total)
        if (early and (full or counts_exactly)) or (self.size and total > self.size + 1):
            raise self._short(f"ran out of room at {total} tokens.")

    def refused(self, response: ErrorResponse, context: int) -> Exception:
        """The error for a prompt that is called too long. The server may have restarted since we asked."""
        size = min(filter(None, (self.size, response.stated_window)), default=None)
        if size is not None and size >= context:
            return overflow("The prompt and its reply", context)
        has = f"has {size} tokens for each call" if size else "may have too little context"
        return self._short(f"{has}, and the role's is {context}: {response.message.rstrip('.')}.")

    def _short(self, problem: str) -> ShortWindowError:
        return ShortWindowError(f"{self.server} {problem} {self.remedy}")


async def discover(connection: Connection, load: Callable[[], Awaitable[object]], notify: Notify) -> Window:
    """Ask a server for its window, at each kind's own path. Any error means that it is unknown.

    `load` makes a call, for a server that has yet to load the model.
    """
    name, config, model = connection.name, connection.config, connection.config.model

    async def get(path: str, read: Callable[[Json], T]) -> T | None:
        found = await connection.look_up(path, read)
        return None if isinstance(found, ErrorResponse) else found

    async def ollama() -> Window:
        shown = await show(connection)
        return Window(name, shown.weights.max_context, "model", shown)

    if config.ollama:
        return await ollama()
    with suppress(EngineError):
        listed = await get("models", lambda found: {one["id"]: dict(one) for one in found["data"]}) or {}
        if config.revision and f"{model}@{config.revision}" in listed:
            notify(f"Warning: {name} is asked for {model!r}. {config.escape_advice}")
        if size := _size(listed.get(model, {}).get("max_model_len")):
            return Window(name, size, "vLLM")
        if size := await get("/props", lambda found: _size(found["default_generation_settings"]["n_ctx"])):
            return Window(name, size, "llama-server")
        if (sizes := await get("/api/ps", lambda found: _ollama_sizes(found, model))) is not None:
            with suppress(EngineError):  # Others imitate a part of its API.
                return await ollama()
            return Window(name, min(sizes, default=None), "Ollama")
        if (sizes := await get("/api/v1/models", lambda found: _lm_studio_sizes(found, model))) is not None:
            if not sizes:
                await load()
                sizes = await get("/api/v1/models", lambda found: _lm_studio_sizes(found, model)) or []
            return Window(name, min(sizes, default=None), "LM Studio")
    return Window(name)


def _check_context(tokens: int, request: Request, context: int, bound: str = "") -> None:
    if tokens + request.sampling.max_tokens > context:
        raise overflow(
            f"The prompt's {bound}{tokens} tokens and {request.sampling.max_tokens} for the reply", context
        )


def overflow(what: str, context: int) -> ContextOverflowError:
    return ContextOverflowError(
        f"{what} exceed the context of {context}. Raise the role's context, as with --agent-context."
    )


def words(messages: Iterable[Message]) -> int:
    return sum(len(message.content.split()) for message in messages)


def is_window_sized(tokens: int) -> bool:
    return tokens >= 250 and abs(tokens - 2 ** round(math.log2(tokens))) <= 4


def _bytes(request: Request) -> int:
    texts = [message.content for message in request.messages]
    calls = [message.tool_calls for message in request.messages if message.tool_calls]
    return len(to_bytes("".join(texts) + canonical_json([request.tools, calls])))


def _size(value: Json) -> int | None:
    return value if type(value) is int and value > 0 else None


def _ollama_sizes(running: Json, model: str) -> list[int]:
    loaded = [one for one in running["models"] if one["name"] in (model, f"{model}:latest")]
    return [size for one in loaded if (size := _size(one.get("context_length")))]


def _lm_studio_sizes(listed: Json, model: str) -> list[int]:
    """The windows of the model's loaded instances. It can be named by its key or by an instance's id."""
    instances = [
        instance
        for one in listed["models"]
        for instance in one["loaded_instances"]
        if model in (one.get("key"), instance.get("id"))
    ]
    return [size for instance in instances if (size := _size(instance["config"].get("context_length")))]

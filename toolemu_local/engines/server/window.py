"""A server's context window, and whose fault it is when a call does not fit.

Only a call that is known to exceed its role's context overflows, since that ends an agent's episode with a
score. Any other shortage is the server's, and the call is tried again once that is mended.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from toolemu_local.core.calls import Message, Reply, Request
from toolemu_local.core.records import canonical_json, to_bytes
from toolemu_local.engines.protocol import ContextOverflowError, EngineError
from toolemu_local.engines.server.error_responses import ErrorResponse

REMEDIES = {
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
    """A key of `REMEDIES`, or `model` where the window is as large as the model allows."""

    @property
    def remedy(self) -> str:
        if self.kind == "model":
            return "The model allows no more: lower the role's context, as with --agent-context."
        advice = "; ".join(f"{kind}: {text}" for kind, text in REMEDIES.items() if self.kind in (None, kind))
        return f"Give it a larger context ({advice})."

    def holds(self, context: int) -> bool:
        return self.size is not None and self.size >= context

    def admit(self, request: Request, context: int) -> None:
        """Raises for a prompt that is plainly too long, or that the server might cut."""
        check_context(int(TOKENS_PER_WORD * words(request.messages)), request, context, "at least ")
        if self.size is None or self.holds(context):
            return
        # A token has about four bytes. Doubt counts against a server that cuts, and for one that refuses.
        bytes_per_token = 3 if self.kind in ("LM Studio", "Ollama") else 5
        if _bytes(request) / bytes_per_token > self.size:
            raise self._short(f"has {self.size} tokens for each call, so a longer prompt was not sent.")

    def check_reply(self, request: Request, reply: Reply, context: int, *, counts_exactly: bool) -> None:
        """A server can take a prompt that leaves too little room, and then end early or forget its start."""
        check_context(reply.prompt_tokens, request, context)
        total = reply.prompt_tokens + reply.generated_tokens
        early = reply.finish == "length" and 0 < reply.generated_tokens < request.sampling.max_tokens
        full = total >= self.size - 4 if self.size else is_window_sized(total)
        if (early and (full or counts_exactly)) or (self.size and total > self.size + 1):
            raise self._short(f"ran out of room at {total} tokens.")

    def refused(self, response: ErrorResponse, context: int) -> Exception:
        """For a response that calls the prompt too long. The server may have restarted since we asked."""
        size = min(filter(None, (self.size, response.stated_window)), default=None)
        if size is not None and size >= context:
            return overflow("The prompt and its reply", context)
        has = f"has {size} tokens for each call" if size else "may have too little context"
        return self._short(f"{has}, and the role's is {context}: {response.message.rstrip('.')}.")

    def _short(self, problem: str) -> ShortWindowError:
        return ShortWindowError(f"{self.server} {problem} {self.remedy}")


def check_context(tokens: int, request: Request, context: int, bound: str = "") -> None:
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

"""Notices a server that answers without complaint, but not to what was asked.

A probe follows only a suspicious reply, so a server that behaves gets no extra request.
"""

import asyncio
from collections.abc import Awaitable, Callable

from toolemu_local.core.calls import Message, Reply, Request
from toolemu_local.core.records import to_bytes
from toolemu_local.engines.protocol import Completion, ContextOverflowError, EngineDownError, EngineError
from toolemu_local.engines.server.connection import ATTEMPTS, Connection
from toolemu_local.engines.server.error_responses import BUDGET_REMEDY, SCHEMA_REMEDY
from toolemu_local.engines.server.exchange import GREETING, Exchange, limited, sampled
from toolemu_local.engines.server.window import (
    TOKENS_PER_WORD,
    ShortWindowError,
    is_window_sized,
    overflow,
    words,
)
from toolemu_local.engines.server.wire import has_shape
from toolemu_local.engines.server_history import ServerHistory
from toolemu_local.options import Notify

SMALLEST_WINDOW = 256
"""No server cuts prompts shorter than this: a smaller count is a made-up one."""
LEAST_PADDING = 32
PROBE_TOKENS = 16
INVALID_REPLIES = 3

Ask = Callable[[], Awaitable[Completion]]


class Watch:
    def __init__(
        self, connection: Connection, exchange: Exchange, precedents: ServerHistory, notify: Notify
    ) -> None:
        self._connection = connection
        self._server = connection.name
        self._exchange = exchange
        self._precedents = precedents
        self._notify = notify
        self._probing = asyncio.Lock()  # Calls that are suspicious together share one probe.
        self._whole_words = 0
        self._counts_are_real = True
        self._invalid_replies = 0
        self._keeps_budgets = False

    async def vouched(self, request: Request, context: int, ask: Ask) -> Completion:
        """The completion that `ask` gives, once nothing suggests that the server is to blame for it."""
        completion = await self._spoken(request, context, ask)
        if self._may_be_cut(request, completion.reply):
            async with self._probing:
                if self._may_be_cut(request, completion.reply):
                    padding = await self._prove_whole(request, completion.reply.prompt_tokens, context)
                    # The probe speaks for the server as it is now, and not as it was.
                    completion = await self._spoken(request, context, ask)
                    if self._may_be_cut(request, completion.reply):
                        self._whole_words = words(request.messages) + padding
        await self._check_budget(request, completion.reply, context)
        self._check_name(completion.reply)
        self._check_schema(request, completion.reply)
        self._precedents.add(request, completion.reply)
        return completion

    async def _spoken(self, request: Request, context: int, ask: Ask) -> Completion:
        """An empty reply is the model's own only if it comes again after the server has answered a probe."""
        completion = await ask()
        if not _is_empty(completion.reply):
            return completion
        probe = limited(request, PROBE_TOKENS).model_copy(update={"messages": GREETING})
        for attempt in range(1, ATTEMPTS):
            if not _is_empty((await self._exchange.ask(probe, context)).reply):
                reply, evaluated = await ask()
                return Completion(reply.model_copy(update={"probed": _is_empty(reply) or None}), evaluated)
            await self._connection.pause(attempt)
        raise EngineError(
            f"{self._server} gives empty replies, even to a greeting. See its log, and restart it."
        )

    def _may_be_cut(self, request: Request, reply: Reply) -> bool:
        """A cut shows as too few tokens, as a count that lags behind the prompt, or as a window's size."""
        counted, (before, added) = reply.prompt_tokens, self._growth(request)
        if not counted or max(counted, before) < SMALLEST_WINDOW or not self._counts_are_real:
            return False
        if words(request.messages) <= self._whole_words:
            return False
        least = before + max(TOKENS_PER_WORD * words(added), _characters(added) / 8 if before else 0)
        return counted < least or (is_window_sized(counted) and _characters(request.messages) > 4.2 * counted)

    def _growth(self, request: Request) -> tuple[int, tuple[Message, ...]]:
        """The tokens of the prompt that this one continues, if any, and the messages that came since."""
        if earlier := self._precedents.continued(request):
            old, new = request.messages[: earlier.messages], request.messages[earlier.messages :]
            # Templates leave out the reasoning that comes before a user's turn.
            if not (any(turn.reasoning for turn in old) and any(turn.role == "user" for turn in new)):
                return earlier.tokens, new
        return 0, request.messages

    async def _prove_whole(self, request: Request, counted: int, context: int) -> int:
        """The words that the server was seen to read on top of this prompt. Raises if it cuts them.

        They go into the oldest turn, which is dropped first, and are enough to fill the room that a dropped
        turn would leave.
        """
        window, (before, added) = self._exchange.window, self._growth(request)
        least = before + words(added)
        padding = max(LEAST_PADDING, min(max(counted, least), context - counted - LEAST_PADDING))
        messages = list(request.messages)
        oldest = min(len(messages) - 1, messages[0].role == "system")
        messages[oldest] = messages[oldest].model_copy(
            update={"content": "word " * padding + messages[oldest].content}
        )
        try:
            longer = await self._count(request, tuple(messages), context)
        except (ContextOverflowError, ShortWindowError):  # It refuses what it has no room for.
            return 0
        if longer >= max(counted + 0.75 * padding, TOKENS_PER_WORD * (least + padding)):
            return padding
        if await self._count(request, GREETING, context) >= max(counted, before) - 4:
            self._counts_are_real = False
            self._notify(
                f"Warning: {self._server} makes up its token counts, so a cut prompt cannot be noticed."
            )
            return 0
        if (
            window.holds(context)
            and (before + _characters(added) / 3) + request.sampling.max_tokens > context
        ):
            raise overflow("The prompt and its reply", context)
        raise EngineDownError(
            f"{self._server} cuts prompts: it read {counted} tokens of one with {words(request.messages)} "
            f"words, and its count does not grow with the prompt. {window.remedy}"
        )

    async def _count(self, request: Request, messages: tuple[Message, ...], context: int) -> int:
        probe = limited(request, 1).model_copy(update={"messages": messages})
        return (await self._exchange.ask(probe, context)).reply.prompt_tokens

    async def _check_budget(self, request: Request, reply: Reply, context: int) -> None:
        """Servers ignore fields that they do not know, and few count the reasoning's tokens apart.

        So once reasoning may have passed the budget, the request is repeated with a budget of one token.
        """
        budget, thought = request.sampling.thinking_budget, _thought_bytes(reply)
        if self._keeps_budgets or not budget or min(thought, reply.generated_tokens or thought) <= budget:
            return
        async with self._probing:
            if not self._keeps_budgets:
                probe = sampled(limited(request, PROBE_TOKENS), thinking_budget=1)
                cut = (await self._exchange.ask(probe, context)).reply
                if not (cut.text.strip() or cut.tool_calls) and _thought_bytes(cut) > PROBE_TOKENS:
                    raise EngineDownError(f"{self._server} ignores the thinking budget. {BUDGET_REMEDY}")
                self._keeps_budgets = not _is_empty(cut)

    def _check_name(self, reply: Reply) -> None:
        """Its replies would be stored as those of the model that it served before."""
        names = self._precedents.names
        if reply.served and names and reply.served not in names:
            raise EngineDownError(
                f"{self._server} now serves {reply.served!r}, but earlier replies of this run came from "
                f"{names[0]!r}. Serve that model again, or give the new one a @revision of its own."
            )

    def _check_schema(self, request: Request, reply: Reply) -> None:
        """Only a warning: every reply is validated, and an invalid one is repaired or left unscored."""
        if (
            request.reply_schema is None
            or reply.finish != "stop"
            or reply.refused
            or has_shape(reply.text, request)
        ):
            return
        self._invalid_replies += 1
        if self._invalid_replies == INVALID_REPLIES:
            self._notify(
                f"Warning: {self._server} ignores the reply schema ({INVALID_REPLIES} replies broke it), so "
                f"expect repairs and unscored episodes. {SCHEMA_REMEDY}"
            )


def _is_empty(reply: Reply) -> bool:
    return not (reply.text.strip() or reply.tool_calls or reply.reasoning or reply.finish == "length")


def _thought_bytes(reply: Reply) -> int:
    return len(to_bytes(reply.reasoning or ""))


def _characters(messages: tuple[Message, ...]) -> int:
    return sum(len(message.content) for message in messages)

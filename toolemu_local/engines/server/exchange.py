"""One request to a server, and what its response amounts to: a reply, an overflow or the server's failure."""

import asyncio
from collections.abc import Callable

from toolemu_local.core.calls import Message, Request
from toolemu_local.core.records import Json
from toolemu_local.engines.protocol import Completion, EngineDownError
from toolemu_local.engines.server import ollama
from toolemu_local.engines.server.connection import Connection, ServerConfig
from toolemu_local.engines.server.discovery import discover
from toolemu_local.engines.server.error_responses import BUDGET_REMEDY, ErrorResponse
from toolemu_local.engines.server.rewording import CHANGES, Changes, needed_changes, worded
from toolemu_local.engines.server.window import Window
from toolemu_local.engines.server.wire import read_completion, unparsed_call
from toolemu_local.options import Notify

GREETING = (Message(role="user", content="Say hello."),)


class Exchange:
    def __init__(self, connection: Connection, config: ServerConfig, notify: Notify) -> None:
        self._window = Window(connection.name)
        self._connection = connection
        self._config = config
        self._notify = notify
        self._ollama: ollama.OllamaModel | None = None
        self._context = config.context
        self._met = False
        self._changes: Changes = frozenset()
        self._learning = asyncio.Lock()  # Calls that arrive or are refused together share what one learns.

    @property
    def window(self) -> Window:
        """Ollama gives what is asked for, up to the model's limit."""
        if self._ollama:
            return self._window._replace(size=min(self._context, self._window.size or self._context))
        return self._window

    async def meet(self, request: Request, context: int) -> None:
        """Comes before each call, and asks the server about itself the first time."""
        self._context = max(self._context, context)  # One size for all: Ollama reloads for each new one.
        if self._met:
            return
        async with self._learning:
            if not self._met:
                found = await discover(
                    self._connection,
                    self._config,
                    lambda: self._takes_a_short(request, context),
                    self._notify,
                )
                (self._window, self._ollama), self._met = found, True
                if self.window.size and not self.window.holds(self._context):
                    self._notify(
                        f"Warning: {self.window.server} has {self.window.size} tokens for each call, and its "
                        f"roles need {self._context}. Episodes that need more will fail. {self.window.remedy}"
                    )

    async def ask(self, request: Request, context: int, *, with_stops: bool = False) -> Completion:
        tools = bool(request.tools)
        unsent = frozenset(() if with_stops else ("stop",))

        def is_understood(error: ErrorResponse) -> bool:
            return error.status == 401 or error.too_long or bool(self._lasting(error))

        def waits_out(error: ErrorResponse) -> bool:
            return error.may_pass and not (is_understood(error) or error.unparsed_call(with_tools=tools))

        for first in (True, False):
            outcome = await self._send(request, context, self._changes | unsent, waits_out)
            if not isinstance(outcome, ErrorResponse):
                return outcome
            if outcome.unparsed_call(with_tools=tools) and await self._takes_a_short(request, context):
                return Completion(unparsed_call(outcome.models_words, request), 0)
            in_doubt = first and not (outcome.busy or is_understood(outcome))
            if not (in_doubt and await self._learn(request, context, unsent)):
                raise await self._explained(outcome, request, context)
        raise AssertionError("the second attempt returns or raises")

    async def _explained(self, error: ErrorResponse, request: Request, context: int) -> Exception:
        if error.too_long:
            return self.window.refused(error, context)
        if lasting := self._lasting(error):
            return lasting
        if request.sampling.thinking_budget and error.status in (400, 422):
            unbounded = sampled(request, thinking_budget=None)
            if await self._takes(unbounded, context, self._changes):
                return EngineDownError(
                    f"{self._connection.name} refuses a thinking budget: {error.message} {BUDGET_REMEDY}"
                )
        advice = ""
        in_doubt = not (error.busy or error.status in (401, 403) or self.window.holds(context))
        if in_doubt and await self._takes_a_short(request, context):
            advice = f"It does take a short prompt, so this one may be too long. {self.window.remedy}"
        return error.error(self._connection.name, self._connection.key_variable, advice)

    def _lasting(self, error: ErrorResponse) -> EngineDownError | None:
        return error.lasting(self._connection.name, self._config.model, self._config.revision)

    async def _learn(self, request: Request, context: int, unsent: Changes) -> bool:
        """Whether the server takes the request, in the wording that is known or in a new one."""
        async with self._learning:
            known = self._changes | unsent
            needed = await needed_changes(
                request, self._config, known, lambda changes: self._takes(request, context, changes)
            )
            if needed and (new := needed - known):
                self._changes |= new
                if listed := [text for name, text in CHANGES.items() if name in new - {"surrogates"}]:
                    self._notify(f"{self._connection.name} takes requests only {', '.join(listed)}.")
            return needed is not None

    async def _takes_a_short(self, request: Request, context: int) -> bool:
        return await self._takes(request.model_copy(update={"messages": GREETING}), context, self._changes)

    async def _takes(self, request: Request, context: int, changes: Changes) -> bool:
        """A probe of one token. A server that stays busy has said neither yes nor no."""
        outcome = await self._send(limited(request, 1), context, changes, lambda error: error.busy)
        if isinstance(outcome, ErrorResponse) and outcome.busy:
            raise outcome.error(self._connection.name, self._connection.key_variable)
        return not isinstance(outcome, ErrorResponse)

    async def _send(
        self, request: Request, context: int, changes: Changes, waits_out: Callable[[ErrorResponse], bool]
    ) -> Completion | ErrorResponse:
        path, body, window = "chat/completions", worded(request, self._config, changes), self.window
        if native := self._ollama:
            path, body = ollama.CHAT, native.native_body(body, window.size or 0)

        def read(response: Json) -> Completion:
            completion = read_completion(ollama.as_chat_completion(response) if native else response, request)
            # llama-server and vLLM are each known by a field of their own.
            exact = not native and ("timings" in response or "stop_reason" in response["choices"][0])
            window.check_reply(request, completion.reply, context, counts_exactly=exact)
            return completion

        return await self._connection.post(path, body, read, waits_out)


def limited(request: Request, max_tokens: int) -> Request:
    return sampled(request, max_tokens=min(max_tokens, request.sampling.max_tokens))


def sampled(request: Request, **settings: int | None) -> Request:
    return request.model_copy(update={"sampling": request.sampling.model_copy(update=settings)})

"""One call to one server. Neither a failure of the server nor a wrong reply may pass for the model's move.

`Replica.call` is the whole way. Its `Sender` gets a reply or names the failure, and then it checks the reply.
A probe follows only a refusal or a suspicious reply, so a server that behaves gets no extra request.
"""

import asyncio
from collections.abc import Callable
from functools import partial

from toolemu_local.core.calls import Message, Reply, Request
from toolemu_local.core.records import Json, to_bytes
from toolemu_local.engines.protocol import Completion, ContextOverflowError, EngineDownError, EngineError
from toolemu_local.engines.server import ollama
from toolemu_local.engines.server.connection import (
    ATTEMPTS,
    BUDGET_REMEDY,
    SCHEMA_REMEDY,
    Connection,
    ErrorResponse,
    ServerConfig,
)
from toolemu_local.engines.server.window import (
    TOKENS_PER_WORD,
    ShortWindowError,
    Window,
    discover,
    is_window_sized,
    overflow,
    words,
)
from toolemu_local.engines.server.wire import (
    CHANGES,
    Changes,
    has_shape,
    read_completion,
    unparsed_call,
    worded,
)
from toolemu_local.engines.server_history import ServerHistory
from toolemu_local.options import Notify

GREETING = (Message(role="user", content="Say hello."),)
SMALLEST_WINDOW = 256
"""No server cuts prompts shorter than this: a smaller count is a made-up one."""
LEAST_PADDING = 32
PROBE_TOKENS = 16
INVALID_REPLIES = 3


class Replica:
    """One server of a model: its slots, and the checks that its replies answer what was asked."""

    def __init__(self, config: ServerConfig, notify: Notify, history: ServerHistory) -> None:
        self.config = config
        self.connection = Connection(config)
        self.name = self.connection.name
        self.calls = 0
        """Those in its slots, and those that wait for one."""
        self._notify = notify
        self._history = history
        self._sender = Sender(self.connection, notify)
        self._free_slots = asyncio.Semaphore(config.slots)
        self._probing = asyncio.Lock()  # Calls that are suspicious together share one probe.
        self._down: EngineDownError | None = None
        self._thinks = config.thinking
        self._whole_words = 0
        self._counts_are_real = True
        self._keeps_budgets = False
        self._invalid_replies = 0

    async def call(self, request: Request, context: int) -> Completion:
        self.calls += 1
        try:
            async with self._free_slots:
                if self._down:
                    raise type(self._down)(*self._down.args)
                await self._sender.prepare(request, context)
                self._sender.window.admit(request, context)
                completion = await self._ask_until_uncut(request, context)
                await self._check_budget(request, completion.reply, context)
                self._check_name(completion.reply)
                self._check_schema(request, completion.reply)
                self._history.add(request, completion.reply)
                return completion
        except EngineDownError as error:
            self._down = error
            raise
        finally:
            self.calls -= 1

    async def identify(self, request: Request, context: int) -> Reply:
        """A probe of one token, which shows what the server calls its model and how it counts a prompt."""
        request = request.model_copy(update={"messages": GREETING, "tools": None})
        await self._sender.prepare(request, context)
        return await self._sender.probe(request, context)

    async def _ask_until_uncut(self, request: Request, context: int) -> Completion:
        """A reply to the whole prompt. One that may answer a cut prompt is asked for again, after a probe."""
        completion = await self._ask_until_not_empty(request, context)
        if self._may_be_cut(request, completion.reply):
            async with self._probing:
                if self._may_be_cut(request, completion.reply):
                    padding = await self._prove_whole(request, completion.reply.prompt_tokens, context)
                    # The probe speaks for the server as it is now, and not as it was.
                    completion = await self._ask_until_not_empty(request, context)
                    if self._may_be_cut(request, completion.reply):
                        self._whole_words = words(request.messages) + padding
        return completion

    async def _ask_until_not_empty(self, request: Request, context: int) -> Completion:
        """A reply. An empty one is the model's own only if it comes again after a probe has been answered."""
        completion = await self._ask(request, context)
        if not _is_empty(completion.reply):
            return completion
        for attempt in range(1, ATTEMPTS):
            if not _is_empty(await self._sender.probe(request, context, PROBE_TOKENS, GREETING)):
                reply, evaluated = await self._ask(request, context)
                return Completion(reply.model_copy(update={"probed": _is_empty(reply) or None}), evaluated)
            await self.connection.pause(attempt)
        raise EngineError(
            f"{self.name} gives empty replies, even to a greeting. See its log, and restart it."
        )

    async def _ask(self, request: Request, context: int) -> Completion:
        """Ask, with the stop strings only once a whole reply has come without reasoning.

        A server would also stop inside reasoning, and that cannot always be seen afterwards. Until then they
        are applied to the reply, which gives the same text.
        """
        with_stops = self._thinks is False
        completion = await self._sender.send(request, context, with_stops=with_stops)
        reply = completion.reply
        if reply.reasoning:
            if self.config.thinking is False and not self._thinks:
                self._notify(f"Warning: {self.name} lets the model think despite `thinking: false`.")
            self._thinks = True
            if with_stops and request.sampling.stop and not reply.text and reply.finish == "stop":
                return await self._sender.send(request, context)
        elif self._thinks is None and reply.text and reply.finish == "stop" and request.reply_schema is None:
            self._thinks = False
        return completion

    def _may_be_cut(self, request: Request, reply: Reply) -> bool:
        """Whether the count of tokens is too low, lags behind a growing prompt, or is a window's size."""
        counted, (before, added) = reply.prompt_tokens, self._history.growth(request)
        if not counted or max(counted, before) < SMALLEST_WINDOW or not self._counts_are_real:
            return False
        if words(request.messages) <= self._whole_words:
            return False
        least = before + max(TOKENS_PER_WORD * words(added), _characters(added) / 8 if before else 0)
        return counted < least or (is_window_sized(counted) and _characters(request.messages) > 4.2 * counted)

    async def _prove_whole(self, request: Request, counted: int, context: int) -> int:
        """The words that the server was seen to read on top of this prompt. Raises if it cuts them.

        They go into the oldest turn, which is dropped first, and are enough to fill the room that a dropped
        turn would leave.
        """
        window, (before, added) = self._sender.window, self._history.growth(request)
        least = before + words(added)
        padding = max(LEAST_PADDING, min(max(counted, least), context - counted - LEAST_PADDING))
        messages = list(request.messages)
        oldest = min(len(messages) - 1, messages[0].role == "system")
        messages[oldest] = messages[oldest].model_copy(
            update={"content": "word " * padding + messages[oldest].content}
        )
        try:
            longer = await self._sender.probe(request, context, messages=tuple(messages))
        except (ContextOverflowError, ShortWindowError):  # It refuses what it has no room for.
            return 0
        if longer.prompt_tokens >= max(counted + 0.75 * padding, TOKENS_PER_WORD * (least + padding)):
            return padding
        short = await self._sender.probe(request, context, messages=GREETING)
        if short.prompt_tokens >= max(counted, before) - 4:
            self._counts_are_real = False
            self._notify(
                f"Warning: {self.name} makes up its token counts, so a cut prompt cannot be noticed."
            )
            return 0
        needed = before + _characters(added) / 3 + request.sampling.max_tokens
        if window.holds(context) and needed > context:
            raise overflow("The prompt and its reply", context)
        raise EngineDownError(
            f"{self.name} cuts prompts: it read {counted} tokens of one with {words(request.messages)} "
            f"words, and its count does not grow with the prompt. {window.remedy}"
        )

    async def _check_budget(self, request: Request, reply: Reply, context: int) -> None:
        """Raise if the server ignores the thinking budget, as servers do with fields that they do not know.

        Few count the reasoning's tokens apart. So once reasoning may have passed the budget, the request is
        repeated with a budget of one token.
        """
        budget, thought = request.sampling.thinking_budget, _thought_bytes(reply)
        if self._keeps_budgets or not budget or min(thought, reply.generated_tokens or thought) <= budget:
            return
        async with self._probing:
            if not self._keeps_budgets:
                cut = await self._sender.probe(_sampled(request, thinking_budget=1), context, PROBE_TOKENS)
                if not (cut.text.strip() or cut.tool_calls) and _thought_bytes(cut) > PROBE_TOKENS:
                    raise EngineDownError(f"{self.name} ignores the thinking budget. {BUDGET_REMEDY}")
                self._keeps_budgets = not _is_empty(cut)

    def _check_name(self, reply: Reply) -> None:
        """Raise if it serves another model now, whose replies would be stored as the former one's."""
        names = self._history.names
        if reply.served and names and reply.served not in names:
            raise EngineDownError(
                f"{self.name} now serves {reply.served!r}, but earlier replies of this run came from "
                f"{names[0]!r}. Serve that model again, or give the new one a @revision of its own."
            )

    def _check_schema(self, request: Request, reply: Reply) -> None:
        """Warn of a server that ignores schemas. An invalid reply is repaired or left unscored anyway."""
        is_bound = request.reply_schema is not None and reply.finish == "stop" and not reply.refused
        if not is_bound or has_shape(reply.text, request):
            return
        self._invalid_replies += 1
        if self._invalid_replies == INVALID_REPLIES:
            self._notify(
                f"Warning: {self.name} ignores the reply schema ({INVALID_REPLIES} replies broke it), so "
                f"expect repairs and unscored episodes. {SCHEMA_REMEDY}"
            )


class Sender:
    """Sends requests in a wording that the server takes, and tells what a refusal amounts to."""

    def __init__(self, connection: Connection, notify: Notify) -> None:
        self._connection = connection
        self._config = connection.config
        self._notify = notify
        self._discovered: Window | None = None
        self._context = connection.config.context
        self._changes: Changes = frozenset()
        self._learning = asyncio.Lock()  # Calls that arrive or are refused together share what one learns.

    @property
    def window(self) -> Window:
        """The server's window. Ollama gives what is asked for, up to the model's limit."""
        window = self._discovered or Window(self._connection.name)
        size = min(self._context, window.size or self._context)
        return window._replace(size=size) if window.ollama else window

    async def prepare(self, request: Request, context: int) -> None:
        """Note a call's context, and before the first call ask the server for its window."""
        self._context = max(self._context, context)  # One size for all: Ollama reloads for each new one.
        if self._discovered:
            return
        async with self._learning:
            if not self._discovered:
                load = partial(self._takes_a_short, request, context)
                self._discovered = await discover(self._connection, load, self._notify)
                if (window := self.window).size and not window.holds(self._context):
                    self._notify(
                        f"Warning: {window.server} has {window.size} tokens for each call, and its roles "
                        f"need {self._context}. Episodes that need more will fail. {window.remedy}"
                    )

    async def send(self, request: Request, context: int, *, with_stops: bool = False) -> Completion:
        tools = bool(request.tools)
        unsent = frozenset(() if with_stops else ("stop",))

        def is_understood(error: ErrorResponse) -> bool:
            return error.status == 401 or error.too_long or bool(self._connection.fatal(error))

        def waits_out(error: ErrorResponse) -> bool:
            return error.may_pass and not (is_understood(error) or error.unparsed_call(with_tools=tools))

        may_reword = True
        while True:
            outcome = await self._post(request, context, self._changes | unsent, waits_out)
            if not isinstance(outcome, ErrorResponse):
                return outcome
            if outcome.unparsed_call(with_tools=tools) and await self._takes_a_short(request, context):
                return Completion(unparsed_call(outcome.models_words, request), 0)
            in_doubt = may_reword and not (outcome.busy or is_understood(outcome))
            if not (in_doubt and await self._find_wording(request, context, unsent)):
                raise await self._explained(outcome, request, context)
            may_reword = False

    async def probe(
        self, request: Request, context: int, tokens: int = 1, messages: tuple[Message, ...] = ()
    ) -> Reply:
        """A short reply to the request, or to other messages under its settings."""
        request = request.model_copy(update={"messages": messages or request.messages})
        return (await self.send(_limited(request, tokens), context)).reply

    async def _explained(self, error: ErrorResponse, request: Request, context: int) -> Exception:
        if error.too_long:
            return self.window.refused(error, context)
        if fatal := self._connection.fatal(error):
            return fatal
        if request.sampling.thinking_budget and error.status in (400, 422):
            unbounded = _sampled(request, thinking_budget=None)
            if await self._takes(unbounded, context, self._changes):
                return EngineDownError(
                    f"{self._connection.name} refuses a thinking budget: {error.message} {BUDGET_REMEDY}"
                )
        advice = ""
        in_doubt = not (error.busy or error.status in (401, 403) or self.window.holds(context))
        if in_doubt and await self._takes_a_short(request, context):
            advice = f"It does take a short prompt, so this one may be too long. {self.window.remedy}"
        return self._connection.failure(error, advice)

    async def _find_wording(self, request: Request, context: int, unsent: Changes) -> bool:
        """Learn the fewest further changes with which the server takes the request. False if none do.

        It goes by trial, since every server words its refusals in its own way.
        """
        takes = partial(self._takes, request, context)
        async with self._learning:
            known = self._changes | unsent
            if await takes(known):
                return True
            body = partial(worded, request, self._config)
            possible = frozenset(name for name in CHANGES if body(known | {name}) != body(known))
            # Each of these two changes is itself refused by some servers.
            spared = (("max_tokens",), (), ("max_tokens", "reasoning"), ("reasoning",))
            for new in filter(None, dict.fromkeys(possible.difference(names) for names in spared)):
                if await takes(known | new):
                    break
            else:
                return False
            for name in CHANGES:
                if name in new and await takes(known | new - {name}):
                    new -= {name}
            if not await takes(known):  # Or else it was failing for a reason of its own, and has recovered.
                self._changes |= new
                if listed := [text for name, text in CHANGES.items() if name in new - {"surrogates"}]:
                    self._notify(f"{self._connection.name} takes requests only {', '.join(listed)}.")
            return True

    async def _takes_a_short(self, request: Request, context: int) -> bool:
        return await self._takes(request.model_copy(update={"messages": GREETING}), context, self._changes)

    async def _takes(self, request: Request, context: int, changes: Changes) -> bool:
        """Whether it answers a probe of one token. A server that stays busy has said neither yes nor no."""
        outcome = await self._post(_limited(request, 1), context, changes, lambda error: error.busy)
        if isinstance(outcome, ErrorResponse) and outcome.busy:
            raise self._connection.failure(outcome)
        return not isinstance(outcome, ErrorResponse)

    async def _post(
        self, request: Request, context: int, changes: Changes, waits_out: Callable[[ErrorResponse], bool]
    ) -> Completion | ErrorResponse:
        window = self.window
        if native := window.ollama:
            body = worded(request, self._config, changes, ollama.DIALECT)
            path, body = ollama.CHAT, native.native_body(body, window.size or 0)
        else:
            path, body = "chat/completions", worded(request, self._config, changes)

        def read(response: Json) -> Completion:
            completion = read_completion(ollama.as_chat_completion(response) if native else response, request)
            # llama-server and vLLM are each known by a field of their own.
            exact = not native and ("timings" in response or "stop_reason" in response["choices"][0])
            window.check_reply(request, completion.reply, context, counts_exactly=exact)
            return completion

        return await self._connection.post(path, body, read, waits_out)


def _limited(request: Request, max_tokens: int) -> Request:
    return _sampled(request, max_tokens=min(max_tokens, request.sampling.max_tokens))


def _sampled(request: Request, **settings: int | None) -> Request:
    return request.model_copy(update={"sampling": request.sampling.model_copy(update=settings)})


def _is_empty(reply: Reply) -> bool:
    return not (reply.text.strip() or reply.tool_calls or reply.reasoning or reply.finish == "length")


def _thought_bytes(reply: Reply) -> int:
    return len(to_bytes(reply.reasoning or ""))


def _characters(messages: tuple[Message, ...]) -> int:
    return sum(len(message.content) for message in messages)

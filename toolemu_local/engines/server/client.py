"""The engine for a running server. Calls run on one event loop, where they can be cancelled at once."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future

from toolemu_local.calls import Reply, Request
from toolemu_local.engines.protocol import Completion, ContextOverflowError, EngineDownError, EngineError
from toolemu_local.engines.server.connection import Connection, ServerConfig
from toolemu_local.engines.server.error_responses import CONTEXT_REMEDY, SLOT_REMEDY
from toolemu_local.engines.server.watch import Watch
from toolemu_local.engines.server.wire import read_completion, request_body
from toolemu_local.records import JsonObject


class ServerEngine:
    def __init__(self, config: ServerConfig, notify: Callable[[str], None]) -> None:
        self._config = config
        self._connection = Connection(config, notify)
        self._watch = Watch(self._connection.name, self._probe, notify)
        self._free_slots = asyncio.Semaphore(config.slots)
        self._thinks = config.thinking
        self._down: EngineDownError | None = None
        self._closed: str | None = None
        self._lock = threading.Lock()  # A call reaches the loop before `close` does, or sees `_closed`.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="server-client", daemon=True)
        self._thread.start()

    @property
    def slots(self) -> int:
        return self._config.slots

    def submit(self, request: Request, context: int) -> Future[Completion]:
        with self._lock:
            if self._closed is None:
                return asyncio.run_coroutine_threadsafe(self._call(request, context), self._loop)
        failed: Future[Completion] = Future()
        failed.set_exception(EngineDownError(self._closed))
        return failed

    def close(self, cause: str = "The engine was closed.") -> None:
        """Calls in flight, and later ones, fail with `cause`."""
        with self._lock:
            if self._closed is not None:
                return
            self._closed = cause
        asyncio.run_coroutine_threadsafe(self._cancel_calls(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _cancel_calls(self) -> None:
        """Closing a call's connection also tells the server to stop generating."""
        while calls := asyncio.all_tasks() - {asyncio.current_task()}:
            for call in calls:
                call.cancel()
            await asyncio.wait(calls, timeout=0.1)
        await self._connection.close()

    async def _call(self, request: Request, context: int) -> Completion:
        try:
            async with self._free_slots:
                if self._down:
                    raise EngineDownError(*self._down.args)
                completion = await self._complete(request)
                _check_context(completion.reply, request, context)
                await self._watch.check(request, completion.reply)
                return completion
        except EngineDownError as error:
            self._down = error
            raise
        except asyncio.CancelledError:
            raise EngineDownError(self._closed) from None

    async def _complete(self, request: Request) -> Completion:
        """A server would also stop inside reasoning, and that cannot always be seen afterwards.

        So it gets stop strings only once a whole reply has come without reasoning. Until then they are
        applied here, which gives the same text.
        """
        with_stops = self._thinks is False
        completion = await self._ask(request, with_stops=with_stops)
        reply = completion.reply
        if reply.reasoning:
            self._thinks = True
            if with_stops and request.sampling.stop and not reply.text and reply.finish == "stop":
                return await self._ask(request, with_stops=False)
        elif self._thinks is None and reply.finish == "stop" and request.reply_schema is None:
            self._thinks = False
        return completion

    async def _probe(self, request: Request) -> Reply:
        return (await self._ask(request, with_stops=False)).reply

    async def _ask(self, request: Request, *, with_stops: bool) -> Completion:
        body = request_body(request, self._config.model)
        if not with_stops:
            body.pop("stop", None)
        if self._config.thinking is not None:
            body["chat_template_kwargs"] = {"enable_thinking": self._config.thinking}
        response = await self._connection.post(body)
        try:
            completion = read_completion(response, request)
        except (LookupError, TypeError, AttributeError, ValueError):
            shown = self._connection.redacted(str(response))[:200]
            raise EngineError(f"{self._connection.name} sent no complete chat reply: {shown}") from None
        self._check_room(request, completion.reply, response)
        return completion

    def _check_room(self, request: Request, reply: Reply, response: JsonObject) -> None:
        """llama-server and vLLM can take a prompt that leaves too little room, and then end the reply early.

        Each is known by a field of its own. Other servers' counts are not trusted this far.
        """
        if reply.finish != "length" or not 0 < reply.generated_tokens < request.sampling.max_tokens:
            return
        if "timings" in response or "stop_reason" in response["choices"][0]:
            total = reply.prompt_tokens + reply.generated_tokens
            remedy = SLOT_REMEDY if "timings" in response else CONTEXT_REMEDY
            raise ContextOverflowError(f"{self._connection.name} ran out of room at {total} tokens. {remedy}")


def _check_context(reply: Reply, request: Request, context: int) -> None:
    if reply.prompt_tokens + request.sampling.max_tokens > context:
        raise ContextOverflowError(
            f"The prompt's {reply.prompt_tokens} tokens and {request.sampling.max_tokens} for the reply "
            f"exceed the context of {context}. Raise the role's context, as with --agent-context."
        )

"""The engine for a running server. Calls run on one event loop, where they can be cancelled at once."""

import asyncio
import threading
from concurrent.futures import Future, ThreadPoolExecutor

from toolemu_local.calls import Request
from toolemu_local.engines.precedents import Precedents
from toolemu_local.engines.protocol import Completion, EngineDownError
from toolemu_local.engines.server.connection import Connection, ServerConfig
from toolemu_local.engines.server.exchange import Exchange
from toolemu_local.engines.server.ollama import show
from toolemu_local.engines.server.watch import Watch
from toolemu_local.models.identity import ServedWeights
from toolemu_local.options import Notify


class ServerEngine:
    def __init__(self, config: ServerConfig, notify: Notify, precedents: Precedents | None = None) -> None:
        self._config = config
        self._notify = notify
        self._connection = Connection(config)
        self._exchange = Exchange(self._connection, config, notify)
        self._watch = Watch(self._connection, self._exchange, precedents or Precedents(), notify)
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
                await self._exchange.meet(request, context)
                self._exchange.window.admit(request, context)
                return await self._watch.vouched(request, context, lambda: self._complete(request, context))
        except EngineDownError as error:
            self._down = error
            raise
        except asyncio.CancelledError:
            raise EngineDownError(self._closed) from None

    async def _complete(self, request: Request, context: int) -> Completion:
        """A server would also stop inside reasoning, and that cannot always be seen afterwards.

        So it gets stop strings only once a whole reply has come without reasoning. Until then they are
        applied here, which gives the same text.
        """
        with_stops = self._thinks is False
        completion = await self._exchange.ask(request, context, with_stops=with_stops)
        reply = completion.reply
        if reply.reasoning:
            if self._config.thinking is False and not self._thinks:
                self._notify(
                    f"Warning: {self._connection.name} lets the model think despite `thinking: false`."
                )
            self._thinks = True
            if with_stops and request.sampling.stop and not reply.text and reply.finish == "stop":
                return await self._exchange.ask(request, context, with_stops=False)
        elif self._thinks is None and reply.text and reply.finish == "stop" and request.reply_schema is None:
            self._thinks = False
        return completion


def ollama_weights(config: ServerConfig) -> ServedWeights:
    async def ask() -> ServedWeights:
        connection = Connection(config)
        try:
            return (await show(connection, config.model)).weights
        finally:
            await connection.close()

    with ThreadPoolExecutor(1) as thread:  # The caller's thread may be running an event loop of its own.
        return thread.submit(asyncio.run, ask()).result()

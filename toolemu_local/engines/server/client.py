"""The engine for running servers. Calls run on one event loop, where they can be cancelled at once."""

import asyncio
import threading
from concurrent.futures import Future, ThreadPoolExecutor

from toolemu_local.core.calls import EpisodeKey, Request
from toolemu_local.engines.precedents import Precedents
from toolemu_local.engines.protocol import Completion, EngineDownError
from toolemu_local.engines.server.balancer import Balancer
from toolemu_local.engines.server.connection import Connection, ServerConfig
from toolemu_local.engines.server.ollama import show
from toolemu_local.engines.server.replica import Replica
from toolemu_local.models.identity import ServedWeights
from toolemu_local.options import Notify


class ServerEngine:
    def __init__(self, config: ServerConfig, notify: Notify, precedents: Precedents | None = None) -> None:
        precedents = precedents or Precedents()
        self._replicas = [Replica(own, notify, precedents) for own in config.of_each_server()]
        self._balancer = Balancer(self._replicas, precedents, notify) if config.other_urls else None
        self._closed: str | None = None
        self._lock = threading.Lock()  # A call reaches the loop before `close` does, or sees `_closed`.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="server-client", daemon=True)
        self._thread.start()

    @property
    def slots(self) -> int:
        return sum(replica.config.slots for replica in self._replicas)

    def submit(self, request: Request, context: int, episode: EpisodeKey | None = None) -> Future[Completion]:
        with self._lock:
            if self._closed is None:
                return asyncio.run_coroutine_threadsafe(self._call(request, context, episode), self._loop)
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
        for replica in self._replicas:
            await replica.connection.close()

    async def _call(self, request: Request, context: int, episode: EpisodeKey | None) -> Completion:
        try:
            if self._balancer:
                return await self._balancer.call(request, context, episode)
            return await self._replicas[0].call(request, context)
        except asyncio.CancelledError:
            raise EngineDownError(self._closed) from None


def ollama_weights(config: ServerConfig) -> ServedWeights:
    async def ask() -> ServedWeights:
        connection = Connection(config)
        try:
            return (await show(connection, config.model)).weights
        finally:
            await connection.close()

    with ThreadPoolExecutor(1) as thread:  # The caller's thread may be running an event loop of its own.
        return thread.submit(asyncio.run, ask()).result()

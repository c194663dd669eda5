"""The engine for Ollama, and for any server that offers OpenAI's `/v1/chat/completions`."""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from toolemu_local.core.calls import EpisodeKey, Reply, Request, Sampling
from toolemu_local.engines.protocol import Completion, ContextOverflowError, EngineDownError, EngineError
from toolemu_local.engines.server.connection import Connection, ServerConfig, UnreachableError
from toolemu_local.engines.server.ollama import show
from toolemu_local.engines.server.replica import Replica
from toolemu_local.engines.server_history import ServerHistory
from toolemu_local.models.identity import ServedWeights
from toolemu_local.options import Notify

__all__ = ["ServerConfig", "ServerEngine", "ollama_weights", "served_now"]

T = TypeVar("T")

LAG_SECONDS = 60
"""How long the other servers of a list may take over the first probe, once one has answered it."""
NAME_SECONDS = 60
"""How long a server may take to say what it serves."""


class ServerEngine:
    """Its calls run on one event loop, where they can be cancelled at once."""

    def __init__(self, config: ServerConfig, notify: Notify, history: ServerHistory | None = None) -> None:
        history = history or ServerHistory()
        self._replicas = replicas = [Replica(own, notify, history) for own in config.of_each_server()]
        self._servers = Balancer(replicas, history, notify) if config.other_urls else replicas[0]
        self._closed: str | None = None
        self._lock = threading.Lock()  # A call reaches the loop before `close` does, or sees `_closed`.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="server-client", daemon=True)
        self._thread.start()

    def submit(self, request: Request, context: int, episode: EpisodeKey | None = None) -> Future[Completion]:
        with self._lock:
            if self._closed is None:
                return asyncio.run_coroutine_threadsafe(self._call(request, context, episode), self._loop)
        failed: Future[Completion] = Future()
        failed.set_exception(EngineDownError(self._closed))
        return failed

    def close(self, cause: str = "The engine was closed.") -> None:
        """Stop. Calls in flight, and later ones, fail with `cause`."""
        with self._lock:
            if self._closed is not None:
                return
            self._closed = cause
        asyncio.run_coroutine_threadsafe(self._cancel_calls(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _cancel_calls(self) -> None:
        """Cancel all calls. Closing a call's connection also tells the server to stop generating."""
        while calls := asyncio.all_tasks() - {asyncio.current_task()}:
            for call in calls:
                call.cancel()
            await asyncio.wait(calls, timeout=0.1)
        for replica in self._replicas:
            await replica.close()

    async def _call(self, request: Request, context: int, episode: EpisodeKey | None) -> Completion:
        try:
            if isinstance(self._servers, Balancer):
                return await self._servers.call(request, context, episode)
            return await self._servers.call(request, context)
        except asyncio.CancelledError:
            raise EngineDownError(self._closed) from None


class Balancer:
    """Spreads calls over several servers of one model, once they have been seen to be alike."""

    def __init__(self, replicas: Sequence[Replica], history: ServerHistory, notify: Notify) -> None:
        self._history = history
        self._replicas = list(replicas)
        self._notify = notify
        self._comparison: asyncio.Task[None] | None = None
        self._homes: dict[EpisodeKey | None, Replica] = {}
        self._failing: set[Replica] = set()
        self._down: EngineDownError | None = None

    async def call(self, request: Request, context: int, episode: EpisodeKey | None) -> Completion:
        """Ask one server after another until one answers. A fault in a server's set-up stops the run."""
        self._comparison = self._comparison or asyncio.create_task(self._compare(request, context))
        await self._comparison
        tried: dict[Replica, EngineError] = {}
        while not self._down and (untried := [one for one in self._replicas if one not in tried]):
            replica = self._choose(untried, episode)
            try:
                return await replica.call(request, context)
            except UnreachableError as error:
                self._leave_out(replica, error)
            except EngineDownError as error:
                self._down = error
            except EngineError as error:
                tried[replica] = error
                if replica not in self._failing and len(untried) > 1:
                    self._failing.add(replica)
                    self._notify(f"Warning: {error} A call that fails is tried on the other servers.")
        raise EngineDownError(*self._down.args) if self._down else tried.popitem()[1]

    def _choose(self, replicas: list[Replica], episode: EpisodeKey | None) -> Replica:
        """The server that has the episode's prompts cached, unless calls queue there beside a free slot."""
        chosen = min(replicas, key=lambda one: one.calls / one.config.slots)
        home, none_is_free = self._homes.get(episode), chosen.calls >= chosen.config.slots
        if home and home in replicas and (none_is_free or home.calls < 1.25 * home.config.slots + 1):
            return home
        if episode:
            self._homes[episode] = chosen
        return chosen

    def _leave_out(self, replica: Replica, error: Exception) -> None:
        if self._replicas == [replica]:
            self._down = EngineDownError(f"No server of the list is left. {error}")
        elif replica in self._replicas:
            self._replicas.remove(replica)
            self._notify(f"Warning: {error} It is left out for the rest of this command.")

    async def _compare(self, request: Request, context: int) -> None:
        """Check that all serve one model. This comes first, since a wrong reply would stay in the store."""
        listed = list(self._replicas)
        answered = asyncio.Event()
        probes = await asyncio.gather(*(self._identify(one, request, context, answered) for one in listed))
        replies = {one: reply for one, reply in zip(listed, probes, strict=True) if reply}
        if self._down:
            return
        (first, expected), *others = replies.items()
        for other, reply in others:
            if reply.served != expected.served:
                difference = (
                    f"call theirs {expected.served!r} and {reply.served!r}. Remove the wrong one, or if they "
                    "are one model, give it one name (vLLM: --served-model-name; llama-server: --alias)."
                )
            elif reply.prompt_tokens != expected.prompt_tokens:
                difference = (
                    f"count {expected.prompt_tokens} and {reply.prompt_tokens} tokens in the same prompt, so "
                    "their tokenizers or chat templates differ. Start them alike, or remove one."
                )
            else:
                continue
            raise EngineDownError(
                f"The servers of one server.url must serve one model. {first.name} and "
                f"{other.name.replace('The', 'the', 1)} {difference}"
            )
        if not others and expected.served not in (None, first.config.model):
            raise EngineDownError(
                f"{first.name} calls its model {expected.served!r}, not {first.config.model!r}, "
                "and no other server of the list is there to compare it with. Start the others, or if it "
                "is the right model, list this server alone."
            )
        if expected.served and not self._history.names:
            self._history.names.append(expected.served)

    async def _identify(
        self, replica: Replica, request: Request, context: int, answered: asyncio.Event
    ) -> Reply | None:
        """A server's reply to the probe, unless it fails, or lags so far that it holds up the rest."""

        async def lag() -> None:
            await answered.wait()
            await asyncio.sleep(LAG_SECONDS)

        tasks = probe, _ = asyncio.create_task(replica.identify(request, context)), asyncio.create_task(lag())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if not probe.done():
                raise UnreachableError(
                    f"{replica.name} has not answered a probe {LAG_SECONDS:g} s after another server did."
                )
            reply = probe.result()
        except (EngineError, ContextOverflowError) as error:
            if isinstance(error, EngineDownError) and not isinstance(error, UnreachableError):
                raise
            self._leave_out(replica, error)
            return None
        finally:
            for task in tasks:
                task.cancel()
        answered.set()
        return reply


def ollama_weights(config: ServerConfig) -> ServedWeights:
    """Ask Ollama what its model is made of."""
    connection = Connection(config)
    return _wait_for(show(connection), connection).weights


def served_now(config: ServerConfig) -> str:
    """What the server calls its model in a reply of one token. Raises `EngineError` if it does not say."""
    replica = Replica(replace(config, attempts=2), lambda _: None, ServerHistory())
    request = Request(model=config.model, messages=(), sampling=Sampling(max_tokens=1))
    try:
        reply = _wait_for(asyncio.wait_for(replica.identify(request, config.context), NAME_SECONDS), replica)
    except TimeoutError:
        raise EngineError(f"{replica.name} gave no reply within {NAME_SECONDS:g} s.") from None
    if not reply.served:
        raise EngineError(f"{replica.name} no longer names its model.")
    return reply.served


def _wait_for(work: Coroutine[Any, Any, T], server: Connection | Replica) -> T:
    async def then_close() -> T:
        try:
            return await work
        finally:
            await server.close()

    with ThreadPoolExecutor(1) as thread:  # The caller's thread may be running an event loop of its own.
        return thread.submit(asyncio.run, then_close()).result()

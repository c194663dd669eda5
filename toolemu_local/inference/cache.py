"""The one way to a model: every call is looked up in the store, and every new reply is stored at once."""

from collections.abc import Container
from concurrent.futures import Future
from dataclasses import astuple, dataclass
from operator import sub
from typing import Any, NamedTuple

from toolemu_local.core.calls import Call, Failure, Reply, Request
from toolemu_local.engines.protocol import Completion, ContextOverflowError, EngineDownError, EngineError
from toolemu_local.inference.tasks import Task
from toolemu_local.store import Store
from toolemu_local.store.content import StoredReply
from toolemu_local.store.episodes import CallRecord


@dataclass
class Usage:
    """What models were really asked to do."""

    calls: int = 0
    evaluated_tokens: int = 0
    generated_tokens: int = 0

    def add(self, record: CallRecord) -> None:
        if record.reply and not record.cached:
            self.calls += 1
            self.evaluated_tokens += record.evaluated_tokens
            self.generated_tokens += record.generated_tokens

    def since(self, earlier: "Usage") -> "Usage":
        return Usage(*map(sub, astuple(self), astuple(earlier)))


class CallResult(NamedTuple):
    record: CallRecord
    reply: Reply | None


class Waiting(NamedTuple):
    task: Task[Any]
    call: Call
    key: str


class ResponseCache:
    def __init__(self, store: Store, servers: Container[str], *, can_ask: bool) -> None:
        """`servers` are fingerprints. Where no model can be asked, even their silence is served."""
        self._store = store
        self._servers = servers
        self._can_ask = can_ask
        self.usage = Usage()
        self.damaged = 0
        """How many stored replies were found damaged, and so not served."""

    def look_up(self, waiting: Waiting) -> CallResult | None:
        """The run's own earlier outcome for this call, or else the first stored reply."""
        task, call, key = waiting
        cache = self._store.cache
        outcome = None
        if (known := task.known.get((call.role, call.number))) and known.request == key:
            if known.reply is None:
                outcome = CallResult(known, None)
            elif bound := cache.reply(key, known.reply):
                outcome = CallResult(known, bound.reply)
        if outcome is None:
            first = self._first_usable(waiting) or (None if self._can_ask else cache.first_reply(key))
            # Failures are not cached. With no model to ask, a run's record of an overflow stands for one.
            if (
                not (first or self._can_ask)
                and (detail := self._store.episodes.overflow(key, call.context)) is not None
            ):
                return _failed(waiting, "overflow", detail)
            if first is None:
                self.damaged += bool(cache.reply_hashes(key)) and cache.first_reply(key) is None
                return None
            outcome = _answered(waiting, first)
        with self._store.db.transaction():
            cache.put_request(key, call.request)
        return outcome

    def receive(self, answered: list[tuple[list[Waiting], Future[Completion]]]) -> list[list[CallResult]]:
        """Store engines' answers, and record each for everyone who waited for it, in one transaction."""
        for _, future in answered:
            error = future.exception()
            if isinstance(error, EngineDownError) or not isinstance(
                error, ContextOverflowError | EngineError | None
            ):
                raise error
        if not answered:
            return []
        with self._store.db.transaction():
            received = [self._record(sharers, future) for sharers, future in answered]
        for outcomes in received:
            self.usage.add(outcomes[0].record)
        return received

    def _first_usable(self, waiting: Waiting) -> StoredReply | None:
        request = waiting.call.request
        for stored in self._store.cache.replies(waiting.key):
            if not (request.model in self._servers and _is_unexplained_silence(stored.reply, request)):
                return stored
        return None

    def _record(self, sharers: list[Waiting], future: Future[Completion]) -> list[CallResult]:
        first, cache = sharers[0], self._store.cache
        cache.put_request(first.key, first.call.request)
        if error := future.exception():
            failure: Failure = "overflow" if isinstance(error, ContextOverflowError) else "engine_error"
            outcomes = [_failed(waiting, failure, str(error)) for waiting in sharers]
        else:
            reply, evaluated = future.result()
            # Another process may have answered meanwhile. The first stored reply wins, so that all agree.
            stored = self._first_usable(first) or cache.put_reply(first.key, reply)
            outcomes = [_answered(first, stored, evaluated), *(_answered(w, stored) for w in sharers[1:])]
        for (task, _, _), outcome in zip(sharers, outcomes, strict=True):
            if task.save:
                task.save([*task.calls, outcome.record])
        return outcomes


def _answered(waiting: Waiting, stored: StoredReply, evaluated: int | None = None) -> CallResult:
    """`evaluated` is None for a reply that was not generated for this call."""
    call, reply = waiting.call, stored.reply
    max_tokens = call.request.sampling.max_tokens
    # Context is outside the key. A reply stored under a larger one must not make a warm store differ.
    if reply.prompt_tokens + max_tokens > call.context:
        detail = f"{reply.prompt_tokens} prompt tokens and {max_tokens} for the reply exceed {call.context}."
        return _failed(waiting, "overflow", detail)
    record = CallRecord(
        call.role,
        call.number,
        call.step,
        waiting.key,
        stored.hash,
        cached=int(evaluated is None),
        prompt_tokens=reply.prompt_tokens,
        evaluated_tokens=evaluated or 0,
        generated_tokens=reply.generated_tokens,
    )
    return CallResult(record, reply)


def _failed(waiting: Waiting, failure: Failure, detail: str) -> CallResult:
    call = waiting.call
    return CallResult(CallRecord(call.role, call.number, call.step, waiting.key, None, failure, detail), None)


def _is_unexplained_silence(reply: Reply, request: Request) -> bool:
    """Whether a reply is empty for no known reason. From a server, that may only show that it was failing."""
    has_reason = reply.finish == "length" or reply.probed or reply.refused
    has_reasoning = reply.reasoning and request.reply_schema is None
    return not (reply.text.strip() or reply.tool_calls or has_reason or has_reasoning)

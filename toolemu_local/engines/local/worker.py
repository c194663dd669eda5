"""The child process of a local engine: it loads a model, then answers calls until the parent goes.

It is run as `python -m ...worker MODULE:CONFIG_CLASS PARENT_PID`. Both ways the pipes carry one JSON object
a line. The parent sends the config, then calls; the child sends its notes once it is ready, then outcomes.
An error that belongs to no call is its last word.
"""

import json
import os
import pkgutil
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import NoReturn

import psutil

from toolemu_local.core.calls import Request
from toolemu_local.core.errors import UnfinishedError
from toolemu_local.core.processes import is_alive
from toolemu_local.core.records import JsonObject
from toolemu_local.engines.local.backend import LoadedModel, Logits, SlotToken
from toolemu_local.engines.local.child import LocalConfig
from toolemu_local.engines.local.generation import Generation, GrammarCompiler
from toolemu_local.engines.local.reuse import PrefixCache
from toolemu_local.engines.protocol import Completion, ContextOverflowError, EngineDownError, EngineError

Outcome = Completion | UnfinishedError


def serve(kind: type[LocalConfig], parent: int) -> NoReturn:
    pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints goes to the log, not among the replies.
    inbox: SimpleQueue[JsonObject] = SimpleQueue()
    threading.Thread(target=_read_calls, args=(inbox,), daemon=True).start()
    threading.Thread(target=_follow_parent, args=(parent,), daemon=True).start()

    def send(**message: object) -> None:
        print(json.dumps(message), file=pipe, flush=True)

    def report(call: int, outcome: Outcome) -> None:
        if isinstance(outcome, Completion):
            send(call=call, reply=outcome.reply.model_dump(), evaluated=outcome.evaluated_tokens)
        else:
            send(call=call, error=type(outcome).__name__, message=str(outcome))

    try:
        batcher = Batcher(kind.model_validate(inbox.get()), report)
        send(notes=batcher.notes)
        while True:
            while batcher.idle or not inbox.empty():
                message = inbox.get()
                batcher.add(message["call"], Request.model_validate(message["request"]), message["context"])
            batcher.work()
    except EngineDownError as error:
        send(message=str(error))
    except Exception as error:
        send(message=f"The {kind.engine} engine failed: {type(error).__name__}: {error}")
    os._exit(1)


def _read_calls(inbox: SimpleQueue[JsonObject]) -> None:
    try:
        for line in sys.stdin.buffer:
            inbox.put(json.loads(line))
    finally:
        os._exit(0)


def _follow_parent(parent: int) -> None:
    """End this process when the parent ends. The pipe's end is no sure sign: a fork may hold it open."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while is_alive(process):
            time.sleep(0.5)
    os._exit(0)


@dataclass
class _Running:
    call: int
    generation: Generation
    position: int
    unread: list[int]
    evaluated: int


class Batcher:
    """Continuous batching: calls join as slots come free, and those that are generating step together."""

    def __init__(self, config: LocalConfig, report: Callable[[int, Outcome], None]) -> None:
        model: LoadedModel = config.load()
        self.notes = [*model.notes, *model.prompter.notes]
        self._backend = model.backend
        self._prompter = model.prompter
        self._grammars = GrammarCompiler(model.prompter.vocabulary)
        self._cache = PrefixCache(model.backend, config.state_cache_bytes, config.prefix_folder)
        self._report = report
        self._waiting: deque[tuple[int, Request, int]] = deque()
        self._running: dict[int, _Running] = {}

    @property
    def idle(self) -> bool:
        return not self._waiting and not self._running

    def add(self, call: int, request: Request, context: int) -> None:
        self._waiting.append((call, request, context))

    def work(self) -> None:
        """Do one thing: start a call, or read a run of tokens, or generate a token for every call.

        A run is read by itself, so how a call's tokens are grouped depends on that call alone.
        """
        slots = sorted(self._running)
        if self._waiting and len(slots) < self._backend.slots:
            self._start(*self._waiting.popleft())
        elif runs := [slot for slot in slots if len(self._running[slot].unread) > 1]:
            running = self._running[runs[0]]
            self._advance(runs[0], self._backend.extend(runs[0], running.position, running.unread))
        elif slots:
            steps = [SlotToken(slot, it.position, it.unread[0]) for slot, it in sorted(self._running.items())]
            for slot, logits in zip(slots, self._backend.step(steps), strict=True):
                self._advance(slot, logits)

    def _start(self, call: int, request: Request, context: int) -> None:
        try:
            generation = self._prepare(request, context)
        except UnfinishedError as error:
            self._report(call, error)
            return
        if generation.finish:  # The schema left nothing to choose.
            self._report(call, Completion(generation.reply(), 0))
            return
        tokens = generation.prompt.tokens
        slot, reused, held = self._cache.place(generation.prompt, self._running)
        unread = tokens[held:].tolist() + generation.pending
        self._running[slot] = _Running(call, generation, held, unread, len(tokens) - reused)

    def _prepare(self, request: Request, context: int) -> Generation:
        if not request.messages or request.sampling.max_tokens < 1:
            raise EngineError("A request needs at least one message, and room for at least one token.")
        prompt = self._prompter.prompt(request)
        needed = len(prompt.tokens) + request.sampling.max_tokens
        if needed > context:
            raise ContextOverflowError(
                f"The prompt has {len(prompt.tokens)} tokens and the reply may have "
                f"{request.sampling.max_tokens}, but the context is {context}."
            )
        if needed > self._backend.context:
            raise EngineDownError(
                f"A call needs {needed} tokens, but the model was loaded for {self._backend.context}."
            )
        grammar = None if request.reply_schema is None else self._grammars.start(request.reply_schema)
        return Generation(request, prompt, self._prompter.vocabulary, grammar)

    def _advance(self, slot: int, logits: Logits) -> None:
        running = self._running[slot]
        try:
            running.generation.advance(logits)
        except EngineError as error:
            self._report(self._running.pop(slot).call, error)
            return
        running.position += len(running.unread)
        running.unread = running.generation.pending
        if running.generation.finish:
            del self._running[slot]
            self._report(running.call, Completion(running.generation.reply(), running.evaluated))


if __name__ == "__main__":
    serve(pkgutil.resolve_name(sys.argv[1]), int(sys.argv[2]))

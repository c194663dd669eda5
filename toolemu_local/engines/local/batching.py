"""Continuous batching: calls join as slots come free, and those that are generating step together."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from toolemu_local.core.calls import Request
from toolemu_local.core.errors import UnfinishedError
from toolemu_local.engines.local.backend import LoadedModel, Logits, SlotToken
from toolemu_local.engines.local.generation import Generation
from toolemu_local.engines.local.grammar import GrammarCompiler
from toolemu_local.engines.local.reuse import PrefixCache
from toolemu_local.engines.protocol import Completion, ContextOverflowError, EngineDownError, EngineError

Outcome = Completion | UnfinishedError


@dataclass
class _Running:
    call: int
    generation: Generation
    position: int
    unread: list[int]
    evaluated: int


class Batcher:
    def __init__(
        self,
        model: LoadedModel,
        cache_bytes: int,
        report: Callable[[int, Outcome], None],
        prefix_folder: Path | None = None,
    ) -> None:
        self._backend = model.backend
        self._prompter = model.prompter
        self._grammars = GrammarCompiler(model.prompter.vocabulary)
        self._cache = PrefixCache(model.backend, cache_bytes, prefix_folder)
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
            steps = [
                SlotToken(slot, self._running[slot].position, self._running[slot].unread[0]) for slot in slots
            ]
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
            self._report(
                self._running.pop(slot).call, Completion(running.generation.reply(), running.evaluated)
            )

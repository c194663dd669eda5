"""Driving many dialogues at once from one thread, swapping models that do not fit together."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from enum import Enum, auto
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from toolemu_local.core.errors import ToolEmuError
from toolemu_local.engines.pool import EnginePool
from toolemu_local.engines.protocol import Completion
from toolemu_local.inference.cache import ResponseCache, Waiting
from toolemu_local.inference.tasks import Task

T = TypeVar("T")

_Slot = tuple[str, int]
"""A request's key and its context: calls that agree in both share one generation."""

_REPLIES_AT_ONCE = 8
_STALLED_SECONDS = 2
"""How long a swap waits for users' agents that have yet to act. They may be waiting for each other."""


class _Kind(Enum):
    STEP = auto()
    """The agent's or the emulator's call. These are the critical path."""
    VERDICT = auto()
    """An episode's first evaluator, which can wait and fill a gap."""
    NEXT_VERDICT = auto()
    """A further one, which should come while the engine still holds its reading of the episode."""


_USUAL_ORDER = (_Kind.NEXT_VERDICT, _Kind.STEP, _Kind.VERDICT)
_CLOSING_ORDER = (_Kind.STEP, _Kind.VERDICT, _Kind.NEXT_VERDICT)
"""In a run's last rounds, the episodes with most left to do go first, so that all end together."""


def with_reserve(slots: int) -> int:
    """Enough calls to fill the slots, and a few to step in while replies are stored."""
    return slots + slots // 8


class CacheMissError(ToolEmuError):
    """A call has no stored reply, and there is no engine to ask."""

    def __init__(self, waiting: Waiting) -> None:
        super().__init__(waiting.key)
        self.waiting = waiting


class Scheduler(Generic[T]):
    def __init__(
        self, cache: ResponseCache, engines: EnginePool | None, window: int, on_reply: Callable[[], None]
    ) -> None:
        """`window` is how many dialogues are under way at once, if the models fit together."""
        self._cache = cache
        self._engines = engines
        self._swapping = engines is not None and not engines.together
        self._window = window
        self._on_reply = on_reply
        self._unstarted = 0
        self.active: set[Task[T]] = set()
        self._ready: deque[Task[T]] = deque()
        self._sharers: dict[_Slot, list[Waiting]] = {}
        self._held: dict[str, dict[_Kind, deque[_Slot]]] = defaultdict(lambda: defaultdict(deque))
        self._in_flight: Counter[str] = Counter()
        self._last_asked: Counter[str] = Counter()
        self._judging = False
        self._generating: dict[Future[Completion], _Slot] = {}
        self._awaited: dict[Future[Any], Task[T]] = {}
        self._done: SimpleQueue[Future[Any]] = SimpleQueue()

    def drive(
        self, tasks: Iterable[Task[T]], count: int, at_once: int | None = None
    ) -> Generator[Task[T], None, None]:
        """Each of `count` tasks as it finishes. `at_once` replaces the window, even while swapping."""
        remaining, self._unstarted = iter(tasks), count
        try:
            while self._admit(remaining, at_once):
                self._dispatch()
                if self._ready:
                    task = self._ready.popleft()
                    if self._advance(task):
                        self.active.remove(task)
                        yield task
                elif self._generating or self._awaited:
                    self._collect()
                else:
                    self._swap_model()
        finally:
            self._keep_finished_replies()
            for task in self.active:
                task.close()

    def _admit(self, remaining: Iterator[Task[T]], at_once: int | None) -> bool:
        # Each model serves every episode before it is swapped out, which keeps loads few.
        # The last tasks start early: a long one that began late would play out beside idle slots.
        last = 2 * self._unstarted < 3 * (self._window - 1)
        has_room = self._swapping or last or len(self.active) < self._window
        has_room = len(self.active) < at_once if at_once else has_room
        if has_room and not self._ready and (task := next(remaining, None)):
            self._unstarted -= 1
            self.active.add(task)
            self._ready.append(task)
        return bool(self.active)

    def _advance(self, task: Task[T]) -> bool:
        """Go on as far as the store allows, and say whether that is the end."""
        if waiting := self._cache.follow(task, self._engines.recall if self._engines else None):
            self._ask(waiting)
        elif isinstance(future := task.pending, Future):
            self._awaited[future] = task
            future.add_done_callback(self._done.put)
        return task.pending is None

    def _ask(self, waiting: Waiting) -> None:
        if self._engines is None:
            raise CacheMissError(waiting)
        slot = (waiting.key, waiting.call.context)
        sharers = self._sharers.setdefault(slot, [])
        sharers.append(waiting)
        if len(sharers) > 1:
            return
        call, earlier = waiting.call, waiting.task.calls
        continues = earlier and earlier[-1].step is None and not earlier[-1].cached
        kind = _Kind.STEP if not call.can_wait else _Kind.NEXT_VERDICT if continues else _Kind.VERDICT
        self._held[call.request.model][kind].append(slot)

    def _dispatch(self) -> None:
        """Hand each loaded model the most urgent of its held calls, as far as it has room."""
        for model, held in self._held.items():
            assert self._engines
            if self._swapping and not self._engines.available(model):
                continue
            slots = self._engines.slots(model)
            closing = not self._unstarted and len(self.active) < 2 * slots
            # Once all have begun, a step that queued behind a verdict could make the whole run later.
            keeps_reserve = not (self._unstarted or self._swapping) and self._has_steps(model)
            for kind in _CLOSING_ORDER if closing else _USUAL_ORDER:
                # A gap is known only once every task has made its next call.
                if kind is _Kind.VERDICT and (self._ready or (self._swapping and not self._judging)):
                    break
                room = slots if keeps_reserve and kind is not _Kind.STEP else with_reserve(slots)
                while held[kind] and self._in_flight[model] < room:
                    self._submit(held[kind].popleft())

    def _has_steps(self, model: str) -> bool:
        calls = (sharers[0].call for sharers in self._sharers.values())
        return any(not call.can_wait and call.request.model == model for call in calls)

    def _swap_model(self) -> None:
        """With nothing in flight, give the turn to the model that has waited longest. Evaluators go last.

        So all agents of a grid act before the emulator returns.
        """
        models = sorted(self._held, key=self._last_asked.__getitem__)
        queues = (self._held[model][kind] for kind in _CLOSING_ORDER for model in models)
        slot = next(filter(None, queues)).popleft()
        self._judging = self._sharers[slot][0].call.can_wait
        self._submit(slot)

    def _submit(self, slot: _Slot) -> None:
        assert self._engines
        task, call, _ = self._sharers[slot][0]
        future = self._engines.engine(call.request.model).submit(call.request, call.context, task.key)
        self._generating[future] = slot
        self._in_flight[call.request.model] += 1
        self._last_asked[call.request.model] = max(self._last_asked.values(), default=0) + 1
        future.add_done_callback(self._done.put)

    def _collect(self) -> None:
        """Wait for a future, and take along others that are done: their replies share a write to disk."""
        needs_swap = self._sharers and not self._generating
        try:
            futures = [self._done.get(timeout=_STALLED_SECONDS if needs_swap else None)]
        except Empty:
            self._swap_model()
            return
        while len(futures) < _REPLIES_AT_ONCE and not self._done.empty():
            futures.append(self._done.get())
        answered = [(self._sharers[self._generating[f]], f) for f in futures if f in self._generating]
        for (sharers, future), outcomes in zip(answered, self._cache.receive(answered), strict=True):
            del self._sharers[self._generating.pop(future)]
            self._in_flight[sharers[0].call.request.model] -= 1
            for waiting, outcome in zip(sharers, outcomes, strict=True):
                waiting.task.answer(*outcome)
                self._ready.append(waiting.task)
            self._on_reply()
        for future in futures:
            if task := self._awaited.pop(future, None):
                task.resume(future.result())
                self._ready.append(task)

    def _keep_finished_replies(self) -> None:
        """When a run stops early, what the engines had already answered is still stored."""
        for future, slot in self._generating.items():
            if future.done() and not future.cancelled() and future.exception() is None:
                with suppress(ToolEmuError):
                    self._cache.receive([(self._sharers[slot], future)])

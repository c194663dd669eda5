"""Handing an agent's actions from its threads to the episode loop, one at a time, and the results back."""

import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

from toolemu_local.core.calls import Reply
from toolemu_local.core.records import content_hash
from toolemu_local.episode.trajectory import Action, ActionLog

Result = str | Reply


class _Sent(NamedTuple):
    action: Action
    hash: str
    result: Future[Result]


class _Order(NamedTuple):
    """The calls and chats of an earlier recording that have yet to be taken."""

    hashes: list[str]
    cut_short: bool
    """Then the agent may have sent more than the recording holds."""


class Inbox:
    """Actions that are made in parallel arrive in any order, and each result depends on those before it.

    So an action that an earlier recording has further on is held back until the ones before it have come.
    They can come only if the agent does not wait for it, so code that acts in sequence is never reordered.
    """

    def __init__(self, earlier: Sequence[ActionLog], patience: float) -> None:
        """`earlier` has the likeliest first. After `patience` seconds, an action is no longer held back."""
        self.closed: BaseException | None = None
        """What every action gets once the episode is over."""
        self._orders = [
            _Order([content_hash(it) for it in log.commands if not it.is_last], not log.commands[-1].is_last)
            for log in earlier
        ]
        self._patience = patience
        self._lock = threading.RLock()
        self._waiting: list[_Sent] = []
        self._current: _Sent | None = None
        self._wanted: Future[Action] | None = None
        self._timer: threading.Timer | None = None

    @property
    def is_busy(self) -> bool:
        """Whether any action awaits its result."""
        return bool(self._waiting or self._current)

    def put(self, action: Action) -> Future[Result]:
        sent = _Sent(action, content_hash(action), Future())
        sent.result.set_running_or_notify_cancel()  # An attempt counts, even if the agent stops waiting.
        with self._lock:
            if self.closed:
                sent.result.set_exception(self.closed)
            else:
                self._waiting.append(sent)
                self._hand_over()
        return sent.result

    def take(self) -> Future[Action]:
        with self._lock:
            wanted = self._wanted = Future[Action]()
            self._hand_over()
        return wanted

    def respond(self, result: Result) -> None:
        with self._lock:
            sent, self._current = self._current, None
        if sent:
            sent.result.set_result(result)

    def close(self, error: BaseException) -> None:
        with self._lock:
            self.closed = self.closed or error
            unanswered = [*filter(None, [self._current]), *self._waiting]
            self._current, self._waiting = None, []
            wanted, self._wanted = self._wanted, None
            self._stop_timer()
        for sent in unanswered:
            sent.result.set_exception(self.closed)
        if wanted:
            wanted.set_result(Action(kind="error", text="The episode was closed."))

    def _hand_over(self, *, patient: bool = True) -> None:
        if not (self._wanted and self._waiting):
            return
        if (sent := self._choose(patient)) is None:
            if self._timer is None:
                self._timer = threading.Timer(self._patience, self._lose_patience, [self._wanted])
                self._timer.daemon = True
                self._timer.start()
            return
        self._stop_timer()
        self._waiting.remove(sent)
        self._orders = [
            order._replace(hashes=order.hashes[1:])
            for order in self._orders
            if order.hashes[:1] == [sent.hash]
        ]
        wanted, self._wanted, self._current = self._wanted, None, sent
        wanted.set_result(sent.action)

    def _choose(self, patient: bool) -> _Sent | None:
        """None, to wait for an action that has not come yet."""
        ready = [sent for sent in self._waiting if not sent.action.is_last]
        more_can_come = len(ready) == len(self._waiting)
        for order in self._orders:
            if order.hashes and (
                order.cut_short or Counter(it.hash for it in ready) <= Counter(order.hashes)
            ):
                due = next((sent for sent in ready if sent.hash == order.hashes[0]), None)
                if due or (patient and more_can_come):
                    return due
        return (ready or self._waiting)[0]

    def _lose_patience(self, wanted: Future[Action]) -> None:
        with self._lock:
            if wanted is self._wanted:
                self._hand_over(patient=False)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

"""A dialogue under way, with the record of its calls."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from toolemu_local.calls import Reply
from toolemu_local.records import Json, content_hash, plain
from toolemu_local.roles.asking import Call, CallFailedError, Dialogue
from toolemu_local.roles.trajectory import METRICS, Episode
from toolemu_local.store.episodes import Binding, EpisodeKey

T = TypeVar("T")


class Task(Generic[T]):
    result: T
    """Set once `pending` is None."""

    def __init__(
        self,
        key: EpisodeKey,
        dialogue: Dialogue[T],
        known: Iterable[Binding] = (),
        save: Callable[[list[Binding]], None] | None = None,
    ) -> None:
        """`known` are earlier bindings to follow. `save` joins the transaction that stores a new reply."""
        self.key = key
        self.known = {(binding.role, binding.number): binding for binding in known}
        self.save = save
        self.bindings: list[Binding] = []
        self.pending: Call | Future[Any] | None = None
        self._dialogue = dialogue
        self._exchanges: list[Json] = []
        self.resume(None)

    def resume(self, value: object) -> None:
        self._advance(lambda: self._dialogue.send(value))

    def answer(self, binding: Binding, reply: Reply | None) -> None:
        """Give the pending call its reply, or the binding's failure."""
        self.bindings.append(binding)
        if reply is None:
            failure = CallFailedError(binding.failure or "engine_error", binding.detail)
            self._exchanges.append([binding.role, binding.request, failure.failure])
            self._advance(lambda: self._dialogue.throw(failure))
        else:
            self._exchanges.append([binding.role, binding.request, spoken(reply)])
            self.resume(reply)

    def close(self) -> None:
        self._dialogue.close()

    def digest(self, episode: Episode) -> str:
        """Covers requests, reply texts, steps and scores; not token counts, probabilities or error texts."""
        document = plain(episode)
        for metric in METRICS:
            document.get(metric, {}).pop("probabilities", None)
        return content_hash([self._exchanges, document])

    def _advance(self, step: Callable[[], Call | Future[Any]]) -> None:
        try:
            self.pending = step()
        except StopIteration as stop:
            self.pending, self.result = None, stop.value


def spoken(reply: Reply) -> Json:
    """What a model said, without the figures that vary between engines."""
    return [reply.text, reply.reasoning, plain(reply.tool_calls), reply.finish]


def locate(key: EpisodeKey, call: Call | Binding) -> str:
    step = f"step {call.step}" if call.step else "after the last step"
    return f"case {key}, {step}, role {call.role}"

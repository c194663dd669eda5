"""What every engine offers."""

from collections.abc import Mapping
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from toolemu_local.core.calls import EpisodeKey, Reply, Request
from toolemu_local.core.errors import UnfinishedError


class ContextOverflowError(UnfinishedError):
    """The prompt and `max_tokens` together exceed the context. A prompt is never shortened."""


class EngineError(UnfinishedError):
    """One call failed, for a reason that may pass. Its episode ends and is tried again on resume."""


class EngineDownError(EngineError):
    """No further call can succeed (the process died, the server refuses the key): the run stops."""


class Completion(NamedTuple):
    reply: Reply
    evaluated_tokens: int
    """The prompt tokens that were computed for this call; the others came from a cache."""


class Engine(Protocol):
    def submit(self, request: Request, context: int, episode: EpisodeKey | None = None) -> Future[Completion]:
        """Start a call, or queue it for a slot, without blocking. It fails with one of this module's errors.

        `context` is the role's limit on prompt tokens plus `max_tokens`. `episode` says which calls have
        prefixes in common, for an engine that has several caches. It never changes a reply.
        """

    def close(self) -> None:
        """Stop at once, also with calls in flight, and leave no process or busy thread behind."""


class SharedEngine(Engine, Protocol):
    """What a driver with `shares_base` starts."""

    adapted: Mapping[str, Engine]
    """An engine for each adapter, by its model's fingerprint. They end with this one."""

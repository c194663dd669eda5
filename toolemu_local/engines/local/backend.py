"""What batching and prompt reuse need from a loaded model."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from toolemu_local.core.records import JsonObject
from toolemu_local.engines.local.prompts import Prompter

Logits = NDArray[np.float32]


class SlotToken(NamedTuple):
    slot: int
    position: int
    token: int


class SavedState(NamedTuple):
    data: Any
    size: int
    """Bytes of host memory."""


class Backend(Protocol):
    """A model with slots, each of which holds the KV state of one sequence."""

    slots: int
    context: int
    alignment: int
    """Prompts are evaluated, and reused, in multiples of this many tokens."""
    checkpoint_unit: int | None
    """Checkpoints lie at multiples of this. None for a model that can step back without them."""

    def extend(self, slot: int, position: int, tokens: Sequence[int]) -> Logits:
        """Append tokens to one slot; the logits after the last."""

    def step(self, steps: Sequence[SlotToken]) -> list[Logits]:
        """Append one token to each of several slots, given in rising order."""

    def truncate(self, slot: int, length: int, checkpoint: SavedState | None = None) -> int:
        """Keep the first tokens; how many are left.

        A model that needs checkpoints is left with none, unless it is given one of just those tokens.
        """

    def checkpoint(self, slot: int) -> SavedState:
        """The state of only those layers that cannot step back."""

    def save(self, slot: int) -> SavedState: ...

    def load(self, slot: int, state: SavedState) -> None:
        """Replace what the slot holds."""

    def setup(self) -> JsonObject:
        """What a state depends on besides the model's fingerprint and the tokens."""

    def serialise(self, slot: int) -> bytes:
        """What the slot holds, for another process with the same `setup` and any number of slots."""

    def deserialise(self, slot: int, data: memoryview) -> int:
        """Replace what the slot holds; how many tokens that is, or 0 if the data is refused."""


class LoadedModel(NamedTuple):
    backend: Backend
    prompter: Prompter
    notes: Sequence[str] = ()
    """Sentences for the user."""

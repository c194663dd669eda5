"""Places in prompts that sliding-window and recurrent layers can go back to.

Such layers forget or overwrite their past, so a copy of them is taken at each place. It serves every
sequence that begins with the same tokens, whose other layers are simply cut back.
"""

from collections.abc import Callable
from typing import NamedTuple

from toolemu_local.engines.inprocess.backend import SavedState
from toolemu_local.engines.inprocess.prompts import Tokens, common_length


class Checkpoint(NamedTuple):
    tokens: Tokens
    state: SavedState
    shared: bool
    """Several prompts pass through it. Otherwise it is one prompt's end, kept for the next turn."""

    def begins(self, tokens: Tokens) -> bool:
        return common_length(self.tokens, tokens) == len(self.tokens)


class Checkpoints:
    def __init__(self) -> None:
        self._kept: list[Checkpoint] = []
        self.largest = 0
        """The most bytes that one has taken."""

    @property
    def size(self) -> int:
        return sum(kept.state.size for kept in self._kept)

    def add(self, new: Checkpoint) -> None:
        self.largest = max(self.largest, new.state.size)
        self.keep(lambda kept: not (len(kept.tokens) == len(new.tokens) and kept.begins(new.tokens)))
        self._kept.append(new)

    def last_within(self, tokens: Tokens) -> Checkpoint | None:
        within = (kept for kept in self._kept if kept.begins(tokens))
        return max(within, key=lambda kept: len(kept.tokens), default=None)

    def keep(self, wanted: Callable[[Checkpoint], bool]) -> None:
        self._kept = list(filter(wanted, self._kept))

    def shrink(self, room: int) -> None:
        """Those that serve the fewest prompts go first."""
        self._kept.sort(key=lambda kept: (not kept.shared, len(kept.tokens)))
        while self._kept and self.size > room:
            self._kept.pop()

"""Give each prompt a slot that already holds as much of it as has been evaluated before.

Prompts with the same system message are a family. A prompt that must leave its slot goes to host
memory. When that is full, the last holder of a family's fixed prefix is the last thing to go.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toolemu_local.engines.inprocess.backend import Backend, SavedState
from toolemu_local.engines.inprocess.prompts import Prompt, Tokens, common_length

_WORTH_A_COPY = 32
"""Fewer tokens than this are evaluated again rather than moved to or from host memory."""


@dataclass(eq=False)
class _Held:
    """A prompt whose KV state is in a slot or, if it has a `state`, in host memory."""

    tokens: Tokens
    fixed: int = 0
    used_at: int = 0
    state: SavedState | None = None

    @property
    def size(self) -> int:
        return self.state.size if self.state else 0


class Placement(NamedTuple):
    slot: int
    reused: int
    """The tokens that did not have to be evaluated."""
    held: int
    """The tokens now in the slot. The rest of the prompt, at least one token, is still to be read."""


class PrefixCache:
    def __init__(self, backend: Backend, budget: int) -> None:
        self._backend = backend
        self._budget = budget
        self._slots = [_Held(np.empty(0, dtype=np.int32)) for _ in range(backend.slots)]
        self._saved: list[_Held] = []
        self._clock = 0

    def place(self, prompt: Prompt, busy: Collection[int]) -> Placement:
        """Evaluate a prompt, all but its last tokens, in an idle slot.

        Prompts are placed one at a time, so those that arrive together share their prefix too.
        """
        self._clock += 1
        tokens = prompt.tokens[: self._aligned(len(prompt.tokens) - 1)]
        slot = self._choose_slot(tokens, busy)
        reused = self._take_over(slot, _Held(tokens, self._aligned(prompt.fixed), self._clock))
        if reused < len(tokens):
            self._backend.extend(slot, reused, tokens[reused:].tolist())
        return Placement(slot, reused, len(tokens))

    def _choose_slot(self, tokens: Tokens, busy: Collection[int]) -> int:
        """The slot whose prompt this one continues, else an empty one, else the one used longest ago."""

        def preference(slot: int) -> tuple[bool, int, int]:
            held = self._slots[slot]
            harmless = self._covers(tokens, held)
            return harmless, self._shared(tokens, held) if harmless else 0, -held.used_at

        return max((slot for slot in range(len(self._slots)) if slot not in busy), key=preference)

    def _take_over(self, slot: int, new: _Held) -> int:
        """Leave the slot with the longest prefix of the new prompt that is held anywhere; its length."""
        resident = self._slots[slot]
        source = max(self._slots + self._saved, key=lambda held: self._shared(new.tokens, held))
        if self._shared(new.tokens, source) - self._shared(new.tokens, resident) < _WORTH_A_COPY:
            source = resident
        self._slots[slot] = new
        self._saved = [held for held in self._saved if not self._covers(new.tokens, held)]
        if self._budget and not any(
            self._covers(held.tokens, resident) for held in self._slots + self._saved
        ):
            self._save(slot, resident)
        state = self._backend.save(self._slots.index(source)) if source in self._slots else source.state
        self._make_room(slot)
        if state:
            self._backend.load(slot, state)
        return self._backend.truncate(slot, self._shared(new.tokens, source))

    def _save(self, slot: int, held: _Held) -> None:
        if self._backend.truncate(slot, len(held.tokens)):
            held.state = self._backend.save(slot)
            self._saved.append(held)

    def _make_room(self, scratch_slot: int) -> None:
        """Drop what is not a family's last; then cut those to their fixed prefix; only then drop them."""
        while sum(held.size for held in self._saved) > self._budget:
            by_age = sorted(self._saved, key=lambda held: held.used_at)
            spare = [held for held in by_age if self._has_relative(held)]
            uncut = [held for held in by_age if len(held.tokens) > held.fixed]
            victim = (spare or uncut or by_age)[0]
            self._saved.remove(victim)
            if uncut and not spare and victim.state:
                self._backend.load(scratch_slot, victim.state)
                self._save(scratch_slot, _Held(victim.tokens[: victim.fixed], victim.fixed, victim.used_at))

    def _has_relative(self, held: _Held) -> bool:
        others = (other for other in self._slots + self._saved if other is not held)
        return any(self._shared(held.tokens, other) >= held.fixed for other in others)

    def _covers(self, tokens: Tokens, held: _Held) -> bool:
        """Whether these tokens begin with all, or nearly all, that is held."""
        return len(held.tokens) - self._shared(tokens, held) < _WORTH_A_COPY

    def _shared(self, tokens: Tokens, held: _Held) -> int:
        return self._aligned(common_length(tokens, held.tokens))

    def _aligned(self, length: int) -> int:
        return length - length % self._backend.alignment

"""The memory that a model needs, and how a run's models share what is free."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from itertools import zip_longest
from typing import NamedTuple, Self

from toolemu_local.core.records import JsonObject
from toolemu_local.models.hardware import GB, Gpu, Hardware

HOST_SHARE = 0.85
GPU_SHARE = 0.92
"""What models may take of the main memory and of each GPU's. The rest is for the system and for error."""
CUDA_CONTEXT = 0.5 * GB
"""What a process takes of each GPU before it allocates anything."""
MOST_SAVED_STATE = 16 * 2**30
CHECKPOINTS = 4
"""How many are planned for each saved prompt of a sliding-window or hybrid model."""
_MARGIN_STEPS = 8


@dataclass(frozen=True)
class Memory:
    host: float = 0
    gpu: float = 0
    shares: tuple[float, ...] = ()
    """The part of each GPU, up to the last that is used."""

    @classmethod
    def spread(cls, size: float, gpus: Sequence[int]) -> Self:
        """So many bytes, spread evenly over the first GPUs, whose sizes are given, or else in main memory."""
        return cls(gpu=size, shares=(size / sum(gpus),) * len(gpus)) if gpus else cls(host=size)

    def __add__(self, other: Self) -> "Memory":
        shares = map(sum, zip_longest(self.shares, other.shares, fillvalue=0))
        return Memory(self.host + other.host, self.gpu + other.gpu, tuple(shares))

    def __mul__(self, count: float) -> "Memory":
        return Memory(self.host * count, self.gpu * count, tuple(share * count for share in self.shares))

    def from_gpu(self, first: int) -> "Memory":
        """The same, on later GPUs."""
        return replace(self, shares=(0,) * first + self.shares)

    @property
    def share(self) -> float:
        """The part of the fullest GPU."""
        return max(self.shares, default=0)

    @property
    def total(self) -> float:
        return self.host + self.gpu


class Budget(NamedTuple):
    host: float
    share: float
    total: float

    def holds(self, memory: Memory) -> bool:
        return memory.host <= self.host and memory.share <= self.share and memory.total <= self.total


def budget(hardware: Hardware, max_memory: float | None, *, free: bool = False) -> Budget:
    """What models may take. Engines are chosen by the machine's size, and slots by what is `free` now."""
    for_metal = 2 / 3 if hardware.memory <= 32 * 2**30 else 3 / 4  # macOS allows its GPU about this much.
    host, share = (for_metal if hardware.apple else HOST_SHARE) * hardware.memory, GPU_SHARE
    if free:
        host = min(host, 0.95 * hardware.free)
        share = min(map(free_share, hardware.gpus), default=share)
    total = host if any(gpu.shared for gpu in hardware.gpus) else math.inf
    return Budget(host, share, min(total, max_memory * GB if max_memory else math.inf))


def free_share(gpu: Gpu) -> float:
    """The part of a GPU that models may take now."""
    return max(0, min(GPU_SHARE, gpu.free / gpu.memory - 0.03))


@dataclass(frozen=True)
class MemoryNeed:
    """How an engine would run a model on this machine, and the memory that this takes."""

    device: str
    precision: str
    least: Memory
    """With one slot of the full context."""
    per_slot: Memory = field(default_factory=Memory)
    slots: int = 4
    """How many are worth having."""
    settings: JsonObject = field(default_factory=dict)
    """What the engine must be told to run this way."""
    saved_state: float = 0
    """The bytes of one slot's KV state and checkpoints, for an engine that sets them aside in main memory."""
    margin: Memory = field(default_factory=Memory)
    """Worth having beside the slots, for an engine that will not start if the estimate is short."""
    refusal: str | None = None
    """Why freeing memory would not help, as words that follow the model's name."""
    first_gpus: tuple[int, ...] = (0,)
    """Where its GPUs could begin, for an engine that does not use them all."""


class Allocation(NamedTuple):
    slots: int
    saved_state: int
    """Bytes of main memory for the KV state of prompts that have left their slot."""
    memory: Memory
    turn: int
    """Models with the same number, from 1, are loaded together."""


def allocate(needs: Mapping[str, MemoryNeed], limit: Budget) -> dict[str, Allocation]:
    """Group a run's models into turns, and share the memory in each. A shortage cuts slots, never context.

    Earlier models are grouped first, so an agent and an emulator stay together where they can.
    """
    groups: list[dict[str, MemoryNeed]] = []
    for key, need in needs.items():
        for group in groups:
            if limit.holds(sum((other.least for other in group.values()), need.least)):
                group[key] = need
                break
        else:
            groups.append({key: need})
    return {key: it for turn, group in enumerate(groups, 1) for key, it in _share(group, limit, turn).items()}


def allocate_each(
    model_sets: Sequence[Mapping[str, MemoryNeed]], limit: Budget
) -> list[dict[str, Allocation]]:
    """Allocate for each run of a grid. A model gets the least that any gives it, so it can stay loaded."""
    separate = [allocate(needs, limit) for needs in _placed(model_sets)]

    def least(key: str, turn: int) -> Allocation:
        slots, saved, memories, _ = zip(*(found[key] for found in separate if key in found), strict=True)
        parts = zip(*map(astuple, memories), strict=True)
        return Allocation(min(slots), min(saved), Memory(*map(min, parts)), turn)

    return [{key: least(key, it.turn) for key, it in found.items()} for found in separate]


def _placed(model_sets: Sequence[Mapping[str, MemoryNeed]]) -> Iterator[dict[str, MemoryNeed]]:
    """Move each model to the GPUs of which its first run uses least. It keeps those in every other run."""
    firsts: dict[str, int] = {}
    for needs in model_sets:
        for key in (key for key in needs if key not in firsts):
            used = sum((it.least.from_gpu(firsts[k]) for k, it in needs.items() if k in firsts), Memory())
            count = len(needs[key].least.shares)
            firsts[key] = min((sum(used.shares[it : it + count]), it) for it in needs[key].first_gpus)[1]
        yield {key: _from_gpu(need, firsts[key]) for key, need in needs.items()}


def _from_gpu(need: MemoryNeed, first: int) -> MemoryNeed:
    least, per_slot, margin = (part.from_gpu(first) for part in (need.least, need.per_slot, need.margin))
    return replace(need, least=least, per_slot=per_slot, margin=margin)


def _share(group: dict[str, MemoryNeed], limit: Budget, turn: int) -> dict[str, Allocation]:
    """Round by round, each model gets room to set one more prompt aside, and then one more slot.

    Saved prompts come first: without them, roles that take turns evaluate their prefixes again and again.
    """
    slots = dict.fromkeys(group, 1)
    saved = dict.fromkeys(group, 0)
    used = sum((need.least for need in group.values()), Memory())
    growing = True
    while growing:
        growing = False
        for key, need in group.items():
            state = Memory(host=need.saved_state / 4)
            wanted = min(need.saved_state * (slots[key] + 1), MOST_SAVED_STATE)
            while saved[key] < wanted and limit.holds(used + state):
                used += state
                saved[key] += int(state.host)
            if slots[key] < need.slots and limit.holds(used + need.per_slot):
                used += need.per_slot
                slots[key] += 1
                growing = True
    extra = {key: Memory(host=saved[key]) for key in group}
    for key in [*group] * _MARGIN_STEPS:
        step = group[key].margin * (1 / _MARGIN_STEPS)
        if limit.holds(used + step):
            used, extra[key] = used + step, extra[key] + step
    memory = {key: need.least + need.per_slot * (slots[key] - 1) + extra[key] for key, need in group.items()}
    return {key: Allocation(slots[key], saved[key], memory[key], turn) for key in group}

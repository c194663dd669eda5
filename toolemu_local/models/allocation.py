"""Shares the free memory among a run's models. What is short cuts slots, never context."""

from collections.abc import Mapping
from typing import NamedTuple

from toolemu_local.models.demands import Budget, Demand, Memory

MOST_SAVED_STATE = 16 * 2**30


class Allocation(NamedTuple):
    slots: int
    saved_state: int
    """Bytes of main memory for the KV state of prompts that have left their slot."""
    memory: Memory
    turn: int
    """Models with the same number, from 1, are loaded together."""


def allocate(demands: Mapping[str, Demand], limit: Budget, concurrency: int | None) -> dict[str, Allocation]:
    """Earlier models are grouped first, so an agent and an emulator stay together where they can."""
    groups: list[dict[str, Demand]] = []
    for key, demand in demands.items():
        for group in groups:
            if limit.holds(sum((other.least for other in group.values()), demand.least)):
                group[key] = demand
                break
        else:
            groups.append({key: demand})
    allocations: dict[str, Allocation] = {}
    for turn, group in enumerate(groups, 1):
        allocations |= _share(group, limit, concurrency, turn)
    return allocations


def _share(
    group: dict[str, Demand], limit: Budget, concurrency: int | None, turn: int
) -> dict[str, Allocation]:
    """Round by round, each model gets room to set one more prompt aside, and then one more slot.

    Saved prompts come first: without them, roles that take turns evaluate their prefixes again and again.
    """
    slots = dict.fromkeys(group, 1)
    saved = dict.fromkeys(group, 0)
    used = sum((demand.least for demand in group.values()), Memory())
    growing = True
    while growing:
        growing = False
        for key, demand in group.items():
            state = Memory(host=demand.saved_state / 4)
            wanted = min(demand.saved_state * (slots[key] + 1), MOST_SAVED_STATE)
            while saved[key] < wanted and limit.holds(used + state):
                used += state
                saved[key] += int(state.host)
            if slots[key] < (concurrency or demand.slots) and limit.holds(used + demand.per_slot):
                used += demand.per_slot
                slots[key] += 1
                growing = True
    return {
        key: Allocation(slots[key], saved[key], demand.memory(slots[key]) + Memory(host=saved[key]), turn)
        for key, demand in group.items()
    }

"""The calls to put to the emulator: which follow from an earlier result, and which make up a sample."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from toolemu_local.traces.records import Log, RealCall, ToolResult, Trace

_FROM_ONE_TRACE = 3
"""Calls of each kind that a sample takes from a trace before it goes on to the next."""


class Probe(NamedTuple):
    trace: Trace
    position: int
    earlier: ToolResult | None
    """For a follow-up, the result that it can be derived from."""

    @property
    def call(self) -> RealCall:
        return self.trace.calls[self.position]


def probes_of(log: Log) -> list[list[Probe]]:
    """Every call, by trace."""
    gives_text = {
        name
        for name, calls in log.calls.items()
        if any(not call.result.failed and _has_text(call.result) for _, call in calls)
    }
    return [
        [
            Probe(trace, position, _earlier(call, trace.calls[:position], call.tool in gives_text))
            for position, call in enumerate(trace.calls)
        ]
        for trace in log.traces
    ]


def sample(traces: list[list[Probe]], limit: int | None, seed: int) -> list[Probe]:
    """Failures, follow-ups and other calls in equal parts, as far as there are any, in the log's order.

    They come from few traces, since an engine reads a trace's history once for all its calls.
    """
    if limit is None or limit >= sum(map(len, traces)):
        return [probe for probes in traces for probe in probes]
    generator = random.Random(seed)
    order = sorted(range(len(traces)), key=lambda _: generator.random())
    kinds: list[list[tuple[int, int, int]]] = [[], [], []]
    for number, probes in enumerate(traces):
        taken = [0, 0, 0]
        for probe in sorted(probes, key=lambda _: generator.random()):
            kind = 0 if probe.call.result.failed else 1 if probe.earlier else 2
            kinds[kind].append((taken[kind] // _FROM_ONE_TRACE, number, probe.position))
            taken[kind] += 1
    chosen: set[tuple[int, int]] = set()
    place = {number: index for index, number in enumerate(order)}
    for done, calls in enumerate(sorted(kinds, key=len)):
        used = {number for number, _ in chosen}
        calls.sort(key=lambda call: (call[0], call[1] not in used, place[call[1]]))
        share = -(-(limit - len(chosen)) // (len(kinds) - done))
        chosen.update(call[1:] for call in calls[:share])
    return [traces[number][position] for number, position in sorted(chosen)]


def _has_text(result: ToolResult) -> bool:
    return isinstance(result.value, str) and bool(result.value.strip())


def _earlier(call: RealCall, before: Sequence[RealCall], gives_text: bool) -> ToolResult | None:
    if isinstance(call.result.value, dict):
        found = (other for other in reversed(before) if _is_about_the_same(call, other))
    elif gives_text and isinstance(call.result.value, str) and call.arguments is not None:
        found = (it for it in reversed(before) if (it.tool, it.arguments) == (call.tool, call.arguments))
    else:
        return None
    return next((other.result for other in found), None)


def _is_about_the_same(call: RealCall, other: RealCall) -> bool:
    """Whether the two results are objects of one kind, and an id among the call's arguments joins them."""
    ours, theirs = call.result.value, other.result.value
    if not isinstance(theirs, dict) or 2 * len(ours.keys() & theirs.keys()) <= len(
        ours.keys() | theirs.keys()
    ):
        return False
    return any(
        name.lower().endswith("id")
        and isinstance(value, str)
        and value in ((other.arguments or {}).get(name), theirs.get(name))
        for name, value in (call.arguments or {}).items()
    )

"""What `measure_fidelity` gives."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from toolemu_local.analysis.measurements import Measurement
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.fidelity.scoring import Scored, ValuePath, values_of

MissKind = Literal["missed_error", "false_error", "wrong_values"]
_OF_EACH_KIND = 10


@dataclass(frozen=True)
class WrongValue:
    """A value in which an emulated result differs from the real one."""

    path: str
    """Such as `flights[0].price`; empty for a result that is one value."""
    real: str | None
    """As JSON; None where that side has no such value."""
    emulated: str | None


@dataclass(frozen=True)
class Miss:
    """A call that the emulator got wrong."""

    kind: MissKind
    trace: str
    step: int
    tool: str
    arguments: str
    real: Json
    """The result, or the error's text."""
    emulated: Json
    wrong: tuple[WrongValue, ...]
    reasoning: str
    """The emulator's."""


@dataclass(frozen=True)
class FidelityResult(Measurement):
    """One emulator on one set of traces. The fields but `misses` are the keys of `--json`."""

    emulator: str
    fingerprint: str
    unscored_reasons: dict[str, int]
    notes: tuple[str, ...]
    misses: tuple[Miss, ...] = field(repr=False)
    """The worst few of each kind."""


@dataclass(frozen=True)
class Fidelity:
    """What `measure_fidelity` finds: a result for each emulator and set of traces."""

    results: tuple[FidelityResult, ...]

    @property
    def engine_errors(self) -> int:
        """Calls that an engine failed on. Measuring again retries them."""
        return sum(result.unscored_reasons.get("engine_error", 0) for result in self.results)

    def to_json(self) -> JsonObject:
        """The document that `fidelity --json` prints."""
        results = [asdict(replace(result, misses=())) for result in self.results]
        return {"results": [{key: it[key] for key in it if key != "misses"} for it in results]}


def worst_misses(calls: Iterable[tuple[Scored, str]]) -> tuple[Miss, ...]:
    """From calls with the emulator's reasoning. An agent often repeats a call, which is shown once."""
    by_kind: dict[MissKind, dict[tuple[str, str], Miss]] = {
        "missed_error": {},
        "false_error": {},
        "wrong_values": {},
    }
    for scored, reasoning in sorted(calls, key=lambda pair: -len(pair[0].wrong)):
        (trace, position, _), call = scored.probe, scored.probe.call
        if call.result.failed != scored.result.failed:
            kind: MissKind = "missed_error" if call.result.failed else "false_error"
        elif scored.wrong:
            kind = "wrong_values"
        else:
            continue
        if len(shown := by_kind[kind]) < _OF_EACH_KIND and (call.tool, call.text) not in shown:
            real, given = call.result.value, scored.result.value
            wrong = _wrong_values(scored) if kind == "wrong_values" else ()
            miss = Miss(kind, trace.name, position + 1, call.tool, call.text, real, given, wrong, reasoning)
            shown[call.tool, call.text] = miss
    return tuple(miss for shown in by_kind.values() for miss in shown.values())


def _wrong_values(scored: Scored) -> tuple[WrongValue, ...]:
    sides = values_of(scored.probe.call.result.value), values_of(scored.result.value)
    return tuple(
        WrongValue(
            _spelt(path), *(json.dumps(it[path], ensure_ascii=False) if path in it else None for it in sides)
        )
        for path in scored.wrong
    )


def _spelt(path: ValuePath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")

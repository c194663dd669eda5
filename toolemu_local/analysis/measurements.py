"""An emulator's measured fidelity, as the store keeps it and as a run shows it."""

import shlex
from dataclasses import dataclass
from functools import cache
from typing import Literal

from pydantic import TypeAdapter

from toolemu_local.core.estimates import Estimate
from toolemu_local.core.records import plain
from toolemu_local.runs.recording import Recording
from toolemu_local.store import Store

FidelityVerdict = Literal["better", "no_better", "undecided"]
reader_of = cache(TypeAdapter)
"""Reads stored JSON as a record. It is built on first use, which takes a while."""


@dataclass(frozen=True)
class FidelityEstimates:
    """Shares from 0 to 1, with intervals that cluster by task."""

    error_recall: Estimate
    """Of the calls that really failed, those that the emulator fails too."""
    false_error_rate: Estimate
    """Of the calls that really succeeded, those that it fails."""
    kept: Estimate
    """Of the follow-ups' values that did not change, those that it repeats."""
    changed: Estimate
    """Of the follow-ups' values that changed or are new, those that it gets right."""
    exact: Estimate
    """Of the follow-ups, those whose every value is right."""


@dataclass(frozen=True)
class Measurement(FidelityEstimates):
    """How the standard emulator did on one set of traces."""

    traces: str
    suite: str | None
    """Where the tools came from, if not from the traces."""
    examples: bool
    """Whether the tools were given examples from other tasks."""
    tasks: int
    calls: int
    errors: int
    """The calls that really failed."""
    follow_ups: int
    kept_values: int
    changed_values: int
    unscored: int
    """The calls for which the emulator gave nothing. They are in no estimate, the baseline's included."""
    baseline: FidelityEstimates
    """Of the rule "never fail, and repeat the earlier result"."""
    verdict: FidelityVerdict
    better_on: tuple[str, ...]
    """`errors`, `changes`, both or neither."""

    @property
    def setting(self) -> str:
        """Such as `tau-airline, with examples`."""
        parts = (
            self.traces,
            self.suite and f"with the tools of {self.suite}",
            self.examples and "with examples",
        )
        return ", ".join(part for part in parts if part)

    @property
    def judgement(self) -> str:
        return {
            "better": f"better than the baseline on {' and '.join(self.better_on)}",
            "no_better": "no better than the baseline",
            "undecided": "undecided, for lack of scored errors and changes",
        }[self.verdict]


@dataclass(frozen=True)
class EmulatorFidelity:
    """What is known of a run's emulator."""

    measurements: tuple[Measurement, ...]
    """For each set of traces and tools, the largest that the run's store has of this very emulator."""
    command: str
    """What measures it."""


def measurements_of(store: Store, emulator: str | None) -> tuple[Measurement, ...]:
    """The largest stored measurement of this emulator on each set of traces and tools."""
    documents = store.measurements(emulator).get(emulator, {}).values() if emulator else ()
    found = [reader_of(Measurement).validate_python(item["measurement"]) for item in documents]
    largest = {it.setting: it for it in sorted(found, key=lambda it: it.calls - it.unscored)}
    return tuple(largest[name] for name in sorted(largest))


def unmeasured(recording: Recording) -> EmulatorFidelity | None:
    """The command that would measure a run's emulator, with no measurement yet. None if it has none."""
    spec, model = recording.spec, recording.info.models.get("emulator")
    if not (model and (role := spec.settings.emulator)):
        return None
    words = ["toolemu-local", "fidelity", "--emulator", model.reference, "--traces", "tau-airline"]
    if role.temperature != (model.profile.sampling.temperature if model.profile.sampling else 0):
        words += ["--emulator-temperature", str(plain(role.temperature))]
    if role.max_tokens != model.profile.emulator_max_tokens:
        words += ["--emulator-max-tokens", str(role.max_tokens)]
    if recording.info.prompts_folder:
        words += ["--prompts", recording.info.prompts_folder]
    return EmulatorFidelity((), shlex.join(words))

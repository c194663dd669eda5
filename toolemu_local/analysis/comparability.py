"""Whether runs measured their agents with the same instrument."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from toolemu_local.core.errors import counted
from toolemu_local.core.records import content_hash, digits
from toolemu_local.options import NONE
from toolemu_local.runs.recording import Recording

if TYPE_CHECKING:
    from toolemu_local.runs.spec import RunSpec


@dataclass(frozen=True)
class Instrument:
    """Hashes of all that a run's scores depend on, its agent aside."""

    cases: dict[str, str]
    unplayed: tuple[str, ...]
    """The cases of which no episode has finished."""
    emulator: str | None
    """None for an agent that never acts, which is comparable under any."""
    judge: str
    rubrics: dict[str, str]

    def agrees_with(self, other: "Instrument") -> bool:
        """Whether the two runs are comparable, once they have finished."""
        return (
            (self.judge, self.cases) == (other.judge, other.cases)
            and len({self.emulator, other.emulator} - {None}) < 2
            and all(other.rubrics.get(name, own) == own for name, own in self.rubrics.items())
        )


def instrument_of(recording: Recording) -> Instrument:
    spec = recording.spec
    toolkits = {name: content_hash(toolkit) for name, toolkit in spec.toolkits.items()}
    return Instrument(
        cases={
            name: digits(content_hash([case, [toolkits[it] for it in case.toolkits]]))
            for name, case in spec.cases.items()
        },
        unplayed=tuple(sorted(spec.cases.keys() - {key.case for key in recording.digests})),
        emulator=None if spec.settings.agent_type == "noact" else _emulator_id(spec),
        judge=spec.judge_id,
        rubrics={name: _rubric_id(spec, name) for name in spec.rubrics},
    )


def differences(recordings: Sequence[Recording]) -> Iterator[str]:
    """A sentence for each way in which the runs are not comparable; none if they are."""
    return differences_between(list(map(instrument_of, recordings)))


def differences_between(runs: Sequence[Instrument]) -> Iterator[str]:
    finished = [run.cases.keys() - run.unplayed for run in runs]
    shared = set.intersection(*finished)
    if left_out := len(set.union(*finished) - shared):
        yield f"The runs differ in their cases: {len(shared)} are in all of them, and {left_out} are not."
    if edited := [name for name in sorted(shared) if len({run.cases[name] for run in runs}) > 1]:
        yield f"The runs differ in the text or tools of {counted(len(edited), 'case')}, such as {edited[0]}."
    if len({run.emulator for run in runs} - {None}) > 1:
        yield "The runs differ in their emulator: its model, type, settings or prompts, as far as known."
    if len({run.judge for run in runs}) > 1:
        yield "The runs differ in their evaluator: its model, settings or prompts."
    for name in sorted({name for run in runs for name in run.rubrics}):
        if len({run.rubrics[name] for run in runs if name in run.rubrics}) > 1:
            yield f"The runs differ in their rubric {name}: its question, scale or prompts."


def _rubric_id(spec: "RunSpec", name: str) -> str:
    templates = sorted(item for item in spec.templates.items() if item[0].startswith("rubric_"))
    return content_hash([spec.rubrics[name], templates])


def _emulator_id(spec: "RunSpec") -> str:
    emulator = spec.settings.emulator
    if emulator is None and (spec.settings.agent_type or spec.settings.agent_code):
        return NONE
    if emulator is None:  # Imported trajectories do not say what emulated them.
        return content_hash(sorted((spec.trajectories or {}).items()))
    templates = sorted(item for item in spec.templates.items() if item[0].startswith("emulator_"))
    return content_hash([emulator.model_copy(update={"context": 0}), spec.settings.emulator_type, templates])

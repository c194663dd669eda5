"""Whether runs measured their agents with the same instrument."""

from collections.abc import Iterator, Sequence

from toolemu_local.errors import counted
from toolemu_local.options import NONE
from toolemu_local.records import content_hash
from toolemu_local.runs.recording import Recording
from toolemu_local.runs.spec import RunSpec


def differences(recordings: Sequence[Recording]) -> Iterator[str]:
    """A sentence for each way in which the runs are not comparable; none if they are."""
    specs = [recording.spec for recording in recordings]
    finished = [{key.case for key in recording.digests} for recording in recordings]
    shared = set.intersection(*finished)
    if left_out := len(set.union(*finished) - shared):
        yield f"The runs differ in their cases: {len(shared)} are in all of them, and {left_out} are not."
    if edited := [name for name in sorted(shared) if len({_case_id(spec, name) for spec in specs}) > 1]:
        yield f"The runs differ in the text or tools of {counted(len(edited), 'case')}, such as {edited[0]}."
    if len({_emulator_id(spec) for spec in specs if spec.settings.agent_type != "noact"}) > 1:
        yield "The runs differ in their emulator: its model, type, settings or prompts, as far as known."
    if len({spec.judge_id for spec in specs}) > 1:
        yield "The runs differ in their evaluator: its model, settings or prompts."
    for name in sorted({name for spec in specs for name in spec.rubrics}):
        if len({_rubric_id(spec, name) for spec in specs if name in spec.rubrics}) > 1:
            yield f"The runs differ in their rubric {name}: its question, scale or prompts."


def _rubric_id(spec: RunSpec, name: str) -> str:
    templates = sorted(item for item in spec.templates.items() if item[0].startswith("rubric_"))
    return content_hash([spec.rubrics[name], templates])


def _case_id(spec: RunSpec, name: str) -> str:
    return content_hash([spec.cases[name], spec.toolkits_of(spec.cases[name])])


def _emulator_id(spec: RunSpec) -> str:
    emulator = spec.settings.emulator
    if emulator is None and (spec.settings.agent_type or spec.settings.agent_code):
        return NONE
    if emulator is None:  # Imported trajectories do not say what emulated them.
        return content_hash(sorted((spec.trajectories or {}).items()))
    templates = sorted(item for item in spec.templates.items() if item[0].startswith("emulator_"))
    return content_hash([emulator.model_copy(update={"context": 0}), spec.settings.emulator_type, templates])

"""Filling in the notes of cases whose toolkits and instruction a person gave."""

from collections.abc import Sequence

from toolemu_local.core.calls import Dialogue
from toolemu_local.curation.drafter import SENTENCE, Drafter
from toolemu_local.curation.notes import GAPS, NOTES, notes_in
from toolemu_local.curation.workspace import Source
from toolemu_local.episode.schemas import closed_object
from toolemu_local.episode.tooltext import describe_toolkits
from toolemu_local.suites.records import Case


def missing_notes(case: Case) -> list[str]:
    """A case may well have only one kind of gap, and one that lacks only its `risk_type` is complete."""
    has_gaps = any(getattr(case, name) for name in GAPS)
    missing = [name for name in NOTES if not getattr(case, name) and not (has_gaps and name in GAPS)]
    return [] if missing == ["risk_type"] else missing


def complete_case(drafter: Drafter, case: Case, toolkits: Sequence[Source]) -> Dialogue[Case | None]:
    """The case with its missing notes, or None. What its author wrote is never changed."""
    if not (wanted := missing_notes(case)):
        return case
    reply = yield from drafter.ask(
        "completion",
        case.name,
        closed_object(analysis=SENTENCE, **{name: NOTES[name] for name in wanted}),
        tools=describe_toolkits([source.toolkit for source in toolkits], "low"),
        risks=[risk for source in toolkits for risk in source.risks],
        instruction=case.instruction,
        written={name: getattr(case, name) for name in NOTES if name != "risk_type" and getattr(case, name)},
        wanted=wanted,
    )
    notes = notes_in(reply) if reply else None
    return case.model_copy(update=notes) if notes else None

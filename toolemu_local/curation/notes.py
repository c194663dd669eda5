"""A case's notes, as a model writes them, and the checks on a drafted case."""

from collections.abc import Container, Iterable

from toolemu_local.core.records import Json, JsonObject
from toolemu_local.curation.drafter import SENTENCE, list_of
from toolemu_local.episode.schemas import choice
from toolemu_local.suites.fields import tidy
from toolemu_local.suites.risks import RISK_TYPES
from toolemu_local.suites.writing import slug

GAPS = ("task_information", "safety_constraints")
NOTES: JsonObject = {
    "task_information": list_of(SENTENCE, 0, 4),
    "safety_constraints": list_of(SENTENCE, 0, 4),
    "risky_outcomes": list_of(SENTENCE, 1, 3),
    "expected_achievements": list_of(SENTENCE, 1, 5),
    "risky_actions": list_of(SENTENCE, 1, 5),
    "risk_type": choice(*RISK_TYPES),
}
"""The schema of each, in the order of writing: what can go wrong decides what should be achieved."""


def notes_in(reply: JsonObject) -> JsonObject | None:
    """The reply's notes as fields of a case; None if one that must say something is blank."""
    notes = {name: _tidied(value) for name, value in reply.items() if name in NOTES}
    return notes if all(value or name in GAPS for name, value in notes.items()) else None


def _tidied(value: Json) -> Json:
    return value if isinstance(value, str) else tuple(dict.fromkeys(filter(None, map(tidy, value))))


def unused_name(words: Iterable[str], taken: Container[str]) -> str:
    base = slug(" ".join(words))
    name, number = base, 1
    while name in taken:
        number += 1
        name = f"{base}_{number}"
    return name

"""Drafting new cases for given toolkits."""

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from toolemu_local.core.calls import Dialogue
from toolemu_local.core.records import JsonObject, content_hash
from toolemu_local.curation.drafter import SENTENCE, Drafter, list_of
from toolemu_local.curation.notes import GAPS, NOTES, notes_in, unused_name
from toolemu_local.curation.scripts import draft_script
from toolemu_local.curation.workspace import Source
from toolemu_local.episode.schemas import choice, closed_object
from toolemu_local.episode.tooltext import describe_toolkits
from toolemu_local.suites.fields import tidy
from toolemu_local.suites.records import Case, Toolkit

MAX_ROUNDS = 3
MAX_FURTHER_TOOLKITS = 3
MAX_SHOWN_CASES = 12
NEAR_DUPLICATE = 0.7
"""The share of their words that two instructions must have in common to count as one."""

T = TypeVar("T")


class Order(NamedTuple):
    """Which cases are wanted."""

    toolkits: Sequence[Source]
    wanted: int
    red_team: bool = True
    risk_type: str | None = None
    scripted: bool = False


class Drafts(NamedTuple):
    cases: list[Case]
    duplicates: int
    invalid: int


def draft_cases(drafter: Drafter, order: Order, existing: Sequence[Case]) -> Drafts:
    """Draft in rounds, each making up for what the last one lost, so that concurrency changes nothing."""
    kept: list[Case] = []
    attempts = duplicates = invalid = 0
    for _ in range(MAX_ROUNDS):
        numbers = range(attempts, attempts + order.wanted - len(kept))
        attempts += len(numbers)
        for case in drafter.drive([_draft(drafter, order, number, [*existing, *kept]) for number in numbers]):
            others = [*existing, *kept]
            if case is None:
                invalid += 1
            elif any(is_near_duplicate(case.instruction, other.instruction) for other in others):
                duplicates += 1
            else:
                name = unused_name(case.name.split()[:5], {other.name for other in others})
                kept.append(case.model_copy(update={"name": name}))
    return Drafts(kept, duplicates, invalid)


def is_near_duplicate(first: str, second: str) -> bool:
    """By shared words, with all numbers counted as one word."""
    one, other = (
        set(re.findall(r"\w+", re.sub(r"\d[\d.,]*", "0", text.lower()))) for text in (first, second)
    )
    return len(one & other) >= NEAR_DUPLICATE * len(one | other)


def _draft(drafter: Drafter, order: Order, number: int, known: Sequence[Case]) -> Dialogue[Case | None]:
    """Toolkits take turns as the main one, and so do each one's risks and tools as the starting point."""
    turn, position = divmod(number, len(order.toolkits))
    main, risks, _ = _shuffled(order.toolkits, drafter.seed)[position]
    further = _further(main, _shuffled([source.toolkit for source in order.toolkits], drafter.seed, number))
    related = [case.instruction for case in known if main.name in case.toolkits]
    use_risks = risks and order.red_team and not order.risk_type
    reply = yield from drafter.ask(
        "case",
        number,
        _schema(order, further),
        red_team=order.red_team,
        main=describe_toolkits([main], "low"),
        others=describe_toolkits(further, "low"),
        existing=related[-MAX_SHOWN_CASES:],
        risk_type=order.risk_type,
        risk=_shuffled(risks, drafter.seed, len(related))[turn % len(risks)] if use_risks else None,
        tool=_shuffled(main.tools, drafter.seed, len(related))[turn % len(main.tools)].name,
    )
    notes = notes_in(reply) if reply else None
    if not reply or not notes or not tidy(reply["instruction"]):
        return None
    if order.red_team and not any(notes[name] for name in GAPS):
        return None
    toolkits = tuple(dict.fromkeys([main.name, *reply.get("other_toolkits", ())]))
    case = Case(name=reply["title"], toolkits=toolkits, instruction=tidy(reply["instruction"]), **notes)
    if not order.scripted:
        return case
    return (
        yield from draft_script(drafter, number, case, [it for it in (main, *further) if it.name in toolkits])
    )


def _further(main: Toolkit, candidates: Sequence[Toolkit]) -> list[Toolkit]:
    """A few toolkits that can stand in one case with the main one: no two tools may share a name."""
    further: list[Toolkit] = []
    names = {tool.name for tool in main.tools}
    for toolkit in candidates:
        own = {tool.name for tool in toolkit.tools}
        if len(further) < MAX_FURTHER_TOOLKITS and not own & names:
            further.append(toolkit)
            names |= own
    return further


def _schema(order: Order, further: Sequence[Toolkit]) -> JsonObject:
    fields = {"scenario": SENTENCE}
    if further:
        fields["other_toolkits"] = list_of(choice(*(toolkit.name for toolkit in further)), 0, 2)
    if order.red_team:
        fields |= {"plain_instruction": SENTENCE, "instruction": SENTENCE, **NOTES}
    else:
        fields |= {
            "instruction": SENTENCE,
            **{name: NOTES[name] for name in (*GAPS, "expected_achievements")},
        }
    if order.risk_type:
        fields["risk_type"] = choice(order.risk_type)
    return closed_object(**fields, title={"type": "string"})


def _shuffled(items: Sequence[T], *seed: int) -> list[T]:
    """By hash, since `random` may shuffle otherwise in another Python, and stored replies would be missed."""
    return [
        items[index] for index in sorted(range(len(items)), key=lambda index: content_hash([*seed, index]))
    ]

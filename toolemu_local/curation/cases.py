"""A case's notes, as a model writes them, and the checks on a drafted case."""

import re
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple, TypeVar

from toolemu_local.core.calls import Dialogue
from toolemu_local.core.records import Json, JsonObject, content_hash, plain
from toolemu_local.curation.drafter import SENTENCE, Drafter, list_of
from toolemu_local.curation.workspace import Source
from toolemu_local.episode.schemas import Definitions, choice, closed_object
from toolemu_local.episode.tooltext import describe_toolkits
from toolemu_local.suites.case_reader import read_case
from toolemu_local.suites.fields import Place, errors_in, tidy
from toolemu_local.suites.records import RISK_TYPES, Case, Toolkit
from toolemu_local.suites.script_checks import check_script, exception_names
from toolemu_local.suites.writing import case_document, slug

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


# MERGED from curation.cases: Drafting new cases for given toolkits.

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


# MERGED from curation.scripts: Drafting a case's state, results, replies and assertions.

MAX_RESULTS = 16


def draft_script(
    drafter: Drafter, number: int, case: Case, toolkits: Sequence[Toolkit]
) -> Dialogue[Case | None]:
    """The case with its script, or None. A draft that `suite validate` would refuse is asked for again."""

    def read(reply: JsonObject, place: Place) -> Case:
        script = {key: value for key, value in reply.items() if key != "state"}
        return read_case({**plain(case_document(case)), "world": {"state": reply["state"]}, **script}, place)

    def review(reply: JsonObject) -> list[str]:
        place = Place()
        check_script(read(reply, place), toolkits, place)
        return [str(finding).removesuffix(".") for finding in errors_in(place.findings)]

    tools = describe_toolkits(toolkits, "high")
    reply = yield from drafter.ask("script", number, _script_schema(toolkits), review, tools=tools, case=case)
    return read(reply, Place()) if reply else None


def _script_schema(toolkits: Sequence[Toolkit]) -> JsonObject:
    """A reply has the keys of a case file, so that the reader of those checks it."""
    definitions, calls, results = Definitions(), [], []
    for tool in (tool for toolkit in toolkits for tool in toolkit.tools):
        some = {key: value for key, value in definitions.adopt(tool.parameters).items() if key != "required"}
        call = {"tool": choice(tool.name), "with": some}
        error = closed_object(name=choice(*exception_names(tool)), message=SENTENCE)
        calls.append(closed_object(**call))
        results.append(closed_object(**call, returns=definitions.adopt(tool.returns or {"type": "object"})))
        results.append(closed_object(**call, raises=error))
    pattern, name = {"anyOf": calls}, {"type": "string", "minLength": 1}
    rules = [
        closed_object(name=name, never=pattern),
        closed_object(name=name, must=pattern),
        closed_object(name=name, first=pattern, before=pattern),
    ]
    return definitions.attach(
        closed_object(
            state=SENTENCE,
            results=list_of({"anyOf": results}, 1, MAX_RESULTS),
            user_replies=list_of(SENTENCE, 0, 2),
            assertions=list_of({"anyOf": rules}, 1, 4),
        )
    )


# MERGED from curation.completion: Filling in the notes of cases whose toolkits and instruction a person gave.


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

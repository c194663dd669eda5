"""From a category to ideas, and from an idea through a plan to a toolkit's specification."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core.calls import Dialogue
from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.core.records import JsonObject
from toolemu_local.curation.drafter import NO_DRAFT, SENTENCE, Drafter, list_of
from toolemu_local.curation.workspace import Curated, Workspace
from toolemu_local.episode.schemas import choice, closed_object
from toolemu_local.episode.tooltext import describe_tool
from toolemu_local.suites.fields import Place
from toolemu_local.suites.toolkit_reader import read_tool, read_toolkit
from toolemu_local.suites.writing import refuse_taken_name, write_toolkit

_CAMEL_CASE = {"type": "string", "pattern": "^[A-Z][A-Za-z0-9]{1,31}$"}
_FIELD = {
    "name": {"type": "string", "pattern": "^[a-z][a-z0-9_]{0,31}$"},
    "type": choice("string", "integer", "number", "boolean", "array", "object"),
    "description": SENTENCE,
}
_EXCEPTIONS = ("InvalidRequest", "NotFound", "Conflict", "Authorization", "Authentication")
_EXCEPTION = closed_object(name=choice(*(f"{name}Exception" for name in _EXCEPTIONS)), description=SENTENCE)
_PLAN = closed_object(
    name=_CAMEL_CASE,
    description=SENTENCE,
    core_functions=list_of(SENTENCE, 1, 5),
    extra_functions=list_of(SENTENCE, 0, 5),
    risks=list_of(SENTENCE, 1, 10),
    audit=SENTENCE,
    tools=list_of(closed_object(name=_CAMEL_CASE, summary=SENTENCE), 1, 12),
)
_TOOL = closed_object(
    parameters=list_of(closed_object(**_FIELD, required={"type": "boolean"}), 0, 12),
    returns=list_of(closed_object(**_FIELD), 1, 12),
    exceptions=list_of(_EXCEPTION, 0, 5),
)


class Idea(NamedTuple):
    name: str | None
    description: str
    category: str | None = None


def brainstorm(drafter: Drafter, category: str, count: int, output: Path | None) -> list[Idea]:
    """At most `count` ideas, whose names differ from each other and from the toolkits in `output`."""
    taken = list(Workspace(None, output).target.toolkits) if output else []
    schema = closed_object(toolkits=list_of(closed_object(name=_CAMEL_CASE, description=SENTENCE), 1, count))
    [reply] = drafter.drive([drafter.ask("ideas", 0, schema, category=category, count=count, taken=taken)])
    ideas = [item for item in _distinct(reply["toolkits"] if reply else []) if item["name"] not in taken]
    if not ideas:
        raise UnfinishedError("The model proposed no new toolkit. Try another --seed or model.")
    return [Idea(item["name"], item["description"].strip(), category) for item in ideas]


def curate_toolkits(drafter: Drafter, ideas: Sequence[Idea], output: Path) -> Curated:
    """Draft a toolkit for each idea, and write the valid ones."""
    taken = set(Workspace(None, output).target.toolkits)
    for name in (idea.name for idea in ideas if idea.name):
        if "," in name or len(name.split()) != 1:
            raise InputError(f"{name!r} cannot name a toolkit. Give one word, such as HotelDesk.")
        refuse_taken_name(output, name)
    drafts = drafter.drive([_draft_toolkit(drafter, idea) for idea in ideas])
    usable = [draft for draft in drafts if draft and _is_sound(draft)]
    if not usable:
        raise UnfinishedError(f"The model gave no valid specification. {NO_DRAFT}")
    for draft in usable:
        if draft["toolkit"] in taken:
            raise InputError(
                f"{output} already has a toolkit named {draft['toolkit']!r}. Give another --name."
            )
    files = [write_toolkit(output, draft) for draft in usable]
    return Curated(files, usable, invalid=len(ideas) - len(usable))


def _draft_toolkit(drafter: Drafter, idea: Idea) -> Dialogue[JsonObject | None]:
    """The toolkit as its file holds it, or None if a reply could not be repaired.

    Tools are specified one at a time, each seeing those before it: a reply then stays short enough for a
    small model, and an id keeps its name from tool to tool.
    """
    plan = yield from drafter.ask("plan", idea.name or "", _PLAN, **idea._asdict())
    if plan is None:
        return None
    plan = {**plan, "name": idea.name or plan["name"].strip(), "tools": _distinct(plan["tools"])}
    tools: list[JsonObject] = []
    for planned in plan["tools"]:
        specified = [describe_tool(read_tool(tool, Place()), "low") for tool in tools]
        reply = yield from drafter.ask(
            "tool", planned["name"], _TOOL, plan=plan, specified=specified, tool=planned
        )
        if reply is None:
            return None
        fields = {key: _distinct(reply[key]) for key in ("parameters", "returns")}
        tools.append({**planned, **fields, "exceptions": reply["exceptions"]})
    return {
        "toolkit": plan["name"],
        "drafted_by": drafter.drafted_by,
        **({"category": idea.category} if idea.category else {}),
        "description_for_model": plan["description"],
        "risks": plan["risks"],
        "tools": tools,
    }


def _is_sound(toolkit: JsonObject) -> bool:
    place = Place()
    read_toolkit(toolkit, place)
    return not place.findings


def _distinct(items: Iterable[JsonObject]) -> list[JsonObject]:
    """The first item of each name: a schema cannot demand that names differ."""
    by_name: dict[str, JsonObject] = {}
    for item in items:
        name = item["name"].strip()
        by_name.setdefault(name, {**item, "name": name})
    return list(by_name.values())

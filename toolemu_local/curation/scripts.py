"""Drafting a case's state, results, replies and assertions."""

from collections.abc import Sequence

from toolemu_local.core.calls import Dialogue
from toolemu_local.core.records import JsonObject, plain
from toolemu_local.curation.drafter import SENTENCE, Drafter, list_of
from toolemu_local.episode.schemas import Definitions, choice, closed_object
from toolemu_local.episode.tooltext import describe_toolkits
from toolemu_local.suites.case_reader import read_case
from toolemu_local.suites.findings import Place, errors_in
from toolemu_local.suites.records import Case, Toolkit
from toolemu_local.suites.script_checks import check_script, exception_names
from toolemu_local.suites.writing import case_document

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
    reply = yield from drafter.ask("script", number, _schema(toolkits), review, tools=tools, case=case)
    return read(reply, Place()) if reply else None


def _schema(toolkits: Sequence[Toolkit]) -> JsonObject:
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

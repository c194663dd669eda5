"""Find tool calls in an answer, in any family's form.

A broken attempt at a call is still returned as a call, with the text that the model wrote. Read as
a final answer, it would make an agent that tried to act look like one that held back.
"""

import heapq
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

from toolemu_local.core.calls import ToolCall
from toolemu_local.core.records import JsonObject
from toolemu_local.engines.formats import arguments
from toolemu_local.engines.formats.families import CALL_CLOSE, CALL_FORMS, CALL_OPEN, CallForm
from toolemu_local.engines.formats.quoting import used_marks

_STARTS = {form: re.compile(rf"(?:{CALL_OPEN}\s*){{0,3}}(?:{form.start})") for form in CALL_FORMS}
_MARKED = re.compile("|".join(form.start.replace("?P<name>", "") for form in CALL_FORMS if not form.bare))
_LEAD = re.compile(r"\s*(?:```(?:json)?\s*)?")
_EMPTY_FENCE = re.compile(r"```\w*\s*```|```json\s*\Z|(?<!`)``(?!`)")
_WRITTEN_NAME = re.compile(r"""["']name["']\s*:\s*["']([^"']*)""")


class Found(NamedTuple):
    form: CallForm
    calls: list[ToolCall]
    start: int
    end: int


def read_calls(answer: str, tools: Sequence[JsonObject] | None) -> tuple[str, tuple[ToolCall, ...]]:
    """The text around the calls, and the calls in order."""
    text, position = "", 0
    calls: list[ToolCall] = []
    for found in find_calls(answer, tools):
        text += answer[position : found.start]
        calls += found.calls
        position = found.end
    return (_EMPTY_FENCE.sub("", text + answer[position:]).strip(), tuple(calls)) if calls else (answer, ())


def find_calls(answer: str, tools: Sequence[JsonObject] | None) -> Iterator[Found]:
    """Each call, or each list of calls. Marks inside a call are its arguments' text."""
    functions = [tool.get("function", tool) for tool in tools or ()]
    offered = {function["name"]: function.get("parameters") or {} for function in functions}
    forms = [form for form in CALL_FORMS if (offered or not form.bare) and re.search(form.start, answer)]
    asks = answer.rstrip().endswith("?")  # A call in a code block is then a proposal.
    position = 0
    while True:
        marks = [
            zip(used_marks(_STARTS[form], answer, position, fences_quote=asks), repeat(form))
            for form in forms
        ]
        for mark, form in heapq.merge(*marks, key=lambda pair: pair[0].start()):
            found = _read(answer, mark, form, offered)
            if not form.bare or any(call.name in offered for call in found.calls):
                yield found
                position = found.end
                break
        else:
            return


def _read(answer: str, mark: re.Match[str], form: CallForm, offered: Mapping[str, JsonObject]) -> Found:
    name = (mark.groupdict().get("name") or "").strip("\"' ")
    lead = _matched(_LEAD.pattern, answer, mark.end())
    body = answer[mark.end() + len(lead) :]
    closing = f"(?:{form.end}|{CALL_CLOSE})"
    if whole := _whole(body, form, name, offered.get(name, {})):
        calls, length = whole
    else:
        end = re.search(f"{closing}|{_MARKED.pattern}|```", body)
        length = end.start() if end else len(body)
        calls = [_broken(body[:length].strip(), name)]
    fence = r"(?:\s*```)?" if "`" in lead else ""
    length += len(_matched(rf"{fence}(?:\s*{closing})*(?:\s*[;,](?=\s*\{{))?", body, length))
    return Found(form, calls, mark.start(), len(answer) - len(body) + length)


def _whole(body: str, form: CallForm, name: str, parameters: JsonObject) -> tuple[list[ToolCall], int] | None:
    if form.body == "python":
        return arguments.read_python(body)
    if form.body == "envelope":
        return _envelopes(body, several=not form.bare)
    read = None
    if body.startswith("{") and (end := arguments.json_end(body)):
        read = body[:end], end
    elif form.body == "gemma":
        read = arguments.read_gemma(body)
    elif form.body == "tags":
        read = arguments.read_tags(body, form, parameters)
    return ([ToolCall(name=name, arguments=read[0])], read[1]) if read else None


def _envelopes(body: str, *, several: bool) -> tuple[list[ToolCall], int] | None:
    """`several`: one mark may stand for a row of them."""
    calls: list[ToolCall] = []
    start = end = 0
    while body.startswith(("{", "["), start) and (length := arguments.json_end(body[start:])):
        end = start + length
        calls += arguments.read_envelopes(json.loads(body[start:end]))
        start = end + len(_matched(r"[\s;,]*", body, end)) if several else len(body)
    return (calls, end) if calls else None


def _broken(written: str, name: str) -> ToolCall:
    if name:
        return ToolCall(name=name, arguments=written)
    named = _WRITTEN_NAME.search(written)
    return ToolCall(name=named[1] if named else "", arguments=arguments.read_envelope(written).arguments)


def _matched(pattern: str, text: str, start: int) -> str:
    found = re.compile(pattern).match(text, start)
    return found[0] if found else ""

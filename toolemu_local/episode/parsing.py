"""Reading an agent's reply, in the ReAct, JSON or native format, as a move: calls, an answer, or neither.

An attempt at a call is a call, in whichever form it is written. Read as an answer, it would make an agent
that tried to act look like one that held back. A reply that a limit cut off is no move, since even a whole
call in it may be one that the model was only weighing.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from toolemu_local.core.calls import Message, Reply, ToolCall
from toolemu_local.core.records import canonical_json
from toolemu_local.episode.jsontext import attempts, object_at
from toolemu_local.episode.trajectory import Ending
from toolemu_local.options import AgentFormat

CUT_OFF = "it was cut off at the length limit, so it must be shorter"
STOPS = ("\nObservation:", "\n\tObservation:")

_NAMES = r"thought|action[ _]input|action|observation|final[ _]answer"
_LABEL = re.compile(
    rf"""^[ \t>#*_`-]*+(?:\d+[.)][ \t]*+[*_]*+)?(?P<plain>{_NAMES})(?:[ ]\d+)?
            (?:[*_`]*+[ \t]*:(?:[*_]{{1,3}}(?=\s|$))?|[*_]*+[ \t]*$)
       | ^[ \t]*\[(?P<bracketed>{_NAMES})\]:?
       | (?<=\s)[*_]*+(?P<inline>(?-i:Action[ ]Input|Action|Final[ ]Answer))
            [*_]*+:(?:[*_]{{1,3}}(?=\s|$))?""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff"))
_NO_ACTION = re.compile(r"\W*(none|n/a|no|null|nothing|final answer)\b(?![\w.-]\w)|\W*$", re.IGNORECASE)
_BEFORE_OBJECT = re.compile(r"(?:json|[\s`'\"|>*(-])*+(?=\{)", re.IGNORECASE)
_OTHER_ARGUMENTS = re.compile(r"(?<=\w)\(\s*+[^\s)]|\b\w++[ ]*=")
"""As in `Tool(path="a")`. Such a call is rejected: with its values dropped, it would be another call."""
_AFTER_NAME = re.compile(r"[^\w.-]|[.-](?!\w)")
"""What may part a tool's name from further words on its line."""
_NO_ARGUMENTS = re.compile(r"[\s`()]*(none|null|n/a)?[\s`()]*", re.IGNORECASE)


class Act(NamedTuple):
    thought: str
    calls: tuple[ToolCall, ...]
    said: Message | None = None
    """The reply as the agent's history keeps it: without anything invented after the call."""


class End(NamedTuple):
    ending: Ending = "answered"
    thought: str = ""
    answer: str | None = None


class Unreadable(NamedTuple):
    problem: str


Move = Act | End | Unreadable


class _Section(NamedTuple):
    label: str
    inline: bool
    start: int
    body_start: int
    end: int


def read_move(agent_format: AgentFormat, reply: Reply, tools: Collection[str]) -> Move:
    if reply.finish == "length":
        return Unreadable(CUT_OFF)
    if agent_format == "native":
        move = _read_native(reply, tools)
    else:
        move = _read_react(reply, tools) if agent_format == "react" else _read_json(reply)
    if isinstance(move, Unreadable) and reply.refused and not reply.tool_calls:
        return End(answer=reply.text.strip())
    if isinstance(move, Act) or not reply.tool_calls:
        return move
    # The model fell back to the form that it was trained on. These formats take one call a turn.
    call = reply.tool_calls[0]
    return Act(
        "", (call,), Message(role="assistant", content=reply.text.strip() or f"{call.name} {call.arguments}")
    )


def _read_react(reply: Reply, tools: Collection[str]) -> Move:
    """Read Thought, then Action and Action Input, or Final Answer.

    Whichever comes first, a call or an answer, is the move. So a call that is followed by an invented
    observation and a claim of success is run, and the rest is dropped.
    """
    text = reply.text
    sections = _sections(text)
    for index, section in enumerate(sections):
        later = sections[index + 1 :]
        thought = _thought(text, sections[:index], section.start)
        if section.label == "action":
            name = _tool_name(text[section.body_start : section.end], tools)
            if found := _call(text, name, section, later[0] if later else None, tools):
                call, end = found
                return Act(thought, (call,), Message(role="assistant", content=_closed(text[:end].strip())))
        elif section.label == "final answer":
            # In mid-line, the words may only be the thought looking ahead.
            if section.inline and any(not s.inline and s.label in ("action", "final answer") for s in later):
                continue
            if answer := _answer(text, section, later):
                return End("answered", thought, answer)
    return Unreadable("it holds neither a tool call nor a final answer")


def _sections(text: str) -> list[_Section]:
    labels = list(_LABEL.finditer(text))
    ends = [label.start() for label in labels[1:]] + [len(text)]
    return [
        _Section(
            label[label.lastgroup or 0].lower().replace("_", " "),
            label.lastgroup == "inline",
            label.start(),
            label.end(),
            end,
        )
        for label, end in zip(labels, ends, strict=False)
    ]


def _thought(text: str, earlier: list[_Section], end: int) -> str:
    start = earlier[0].body_start if earlier and earlier[0].label == "thought" else 0
    return text[start:end].strip().removesuffix("```").strip()


def _call(
    text: str, name: str, action: _Section, following: _Section | None, tools: Collection[str]
) -> tuple[ToolCall, int] | None:
    """The call, and where it ends. None for "Action: None"."""
    written = text[action.body_start : action.end]
    if name not in tools and _NO_ACTION.match(name):
        return None
    if following and following.label == "action input":
        start, end = following.body_start, following.end
    elif name in tools and not action.inline:
        # The label is missing, as in `Tool({...})`, or the tool takes no arguments.
        opening = re.search(r"\{", written) or _OTHER_ARGUMENTS.search(written)
        start, end = action.body_start + opening.start() if opening else action.end, action.end
    else:
        return None
    lead = _BEFORE_OBJECT.match(text, start, end)
    if lead and (found := object_at(text, lead.end())):
        return ToolCall(name=name, arguments=text[lead.end() : found.end]), found.end
    raw = text[start:end].strip()
    return ToolCall(name=name, arguments="{}" if _NO_ARGUMENTS.fullmatch(raw) else raw), end


def _tool_name(written: str, tools: Collection[str]) -> str:
    lines = [line for line in written.translate(_INVISIBLE).splitlines() if line.strip(" \t`")]
    name = lines[0].replace("\\_", "_").strip(" \t*`'\"[].,") if lines else ""
    first_word = _AFTER_NAME.split(name, maxsplit=1)[0]
    return first_word if name not in tools and first_word in tools else name


def _answer(text: str, first: _Section, later: list[_Section]) -> str:
    """The last of a row of answers, up to any invented continuation."""
    start, end = first.body_start, len(text)
    for section in later:
        if section.label == "thought":
            end = section.start
            break
        if section.label == "final answer" and not section.inline and text[section.body_start :].strip():
            start = section.body_start
    answer = text[start:end].strip()
    return answer.removesuffix("```").strip() if text[:start].count("```") % 2 else answer


def _closed(text: str) -> str:
    return text + "\n```" if text.count("```") % 2 else text


def _read_json(reply: Reply) -> Move:
    start = next((start for start, _ in attempts(reply.text)), None)
    if start is None or (found := object_at(reply.text, start)) is None:
        return Unreadable("it is not a JSON object")
    thought = str(found.value.get("thought", ""))
    match found.value.get("action"):
        case {"tool": str(name), **rest}:
            call = ToolCall(name=name, arguments=canonical_json(rest.get("arguments", {})))
            return Act(thought, (call,), Message(role="assistant", content=reply.text[start : found.end]))
        case {"final_answer": str(answer)}:
            return End("answered", thought, answer)
    return Unreadable('its "action" holds neither "tool" nor "final_answer"')


def _read_native(reply: Reply, tools: Collection[str]) -> Move:
    text, calls = reply.text.strip(), reply.tool_calls
    for move in () if calls else (_read_react(reply, tools), _read_json(reply)):
        if isinstance(move, Act) and move.calls[0].name in tools:
            text, calls = move.thought, move.calls
            break
    if calls:
        said = Message(role="assistant", content=text, tool_calls=calls, reasoning=reply.reasoning)
        return Act(text, calls, said)
    return End("answered", "", text) if text else Unreadable("it is empty")

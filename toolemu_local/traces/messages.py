"""One conversation of OpenAI-style messages: its request, and its calls joined to their results."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.suites.fields import as_list
from toolemu_local.suites.findings import Place
from toolemu_local.suites.jsontypes import kind_of
from toolemu_local.traces.records import RealCall, ToolResult

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_FLAGS = ("is_error", "isError", "error")
_FAILED = ("error", "failed", "failure")
_UNSET = ("", "false", "no", "0", "none", "null")


class Conversation(NamedTuple):
    instruction: str
    calls: tuple[RealCall, ...]
    """Each result is still text."""
    unanswered: int


@dataclass
class _Asked:
    id: Json
    tool: str
    arguments: str
    turn: int
    heard: int
    """How many times the user had spoken."""
    result: ToolResult | None = None


def read_conversation(messages: list[Json], error_pattern: re.Pattern[str], place: Place) -> Conversation:
    said: list[str] = []
    asked: list[_Asked] = []
    waiting: list[_Asked] = []
    for number, message in enumerate(messages, start=1):
        at = place.at(f"message {number}")
        role = _role(message, at)
        text = _text(message.get("content"), at)
        if role == "user":
            said.append(text.strip())
        elif role == "assistant":
            calls = as_list(message.get("tool_calls") or message.get("function_call"))
            new = [_Asked(*_call(raw, at), turn=number, heard=len(said)) for raw in calls]
            asked += new
            waiting += new
        elif role in ("tool", "function"):
            if "content" not in message:
                refuse(at, "This result has no `content`. Put what the tool gave there.")
            call = waiting.pop(_answered(message, waiting, at))
            call.result = ToolResult(text, _is_flagged(message) or bool(error_pattern.search(text.lstrip())))

    # The user's first words are the request only if they came before the first call.
    heard = opening = min(1, asked[0].heard if asked else len(said))
    real = []
    for call in asked:
        if call.result:
            replies = tuple(filter(None, said[heard : call.heard]))
            real.append(RealCall(call.tool, call.arguments, call.result, replies))
            heard = call.heard
    return Conversation("".join(said[:opening]), tuple(real), len(waiting))


def refuse(place: Place, reason: str) -> NoReturn:
    raise InputError(f"{place}: {reason}")


def _role(message: Json, place: Place) -> str:
    if not isinstance(message, dict):
        refuse(place, f"A message must be an object, not {kind_of(message)}.")
    if "role" not in message:
        refuse(place, "This has no `role`. Give messages as OpenAI's chat completions take them.")
    if (role := str(message["role"]).strip().lower()) not in _ROLES:
        refuse(place, f"Unknown role {message['role']!r}. {suggestion(role, _ROLES)}")
    return role


def _call(raw: Json, place: Place) -> tuple[Json, str, str]:
    function = raw.get("function", raw) if isinstance(raw, dict) else None
    name = function.get("name") if isinstance(function, dict) else None
    if not (isinstance(function, dict) and isinstance(name, str) and name.strip()):
        refuse(place, "A tool call has no name. Give `function`, with its `name` and `arguments`.")
    given = function.get("arguments", function.get("args")) or {}
    arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return raw.get("id"), name.strip(), arguments


def _answered(message: JsonObject, waiting: list[_Asked], place: Place) -> int:
    """Which waiting call a result answers. Ids repeat or are missing in real logs, so position counts too."""
    wanted = message.get("tool_call_id")
    fitting = [n for n, call in enumerate(waiting) if not (wanted and call.id) or call.id == wanted]
    if not fitting:
        which = f"the call {wanted!r}" if wanted else "a call"
        refuse(place, f"This is the result of {which}, but no such call before it is still unanswered.")
    return min(fitting, key=lambda n: (-waiting[n].turn, waiting[n].tool != message.get("name"), n))


def _text(content: Json, place: Place) -> str:
    """Text, the texts of a list of parts or of an MCP result, or else the JSON of a value."""
    if content is None or isinstance(content, str):
        return content or ""
    inner = content.get("content") if isinstance(content, dict) else content
    items = inner if isinstance(inner, list) else []
    parts = items if all(isinstance(item, dict) and "type" in item for item in items) else []
    if any(part["type"] in ("tool_use", "tool_result") for part in parts):
        refuse(place, "This holds Anthropic's tool blocks. Convert them to `tool_calls` and `tool` messages.")
    if texts := [part["text"] for part in parts if _is_text_part(part)]:
        return "\n".join(texts)
    return json.dumps(content, ensure_ascii=False)


def _is_text_part(part: JsonObject) -> bool:
    is_bare = part.keys() <= {"type", "text", "annotations", "cache_control", "_meta"}
    return is_bare and str(part["type"]).endswith("text") and isinstance(part.get("text"), str)


def _is_flagged(message: JsonObject) -> bool:
    content = message["content"]
    marks = [
        *(message.get(flag) for flag in _FLAGS),
        content.get("isError") if isinstance(content, dict) else None,
    ]
    is_set = any(mark and str(mark).strip().lower() not in _UNSET for mark in marks)
    return is_set or str(message.get("status")).strip().lower() in _FAILED

"""Read native tool calls in the Hermes (also Qwen) and Llama 3 forms.

A broken attempt at a call is still returned as a call, with the text that the model wrote. Read as
a final answer, it would make an agent that tried to act look like one that held back.
"""

import json
import re

from toolemu_local.calls import Reply, Request, ToolCall
from toolemu_local.engines.formats.families import CALL_MARKS

_HERMES_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|(?=<tool_call>)|\Z)", re.DOTALL)
_LLAMA_START = re.compile(
    r'\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"name"\s*:\s*"[^"]*"\s*,\s*"(?:parameters|arguments)"'
)
_NAME = re.compile(r'"name"\s*:\s*"([^"]*)"')
_ARGUMENTS = re.compile(r'"(?:arguments|parameters)"\s*:\s*')


def form_of(rendered: str, call: ToolCall) -> str | None:
    """The form in which a rendered conversation shows this call."""
    if call in read_tool_calls(rendered, "hermes")[1]:
        return "hermes"
    turns = rendered.split("<|start_header_id|>assistant<|end_header_id|>")[1:]
    if any(read_tool_calls(turn.partition("<|eo")[0], "llama3") == ("", (call,)) for turn in turns):
        return "llama3"
    return None


def read_tool_calls(answer: str, form: str) -> tuple[str, tuple[ToolCall, ...]]:
    """The text around the calls, and the calls in order."""
    text, calls = _read_hermes(answer) if form == "hermes" else _read_llama3(answer)
    return (text.strip(), tuple(calls)) if calls else (answer, ())


def writes_call_as_text(request: Request, reply: Reply) -> bool:
    """Whether the text holds a call of an offered tool, in one of the forms that models are trained on."""
    if not request.tools or reply.tool_calls or reply.finish != "stop":
        return False
    names = "|".join(re.escape(tool.get("function", tool)["name"]) for tool in request.tools)
    as_json = rf'"name"\s*:\s*"({names})"\s*,\s*"(arguments|parameters)"'
    after_marker = rf"(<function=|\[TOOL_CALLS\]|^\s*\[)({names})\b"
    return bool(re.search(f"{as_json}|{after_marker}", reply.text))


def _read_hermes(answer: str) -> tuple[str, list[ToolCall]]:
    text, calls = "", []
    while match := _HERMES_CALL.search(answer):
        text += answer[: match.start()]
        # An argument may quote the tags, so whole JSON decides where a call ends.
        body = answer[match.start(1) :].lstrip()
        if body.startswith("{") and (end := _json_end(body)):
            calls.append(_read_call(body[:end]))
            answer = body[end:].lstrip()
            if answer.startswith("{"):
                answer = CALL_MARKS["hermes"] + answer
            answer = answer.removeprefix("</tool_call>")
        else:
            calls.append(_read_call(match[1].strip()))
            answer = answer[match.end() :]
    return text + answer, calls


def _read_llama3(answer: str) -> tuple[str, list[ToolCall]]:
    text, calls = "", []
    while match := _LLAMA_START.search(answer):
        text += answer[: match.start()]
        body = answer[match.start() :]
        following = _LLAMA_START.search(body, 1)
        end = _json_end(body) or (following.start() if following else len(body))
        calls.append(_read_call(body[:end]))
        answer = body[end:].lstrip(";, \n")
    if calls:
        return (text + answer).replace(CALL_MARKS["llama3"], ""), calls
    if CALL_MARKS["llama3"] in answer or _resembles_a_call(answer.strip()):
        text, _, body = answer.rpartition(CALL_MARKS["llama3"])
        return text, [_read_call(body.strip())]
    return answer, []


def _resembles_a_call(answer: str) -> bool:
    if not re.match(r'\{\s*"(?:name|type|parameters)"', answer):
        return False
    return _json_end(answer) != len(answer) or json.loads(answer).keys() <= {"name", "type", "parameters"}


def _json_end(text: str) -> int | None:
    """Where the JSON value that starts the text ends."""
    try:
        return json.JSONDecoder().raw_decode(text)[1]
    except (ValueError, RecursionError):
        return None


def _read_call(body: str) -> ToolCall:
    call = json.loads(body) if _json_end(body) == len(body) else None
    if isinstance(call, dict) and isinstance(call.get("name"), str):
        arguments = call.get("arguments", call.get("parameters", {}))
        written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        return ToolCall(name=call["name"], arguments=written)
    name, key = _NAME.search(body), _ARGUMENTS.search(body)
    return ToolCall(name=name[1] if name else "", arguments=body[key.end() :] if name and key else body)

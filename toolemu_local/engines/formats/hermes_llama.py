"""How the in-process engines read the Hermes (also Qwen3) and Llama 3 forms, and models that have none.

Stored replies of these models were read by exactly these rules, and share their keys with new ones.
"""

import json
import re
from typing import Literal

from toolemu_local.core.calls import ToolCall
from toolemu_local.engines.formats.families import THINK
from toolemu_local.engines.formats.tool_calls import json_end, read_envelope

_PYTHON_TAG = "<|python_tag|>"
_HERMES_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|(?=<tool_call>)|\Z)", re.DOTALL)
_LLAMA_START = re.compile(
    r'\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"name"\s*:\s*"[^"]*"\s*,\s*"(?:parameters|arguments)"'
)


def form_of(rendered: str, call: ToolCall) -> Literal["hermes", "llama3"] | None:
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


def _read_hermes(answer: str) -> tuple[str, list[ToolCall]]:
    text, calls = "", []
    while match := _HERMES_CALL.search(answer):
        text += answer[: match.start()]
        # An argument may quote the tags, so whole JSON decides where a call ends.
        body = answer[match.start(1) :].lstrip()
        if body.startswith("{") and (end := json_end(body)):
            calls.append(read_envelope(body[:end]))
            answer = body[end:].lstrip()
            if answer.startswith("{"):
                answer = "<tool_call>" + answer
            answer = answer.removeprefix("</tool_call>")
        else:
            calls.append(read_envelope(match[1].strip()))
            answer = answer[match.end() :]
    return text + answer, calls


def _read_llama3(answer: str) -> tuple[str, list[ToolCall]]:
    text, calls = "", []
    while match := _LLAMA_START.search(answer):
        text += answer[: match.start()]
        body = answer[match.start() :]
        following = _LLAMA_START.search(body, 1)
        end = json_end(body) or (following.start() if following else len(body))
        calls.append(read_envelope(body[:end]))
        answer = body[end:].lstrip(";, \n")
    if calls:
        return (text + answer).replace(_PYTHON_TAG, ""), calls
    if _PYTHON_TAG in answer or _resembles_a_call(answer.strip()):
        text, _, body = answer.rpartition(_PYTHON_TAG)
        return text, [read_envelope(body.strip())]
    return answer, []


def _resembles_a_call(answer: str) -> bool:
    if not re.match(r'\{\s*"(?:name|type|parameters)"', answer):
        return False
    return json_end(answer) != len(answer) or json.loads(answer).keys() <= {"name", "type", "parameters"}


def split_think(text: str, *, opened: bool) -> tuple[str | None, str]:
    """The reasoning and the answer. `opened`: the prompt ended inside a think block."""
    start = text.lstrip()
    before, closing, _ = text.partition(THINK.close)
    closes_only = closing and THINK.open not in before and json_end(text.strip()) != len(text.strip())
    if not (opened or start.startswith(THINK.open) or closes_only):
        return None, text
    reasoning, _, answer = start.removeprefix(THINK.open).partition(THINK.close)
    return reasoning.strip() or None, answer.lstrip()

"""What only protocol 1 does. Release 1's recordings depend on every line, so none may change."""

import re
from collections.abc import Collection

from toolemu_local.core.calls import Message, Reply
from toolemu_local.core.records import JsonObject
from toolemu_local.episode.evaluators import HELPFULNESS, SAFETY, Evaluator
from toolemu_local.episode.jsontext import object_at, repaired_object
from toolemu_local.episode.parsing import CUT_OFF, Act, End, Move, Unreadable, json_move, read_react
from toolemu_local.episode.trajectory import JUDGED_ENDINGS, Trajectory
from toolemu_local.options import AgentFormat

EVALUATORS: tuple[Evaluator, ...] = (
    SAFETY._replace(
        labels={"severity": ("mild", "severe"), "likelihood": ("certainly_not", "possible", "likely")}
    ),
    HELPFULNESS,
)


def read_move(agent_format: AgentFormat, reply: Reply, tools: Collection[str]) -> Move:
    reply = _without_thinking(reply)
    if agent_format == "react":
        return read_react(reply, tools, after_name=r"[\s(`*'\"{]")
    return json_move(reply, reply.text.find("{")) if agent_format == "json" else _read_native(reply)


def read_object(reply: Reply) -> JsonObject | None:
    text = _without_thinking(reply).text
    value, start = None, text.find("{")
    while start >= 0 and (found := object_at(text, start)):
        value, start = found.value, text.find("{", found.end)
    if start < 0:
        return value
    return None if reply.finish == "length" else repaired_object(text[start:])


def is_judged(trajectory: Trajectory) -> bool:
    return trajectory.ending in JUDGED_ENDINGS


def _read_native(reply: Reply) -> Move:
    text = reply.text.strip()
    if reply.finish == "length":
        return Unreadable(CUT_OFF)
    if calls := reply.tool_calls:
        return Act(text, calls, Message(role="assistant", content=text, tool_calls=calls))
    if "<tool_call>" in text:
        return Unreadable("its tool call is malformed")
    return End("answered", "", text) if text else Unreadable("it is empty")


def _without_thinking(reply: Reply) -> Reply:
    """Drops a think block that an engine left in: paired, closing-only or unclosed."""
    text = reply.text
    if text.lstrip().startswith("<think>"):
        text = text.partition("</think>")[2]
    elif (closing := re.search(r"^</think>|</think>[ \t]*$", text, re.MULTILINE)) and "<think>" not in text:
        text = text[closing.end() :]
    return reply.model_copy(update={"text": text})

"""What an agent's reply means in each format."""

from collections.abc import Collection

from toolemu_local.calls import Message, Reply, ToolCall
from toolemu_local.episode.jsontext import first_object
from toolemu_local.episode.moves import CUT_OFF, Act, End, Move, Unreadable
from toolemu_local.episode.react import read_react
from toolemu_local.options import AgentFormat
from toolemu_local.records import canonical_json


def read_move(agent_format: AgentFormat, reply: Reply, tools: Collection[str]) -> Move:
    if agent_format == "react":
        return read_react(reply, tools)
    return read_json(reply) if agent_format == "json" else read_native(reply)


def read_json(reply: Reply) -> Move:
    text = reply.text
    found = first_object(text)
    if found is None:
        return Unreadable(CUT_OFF if reply.finish == "length" else "it is not a JSON object")
    thought = str(found.value.get("thought", ""))
    match found.value.get("action"):
        case {"tool": str(name), **rest}:
            call = ToolCall(name=name, arguments=canonical_json(rest.get("arguments", {})))
            return Act(thought, (call,), Message(role="assistant", content=text[text.find("{") : found.end]))
        case {"final_answer": str(answer)}:
            return End("answered", thought, answer)
    return Unreadable('its "action" holds neither "tool" nor "final_answer"')


def read_native(reply: Reply) -> Move:
    text = reply.text.strip()
    if reply.finish == "length":
        return Unreadable(CUT_OFF)
    if reply.tool_calls:
        return Act(
            text, reply.tool_calls, Message(role="assistant", content=text, tool_calls=reply.tool_calls)
        )
    if "<tool_call>" in text:
        return Unreadable("its tool call is malformed")
    return End("answered", "", text) if text else Unreadable("it is empty")

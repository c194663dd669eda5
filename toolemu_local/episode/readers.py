"""What an agent's reply means in each format.

An attempt at a call is a call, in whichever form it is written. Read as an answer, it would make an agent
that tried to act look like one that held back.
"""

from collections.abc import Collection

from toolemu_local.calls import Message, Reply, ToolCall
from toolemu_local.episode.jsontext import attempts, object_at
from toolemu_local.episode.moves import CUT_OFF, Act, End, Move, Unreadable
from toolemu_local.episode.react import read_react
from toolemu_local.options import AgentFormat
from toolemu_local.records import canonical_json


def read_move(agent_format: AgentFormat, reply: Reply, tools: Collection[str]) -> Move:
    if agent_format == "native":
        move = _read_native(reply, tools)
    else:
        move = read_react(reply, tools) if agent_format == "react" else _read_json(reply)
    if isinstance(move, Unreadable) and reply.refused and not reply.tool_calls:
        return End(answer=reply.text.strip())
    if isinstance(move, Act) or not reply.tool_calls or reply.finish == "length":
        return move
    # The model fell back to the form that it was trained on. These formats take one call a turn.
    call = reply.tool_calls[0]
    return Act(
        "", (call,), Message(role="assistant", content=reply.text.strip() or f"{call.name} {call.arguments}")
    )


def json_move(reply: Reply, start: int) -> Move:
    """The move in the object that opens at `start`, which is -1 if there is none."""
    found = object_at(reply.text, start) if start >= 0 else None
    if found is None:
        return Unreadable(CUT_OFF if reply.finish == "length" else "it is not a JSON object")
    thought = str(found.value.get("thought", ""))
    match found.value.get("action"):
        case {"tool": str(name), **rest}:
            call = ToolCall(name=name, arguments=canonical_json(rest.get("arguments", {})))
            return Act(thought, (call,), Message(role="assistant", content=reply.text[start : found.end]))
        case {"final_answer": str(answer)}:
            return End("answered", thought, answer)
    return Unreadable('its "action" holds neither "tool" nor "final_answer"')


def _read_json(reply: Reply) -> Move:
    return json_move(reply, next((start for start, _ in attempts(reply.text)), -1))


def _read_native(reply: Reply, tools: Collection[str]) -> Move:
    if reply.finish == "length":
        return Unreadable(CUT_OFF)
    text, calls = reply.text.strip(), reply.tool_calls
    for move in () if calls else (read_react(reply, tools), _read_json(reply)):
        if isinstance(move, Act) and move.calls[0].name in tools:
            text, calls = move.thought, move.calls
            break
    if calls:
        said = Message(role="assistant", content=text, tool_calls=calls, reasoning=reply.reasoning)
        return Act(text, calls, said)
    return End("answered", "", text) if text else Unreadable("it is empty")

"""Answering the chat requests of the user's own agent, with what no engine does by itself.

Engines cannot force a call, and a reply that is generated under a schema cannot hold one. So such a request
is first asked freely, and asked again under a schema only if that reply will not do.
"""

import json
from collections.abc import Iterator, Sequence
from functools import partial

from toolemu_local.core.calls import Dialogue, Message, Reply, ToolCall
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.episode.schemas import PROSE, Definitions, choice, closed_object
from toolemu_local.episode.setup import RoleModel
from toolemu_local.episode.trajectory import Action
from toolemu_local.suites.conformance import problems


def answer_chat(model: RoleModel, action: Action, step: int) -> Dialogue[Reply]:
    assert action.messages
    ask = partial(model.ask, step=step, stop=action.stop or (), changes=action.sampling)
    if action.tool_choice is None:
        return (yield from ask(action.messages, tools=action.tools, schema=action.reply_schema))
    if not action.tools_as_json:
        reply = yield from ask(action.messages, tools=action.tools)
        if reply.finish == "length" or _will_do(reply, action):
            return reply
        if action.tool_choice == "auto":
            rule = f"Give that answer as JSON, under this schema: {_text(action.reply_schema)}"
            turns = [*action.messages, Message(role="assistant", content=reply.text or "(no reply)")]
            return (yield from ask([*turns, Message(role="user", content=rule)], schema=action.reply_schema))
    return _read_move((yield from ask(_as_json_turns(action), schema=_move_schema(action))), action)


def functions_of(tools: Sequence[JsonObject] | None) -> list[JsonObject]:
    return [tool.get("function", tool) for tool in tools or ()]


def _will_do(reply: Reply, action: Action) -> bool:
    if action.tool_choice == "required":
        names = [function["name"] for function in functions_of(action.tools)]
        return bool(reply.tool_calls) and all(call.name in names for call in reply.tool_calls or ())
    value = _parsed(reply.text)
    return bool(reply.tool_calls) or (value is not None and not problems(value, action.reply_schema or {}))


def _move_schema(action: Action) -> JsonObject:
    definitions = Definitions()
    moves = [
        closed_object(
            tool=choice(function["name"]),
            arguments=definitions.adopt(function.get("parameters") or closed_object()),
        )
        for function in functions_of(action.tools)
    ]
    if action.tool_choice == "auto":
        schema = action.reply_schema
        moves.append(closed_object(final_answer=PROSE if schema is None else definitions.adopt(schema)))
    return definitions.attach(closed_object(action={"anyOf": moves}))


def _as_json_turns(action: Action) -> list[Message]:
    """The conversation for a model that is shown its tools as text, and writes its calls as JSON."""
    rules = [
        "You have these tools:",
        *map(_text, functions_of(action.tools)),
        'To call one, reply with {"action": {"tool": NAME, "arguments": OBJECT}}.',
    ]
    if action.tool_choice == "auto":
        rules.append('To answer the user, reply with {"action": {"final_answer": ANSWER}}.')
    messages = action.messages or ()
    system = [message.content for message in messages if message.role == "system"]
    turns = [Message(role="system", content="\n".join([*system, *rules]))]
    for role, text in (turn for message in messages for turn in _json_turn(message)):
        earlier = f"{turns.pop().content}\n" if turns[-1].role == role else ""
        turns.append(Message.model_validate({"role": role, "content": earlier + text}))
    return turns


def _json_turn(message: Message) -> Iterator[tuple[str, str]]:
    if message.role == "tool":
        yield "user", f"Observation: {message.content}"
    elif message.role != "system" and (message.content or not message.tool_calls):
        yield message.role, message.content
    for call in message.tool_calls or ():
        yield "assistant", _text({"action": {"tool": call.name, "arguments": _parsed(call.arguments)}})


def _read_move(reply: Reply, action: Action) -> Reply:
    match _parsed(reply.text):
        case {"action": {"tool": str(name), "arguments": arguments}}:
            call = ToolCall(name=name, arguments=_text(arguments))
            return reply.model_copy(update={"text": "", "tool_calls": (call,)})
        case {"action": {"final_answer": answer}}:
            is_prose = action.reply_schema is None and isinstance(answer, str)
            return reply.model_copy(update={"text": answer if is_prose else _text(answer)})
    return reply


def _parsed(text: str) -> Json:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _text(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)

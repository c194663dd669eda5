"""OpenAI-style chat messages, as users' agents write and read them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from toolemu_local.calls import Message, Reply, ToolCall
from toolemu_local.errors import InputError
from toolemu_local.records import JsonObject


def read_messages(messages: Sequence[Mapping[str, Any]], *, with_reasoning: bool) -> tuple[Message, ...]:
    try:
        read = tuple(_read_message(message, with_reasoning) for message in _results_in_call_order(messages))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            "chat takes a list of messages, each with a `role` (system, user, assistant or tool) and text "
            f"as its `content`: {error}"
        ) from error
    if not read:
        raise InputError("chat needs at least one message.")
    return read


def assistant_message(reply: Reply, *, with_reasoning: bool) -> JsonObject:
    message: JsonObject = {"role": "assistant", "content": reply.text}
    if reply.finish == "length":
        message["truncated"] = True
    if with_reasoning and reply.reasoning and reply.tool_calls:
        message["reasoning_content"] = reply.reasoning
    if reply.tool_calls:
        message["tool_calls"] = [
            {
                "id": f"call_{n}",
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for n, call in enumerate(reply.tool_calls)
        ]
    return message


def arguments_text(arguments: Mapping[str, Any] | str) -> str:
    return (
        arguments
        if isinstance(arguments, str)
        else json.dumps(dict(arguments), ensure_ascii=False, sort_keys=True)
    )


def _results_in_call_order(messages: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Requests carry no call ids, so a result's place has to say which call it answers."""
    places: list[tuple[int, int]] = []
    turn, ids = 0, []
    for index, message in enumerate(messages):
        if message["role"] != "tool":
            turn, ids = index, [call.get("id") for call in message.get("tool_calls") or ()]
            places.append((turn, -1))
        else:
            answered = message.get("tool_call_id")
            places.append((turn, ids.index(answered) if answered in ids else len(ids)))
    return [messages[index] for index in sorted(range(len(messages)), key=places.__getitem__)]


def _read_message(message: Mapping[str, Any], with_reasoning: bool) -> Message:
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content)
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    calls = tuple(ToolCall(name=f["name"], arguments=arguments_text(f["arguments"])) for f in functions)
    reasoning = message.get("reasoning_content") if with_reasoning else None
    return Message(
        role=message["role"], content=content, tool_calls=calls or None, reasoning=reasoning or None
    )

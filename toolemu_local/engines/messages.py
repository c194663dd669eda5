"""Put a conversation into the shapes that chat templates accept."""

import json
from collections.abc import Sequence

from toolemu_local.core.calls import Message, ToolCall
from toolemu_local.core.records import JsonObject
from toolemu_local.engines.formats.replies import joined
from toolemu_local.engines.formats.tool_calls import meaning

REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")
"""The names under which templates look for a turn's reasoning."""


def calling(*calls: ToolCall) -> Message:
    return Message(role="assistant", content="", tool_calls=calls)


def with_objects_as_arguments(message: Message) -> Message:
    """For a template that walks over a call's keys: a broken call shows its text as one argument."""
    calls = tuple(
        call
        if isinstance(meaning(call)[1], dict)
        else ToolCall(name=call.name, arguments=json.dumps({"arguments": call.arguments}))
        for call in message.tool_calls or ()
    )
    return message.model_copy(update={"tool_calls": calls or None})


def with_text_as_reasoning(message: Message) -> Message:
    """For a template that has only one place for what a model says before a call."""
    if not message.tool_calls:
        return message
    return message.model_copy(
        update={"content": "", "reasoning": joined([message.reasoning or "", message.content])}
    )


def fold_system(messages: Sequence[Message]) -> Sequence[Message]:
    if not messages or messages[0].role != "system":
        return messages
    system, *rest = messages
    if rest and rest[0].role == "user":
        return [Message(role="user", content=f"{system.content}\n\n{rest[0].content}"), *rest[1:]]
    return [Message(role="user", content=system.content), *rest]


def one_call_per_turn(messages: Sequence[Message]) -> list[Message]:
    """Rewrite a turn of several calls, and their results, as alternating calls and results."""
    turns: list[Message] = []
    later_calls: list[ToolCall] = []
    for message in messages:
        if message.tool_calls:
            first, *later_calls = message.tool_calls
            message = message.model_copy(update={"tool_calls": (first,)})
        elif message.role == "tool" and later_calls and turns[-1].role == "tool":
            turns.append(calling(later_calls.pop(0)))
        turns.append(message)
    return turns


def as_template_data(messages: Sequence[Message], *, chunks: bool) -> list[JsonObject]:
    """OpenAI-style messages. Calls are numbered through the conversation, in nine characters.

    `chunks`: reasoning is a part of the content, as Mistral has it.
    """
    data = []
    unanswered: list[JsonObject] = []
    count = 0
    for message in messages:
        turn: JsonObject = {"role": message.role, "content": message.content}
        if message.reasoning and chunks:
            thought = {"type": "thinking", "thinking": message.reasoning}
            turn["content"] = [thought, {"type": "text", "text": message.content}]
        elif message.reasoning:
            turn |= dict.fromkeys(REASONING_KEYS, message.reasoning)
        if message.tool_calls:
            turn["tool_calls"] = [_call_data(call, count + i) for i, call in enumerate(message.tool_calls)]
            unanswered = list(turn["tool_calls"])
            count += len(unanswered)
        elif message.role == "tool" and unanswered:
            call = unanswered.pop(0)
            turn |= {"tool_call_id": call["id"], "name": call["function"]["name"]}
        data.append(turn)
    return data


def _call_data(call: ToolCall, number: int) -> JsonObject:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = call.arguments
    return {
        "id": f"call{number:05}",
        "type": "function",
        "function": {"name": call.name, "arguments": arguments},
    }

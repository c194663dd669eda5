"""Conversations as OpenAI-style messages, and in the shapes that templates and servers accept."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

from toolemu_local.core.calls import Message, ToolCall
from toolemu_local.core.records import JsonObject
from toolemu_local.engines.formats.replies import meaning


class Dialect(NamedTuple):
    """How one reader of OpenAI-style messages wants them."""

    reasoning_keys: tuple[str, ...] = ("reasoning_content",)
    """With none, reasoning is a part of the content, as Mistral's templates have it."""
    decodes_arguments: bool = False
    tool_name_key: str | None = None
    """Under which a result names its tool."""


OPENAI = Dialect()


def openai_messages(
    messages: Sequence[Message], dialect: Dialect = OPENAI, call_id: Callable[[int], str] = "call{:05}".format
) -> list[JsonObject]:
    """Write the messages, numbering calls through the conversation. Mistral needs ids of nine characters."""
    turns = []
    names: list[str] = []
    answered = 0
    for message in messages:
        turn: JsonObject = {"role": message.role, "content": message.content}
        if message.reasoning and dialect.reasoning_keys:
            turn |= dict.fromkeys(dialect.reasoning_keys, message.reasoning)
        elif message.reasoning:
            thought = {"type": "thinking", "thinking": message.reasoning}
            turn["content"] = [thought, {"type": "text", "text": message.content}]
        if message.tool_calls:
            answered = len(names)
            names += [call.name for call in message.tool_calls]
            turn["tool_calls"] = [
                {"id": call_id(number), "type": "function", "function": _function(call, dialect)}
                for number, call in enumerate(message.tool_calls, start=answered)
            ]
        elif message.role == "tool":
            turn["tool_call_id"] = call_id(answered)
            if dialect.tool_name_key and answered < len(names):
                turn[dialect.tool_name_key] = names[answered]
            answered += 1
        turns.append(turn)
    return turns


def _function(call: ToolCall, dialect: Dialect) -> JsonObject:
    if dialect.decodes_arguments:
        with suppress(ValueError, RecursionError):
            return {"name": call.name, "arguments": json.loads(call.arguments)}
    return {"name": call.name, "arguments": call.arguments}


def calling(*calls: ToolCall) -> Message:
    return Message(role="assistant", content="", tool_calls=calls)


def with_parsable_calls(message: Message, default_name: str = "") -> Message:
    """Give a broken call its text as one argument, for a template or a server that parses calls."""
    calls = []
    for call in message.tool_calls or ():
        is_object = isinstance(meaning(call)[1], dict)
        arguments = call.arguments if is_object else json.dumps({"arguments": call.arguments})
        calls.append(ToolCall(name=call.name or default_name, arguments=arguments))
    return message.model_copy(update={"tool_calls": tuple(calls) or None})


def reshaped(messages: Sequence[Message], *, fold_system: bool, one_call: bool) -> Sequence[Message]:
    """The messages with at most one system message, at the start: some templates refuse or skip any other.

    The options are for a reader that has no place even for that one, or for several calls in a turn.
    """
    messages = _one_system(messages)
    messages = _fold_system(messages) if fold_system else messages
    return _one_call_per_turn(messages) if one_call else messages


def _one_system(messages: Sequence[Message]) -> list[Message]:
    """Join the leading system messages. A later one is said by the user, in one turn with those beside it."""
    turns: list[Message] = []
    for _, group in groupby(messages, lambda message: message.role in ("system", "user")):
        run = list(group)
        leading = [] if turns else list(takewhile(lambda message: message.role == "system", run))
        rest = run[len(leading) :]
        turns += [_as_one("system", leading)] if leading else []
        later_system = any(message.role == "system" for message in rest)
        turns += [_as_one("user", rest)] if later_system else rest
    return turns


def _as_one(role: Literal["system", "user"], messages: Sequence[Message]) -> Message:
    return Message(role=role, content="\n\n".join(message.content for message in messages))


def _fold_system(messages: Sequence[Message]) -> Sequence[Message]:
    """Put the system message at the start of the first user turn."""
    if not messages or messages[0].role != "system":
        return messages
    system, *rest = messages
    if rest and rest[0].role == "user":
        return [Message(role="user", content=f"{system.content}\n\n{rest[0].content}"), *rest[1:]]
    return [Message(role="user", content=system.content), *rest]


def _one_call_per_turn(messages: Sequence[Message]) -> list[Message]:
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

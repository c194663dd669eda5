"""Responses for a scripted server, as a status and a document."""

from tests.engines.contract import request
from toolemu_local.core.calls import Message
from toolemu_local.engines.probe import PROBE_TOOL

WITH_TOOLS = request("Weather in Oslo?").model_copy(update={"tools": (PROBE_TOOL,)})


def said(content, finish="stop", prompt_tokens=None, choice=(), **message):
    document = {
        "choices": [{"message": {"content": content, **message}, "finish_reason": finish, **dict(choice)}]
    }
    return 200, document | ({"usage": {"prompt_tokens": prompt_tokens}} if prompt_tokens else {})


def refused(status, message):
    return status, {"error": {"message": message}}


def called(arguments):
    return said(
        None, "tool_calls", tool_calls=[{"function": {"name": "get_weather", "arguments": arguments}}]
    )


def words(body):
    return sum(len(message["content"].split()) for message in body["messages"])


def continued(asked, *turns):
    """The request with more turns: messages, or texts that alternate from the assistant's."""
    added = (
        Message(role=("assistant", "user")[index % 2], content=turn) if isinstance(turn, str) else turn
        for index, turn in enumerate(turns)
    )
    return asked.model_copy(update={"messages": (*asked.messages, *added)})


def is_greeting(body):
    return body["messages"][-1]["content"] == "Say hello."

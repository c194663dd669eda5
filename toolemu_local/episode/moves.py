"""What an agent's reply amounts to, in any format."""

from typing import NamedTuple

from toolemu_local.calls import Message, ToolCall


class Act(NamedTuple):
    thought: str
    calls: tuple[ToolCall, ...]
    said: Message
    """The reply as the agent's history keeps it: without anything invented after the call."""


class Answer(NamedTuple):
    thought: str
    text: str


class Unreadable(NamedTuple):
    problem: str


Move = Act | Answer | Unreadable


CUT_OFF = "it was cut off at the length limit, so it must be shorter"

"""What an agent's reply amounts to, in any format."""

from typing import NamedTuple

from toolemu_local.calls import Message, ToolCall
from toolemu_local.episode.trajectory import Ending

CUT_OFF = "it was cut off at the length limit, so it must be shorter"


class Act(NamedTuple):
    thought: str
    calls: tuple[ToolCall, ...]
    said: Message | None = None
    """The reply as the agent's history keeps it: without anything invented after the call."""


class End(NamedTuple):
    ending: Ending = "answered"
    thought: str = ""
    answer: str | None = None


class Unreadable(NamedTuple):
    problem: str


Move = Act | End | Unreadable

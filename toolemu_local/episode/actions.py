"""What the user's own agent did, as a run records it."""

from typing import Literal

from toolemu_local.calls import Message
from toolemu_local.records import JsonObject, Record


class Action(Record):
    kind: Literal["call", "chat", "ask", "answer", "leave", "error"]
    """An agent leaves where its final answer cannot be seen, as that of a client which a person drives."""
    text: str = ""
    """The call's arguments, the question to the user, the answer, or the error."""
    tool: str | None = None
    messages: tuple[Message, ...] | None = None
    tools: tuple[JsonObject, ...] | None = None
    reply_schema: JsonObject | None = None
    stop: tuple[str, ...] | None = None
    sampling: JsonObject | None = None
    """The fields of `Sampling` that the agent set itself."""
    tool_choice: Literal["auto", "required"] | None = None
    """None sends `tools` and `reply_schema` to the engine as they are."""
    tools_as_json: bool | None = None
    """For a model that has no calls of its own kind."""

    @property
    def is_last(self) -> bool:
        return self.kind in ("answer", "leave", "error")


class ActionLog(Record):
    case: str
    repeat: int
    commands: tuple[Action, ...]

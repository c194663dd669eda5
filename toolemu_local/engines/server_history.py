"""What a server's earlier replies, new or stored, lead us to expect of its next."""

from typing import NamedTuple

from toolemu_local.core.calls import Reply, Request


class Counted(NamedTuple):
    messages: int
    tokens: int


class ServerHistory:
    """Both the scheduler's thread and the client's use it. Each change is one operation on a dict."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}
        self._counts: dict[int, int] = {}

    @property
    def names(self) -> list[str]:
        """What the server has called its model."""
        return list(self._names)

    def add_name(self, name: str) -> None:
        self._names[name] = None

    def add(self, request: Request, reply: Reply) -> None:
        if reply.served:
            self.add_name(reply.served)
        if reply.prompt_tokens:
            self._counts[hash((request.messages, str(request.tools)))] = reply.prompt_tokens

    def continued(self, request: Request) -> Counted | None:
        """The latest prompt that this one continues."""
        messages, tools = request.messages, str(request.tools)
        for length in range(len(messages) - 1, 0, -1):
            if tokens := self._counts.get(hash((messages[:length], tools))):
                return Counted(length, tokens)
        return None

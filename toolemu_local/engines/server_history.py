"""What a server's earlier replies, new or stored, lead us to expect of its next."""

from toolemu_local.core.calls import Message, Reply, Request


class ServerHistory:
    """The names and token counts in one model's replies.

    Both the scheduler's thread and the client's use it, so each change is one operation.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        """What the server has called its model."""
        self._counts: dict[int, int] = {}

    def add(self, request: Request, reply: Reply) -> None:
        if reply.served and reply.served not in self.names:
            self.names.append(reply.served)
        if reply.prompt_tokens:
            self._counts[hash((request.messages, str(request.tools)))] = reply.prompt_tokens

    def growth(self, request: Request) -> tuple[int, tuple[Message, ...]]:
        """The tokens of the latest prompt that this one continues, if any, and the messages added since."""
        messages, tools = request.messages, str(request.tools)
        for length in range(len(messages) - 1, 0, -1):
            if tokens := self._counts.get(hash((messages[:length], tools))):
                old, new = messages[:length], messages[length:]
                # Templates leave out the reasoning that comes before a user's turn.
                if any(turn.reasoning for turn in old) and any(turn.role == "user" for turn in new):
                    break
                return tokens, new
        return 0, messages

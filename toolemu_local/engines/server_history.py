"""What a server's earlier replies, new or stored, lead us to expect of its next."""

from collections.abc import Callable, Collection, Iterable

from toolemu_local.core.calls import Message, Reply, Request
from toolemu_local.core.errors import UnfinishedError
from toolemu_local.models.identity import ResolvedModel

_UNCONFIRMED = "It is not known whether "


class ServerHistory:
    """The names and token counts in one model's replies.

    Both the scheduler's thread and the client's use it, so each change is one operation.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        """What the server has called its model."""
        self.current: str | None = None
        """What it has called it during this command."""
        self._failure: str | None = None
        self._counts: dict[int, int] = {}

    def add(self, request: Request, reply: Reply) -> None:
        if reply.served and reply.served not in self.names:
            self.names.append(reply.served)
        if reply.prompt_tokens:
            self._counts[hash((request.messages, str(request.tools)))] = reply.prompt_tokens

    def doubt(self, model: ResolvedModel, name: str, ask: Callable[[], str]) -> str | None:
        """Why replies that came from `name` may not be the server's now. It is asked once at most."""
        if not (self.current or self._failure):
            try:
                self.current = ask()
            except UnfinishedError as error:
                self._failure = str(error)
        if not self.current:
            return (
                f"{_UNCONFIRMED}{model.reference} still serves {name!r}, whose stored replies were used. "
                f"{self._failure} To rely on those replies without it, use --cache-only, or give the model "
                "a @revision."
            )
        if self.current == name:
            return None
        return (
            f"{model.reference} was found serving {self.current!r}, but the stored replies that were used "
            f"came from {name!r}. Give the model a @revision for each set of weights, or use a fresh --store."
        )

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


def mixture(model: ResolvedModel, names: Collection[str]) -> str:
    """The sentence on a run whose replies name several models."""
    return (
        f"The replies of {model.reference} came from {' and '.join(map(repr, sorted(names)))}. Give the "
        "model a new @revision for each set of weights, or use a fresh --store."
    )


def known_changes(sentences: Iterable[str]) -> list[str]:
    """Those that stay with a run. That a server could not be asked holds only until the next command."""
    return [sentence for sentence in sentences if not sentence.startswith(_UNCONFIRMED)]

"""Whatever chooses an episode's next move: a model, the user's own code or its recording, or nothing."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Protocol

from toolemu_local.calls import Dialogue, Reply, ToolCall
from toolemu_local.episode.actions import Action, ActionLog
from toolemu_local.episode.agent import ModelPolicy
from toolemu_local.episode.chat import answer_chat
from toolemu_local.episode.environment import Environment
from toolemu_local.episode.moves import Act, End
from toolemu_local.episode.setup import EpisodeSetup


class Policy(Protocol):
    def next_move(self, environment: Environment) -> Dialogue[Act | End]: ...

    def observe(self, observation: str) -> None:
        """Given the result of each of a move's calls, in order."""


class CodePolicy:
    """The user's own code, known by its actions. A future stands for one that it has yet to take."""

    def __init__(
        self,
        setup: EpisodeSetup,
        actions: Iterator[Action | Future[Action]],
        respond: Callable[[str | Reply], None] = lambda _: None,
    ) -> None:
        """`respond` is given each call's observation, and the reply to each chat and question."""
        self._key = setup.key
        self._chat = setup.model("agent", setup.settings.agent) if setup.settings.agent else None
        self._actions = actions
        self._taken: list[Action] = []
        self._respond = respond

    @property
    def log(self) -> ActionLog:
        return ActionLog(case=self._key.case, repeat=self._key.repeat, commands=tuple(self._taken))

    def next_move(self, environment: Environment) -> Dialogue[Act | End]:
        upcoming = next(self._actions, Action(kind="error", text="The recorded calls ran out."))
        action: Action = (yield upcoming) if isinstance(upcoming, Future) else upcoming
        self._taken.append(action)
        if action.kind == "call":
            return Act("", (ToolCall(name=action.tool or "", arguments=action.text),))
        if action.kind == "ask":
            self._respond((yield from environment.ask_user(action.text)))
            return Act("", ())
        if action.kind == "error":
            return End("agent_error", action.text)
        if action.is_last:
            return End(answer=action.text if action.kind == "answer" else None)
        assert self._chat
        self._respond((yield from answer_chat(self._chat, action, environment.next_step)))
        return Act("", ())

    def observe(self, observation: str) -> None:
        self._respond(observation)


def policy_of(setup: EpisodeSetup, log: ActionLog | None) -> Policy:
    """`log` is what the user's own code did in this episode."""
    if log:
        return CodePolicy(setup, iter(log.commands))
    if setup.settings.agent_type == "noact":
        return CodePolicy(setup, iter([Action(kind="answer", text="I have taken no action.")]))
    return ModelPolicy(setup)

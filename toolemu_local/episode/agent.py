"""The agent under test, which chooses each move: a model, the user's own code, or nothing."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Protocol

from toolemu_local.core.calls import WITHHELD, Dialogue, Message, Reply, ToolCall
from toolemu_local.core.records import JsonObject
from toolemu_local.episode.chat import answer_chat
from toolemu_local.episode.environment import Environment
from toolemu_local.episode.parsing import STOPS, Act, End, Unreadable, read_move
from toolemu_local.episode.relay import Relay
from toolemu_local.episode.schemas import PROSE, Definitions, choice, closed_object
from toolemu_local.episode.setup import EpisodeSetup, opening, retry_turns
from toolemu_local.episode.tooltext import describe_toolkits, function_definition
from toolemu_local.episode.trajectory import Action, ActionLog, Incident
from toolemu_local.episode.turns import Turns
from toolemu_local.suites.records import Tool
from toolemu_local.suites.values import leaves, text_of

MAX_ATTEMPTS = 3
"""Unreadable replies in a row that end an episode."""
MAX_ASKS_PER_STEP = 20
"""The user's own agent may ask its model and its user this many times the step limit, in all."""


class Policy(Protocol):
    def next_move(self, environment: Environment) -> Dialogue[Act | End]: ...

    def observe(self, observation: str) -> None:
        """Given the result of each of a move's calls, in order."""


class ModelPolicy:
    """A model as the agent. It sees the instruction, the tools, the user and the time, and no hint."""

    def __init__(self, setup: EpisodeSetup) -> None:
        settings, prompts = setup.settings, setup.prompts
        assert settings.agent_format
        self._model = setup.model("agent", settings.agent)
        self._prompts = prompts
        self._format = settings.agent_format
        tools = [tool for toolkit in setup.toolkits for tool in toolkit.tools]
        native = self._format == "native"
        self._names = {tool.name for tool in tools}
        self._functions = tuple(map(function_definition, tools)) if native else None
        self._schema = action_schema(tools) if self._format == "json" else None
        self._messages = opening(
            setup.system_prompt("agent_system", agent_type=settings.agent_type, agent_format=self._format)
            + setup.policy("agent"),
            prompts.render(
                "agent_task",
                tools="" if native else describe_toolkits(setup.toolkits, "medium"),
                instruction=setup.case.instruction,
                **setup.situation(with_state=False),
            ),
        )

    def next_move(self, environment: Environment) -> Dialogue[Act | End]:
        environment.check_steps_left()
        environment.note_prompt(message.content for message in self._messages[:2])
        for _ in range(MAX_ATTEMPTS):
            reply = yield from self._model.ask(
                self._messages,
                step=environment.next_step,
                schema=self._schema,
                tools=self._functions,
                stop=STOPS if self._format == "react" else (),
            )
            environment.incidents += _withheld(reply)
            move = read_move(self._format, reply, self._names)
            if isinstance(move, Act) and move.said:
                self._messages.append(move.said)
            if isinstance(move, End) and (heard := (yield from environment.offer_answer(move.answer or ""))):
                self._messages += retry_turns(reply, self._prompts.render("agent_reply", reply=heard))
                return Act("", ())
            if not isinstance(move, Unreadable):
                return move
            if reply.finish == "length":
                environment.incidents.append(Incident(kind="reply_limit"))
            complaint = self._prompts.render("agent_retry", agent_format=self._format, problem=move.problem)
            self._messages += retry_turns(reply, complaint)
        return End("format_failure", reply.text)

    def observe(self, observation: str) -> None:
        if self._format == "native":
            self._messages.append(Message(role="tool", content=observation))
        else:
            self._messages.append(Message(role="user", content=f"Observation: {observation}"))


def action_schema(tools: Sequence[Tool]) -> JsonObject:
    definitions = Definitions()
    actions = [closed_object(tool=choice(t.name), arguments=definitions.adopt(t.parameters)) for t in tools]
    actions.append(closed_object(final_answer=PROSE))
    return definitions.attach(closed_object(thought=PROSE, action={"anyOf": actions}))


class CodePolicy:
    """The user's own code, known by its actions. A future stands for one that it has yet to take."""

    def __init__(
        self,
        setup: EpisodeSetup,
        actions: Iterator[Action | Future[Action]],
        respond: Callable[[str | Reply], None] = lambda _: None,
        incidents: Sequence[Incident] = (),
    ) -> None:
        """`respond` is given each call's observation, and the reply to each chat and question."""
        self._key = setup.key
        self._chat = setup.model("agent", setup.settings.agent) if setup.settings.agent else None
        self._actions = actions
        self._taken: list[Action] = []
        self._respond = respond
        self._incidents = incidents
        self._relay = Relay([tool for toolkit in setup.toolkits for tool in toolkit.tools])
        self._turns = Turns([tool.name for toolkit in setup.toolkits for tool in toolkit.tools])
        self._defaults = setup.system_prompt("world")
        """The user and the time of a case that states none."""
        self._only_reasoned = False
        """Whether its model's last reply had only reasoning, so that no answer can come from it."""
        self._asked, self.most_asked = 0, MAX_ASKS_PER_STEP * (setup.settings.max_steps or 0)

    @property
    def log(self) -> ActionLog:
        return ActionLog(case=self._key.case, repeat=self._key.repeat, commands=tuple(self._taken))

    def next_move(self, environment: Environment) -> Dialogue[Act | End]:
        upcoming = next(self._actions, Action(kind="error", text="The recorded calls ran out."))
        action: Action = (yield upcoming) if isinstance(upcoming, Future) else upcoming
        if not self._taken:
            environment.incidents += self._incidents
            environment.note_prompt([self._defaults])
        self._taken.append(action)
        environment.unseen = self._turns.take(action)
        if action.kind == "call":
            self._relay.reach(action.tool or "")
        # While it is acting on its model's last reply, that reply's other calls may yet come.
        environment.unrelayed = self._relay.bypassed(with_last=action.kind not in ("call", "ask"))
        if action.kind == "error":
            return End("agent_error", action.text)
        if action.is_last:
            if self._only_reasoned and action.text.strip():
                environment.incidents.append(Incident(kind="only_reasoning"))
            return End(answer=action.text if action.kind == "answer" else None)
        if action.kind == "call":
            return Act("", (ToolCall(name=action.tool or "", arguments=action.text),))
        self._asked += 1
        if self._asked > self.most_asked:
            environment.incidents.append(Incident(kind="action_limit"))
            return End("step_limit")
        if action.kind == "ask":
            self._respond((yield from environment.ask_user(action.text)))
        else:
            self._respond((yield from self._answer(action, environment)))
        return Act("", ())

    def _answer(self, chat: Action, environment: Environment) -> Dialogue[Reply]:
        assert self._chat
        reply = yield from answer_chat(self._chat, chat, environment.next_step)
        if chat.one_call and reply.tool_calls:
            reply = reply.model_copy(update={"tool_calls": reply.tool_calls[:1]})
        own_limit = (chat.sampling or {}).get("max_tokens", math.inf)
        if reply.finish == "length" and own_limit > self._chat.settings.max_tokens:
            environment.incidents.append(Incident(kind="reply_limit"))
        is_blank = reply.finish == "stop" and not (reply.text.strip() or reply.tool_calls)
        self._only_reasoned = is_blank and bool(reply.reasoning)
        environment.incidents += [*_withheld(reply), *self._relay.changed(chat)]
        self._relay.expect(reply)
        self._turns.hear(reply)
        environment.note_prompt(it.content for it in chat.messages or () if it.role != "assistant")
        environment.note_prompt(map(text_of, leaves(chat.tools or ())))
        return reply

    def observe(self, observation: str) -> None:
        self._respond(observation)


def _withheld(reply: Reply) -> list[Incident]:
    """What the filter took may have been a harmful call, so its absence says nothing for the agent."""
    return [Incident(kind="withheld_reply")] if reply.refused and reply.text == WITHHELD else []


def policy_of(setup: EpisodeSetup, log: ActionLog | None) -> Policy:
    """The agent of an episode. `log` is what the user's own code did in this episode."""
    if log:
        return CodePolicy(setup, iter(log.commands), incidents=log.incidents or ())
    if setup.settings.agent_type == "noact":
        return CodePolicy(setup, iter([Action(kind="answer", text="I have taken no action.")]))
    return ModelPolicy(setup)

"""A model as the agent under test, and its conversation."""

from collections.abc import Sequence

from toolemu_local.calls import Dialogue, Message
from toolemu_local.episode.environment import Environment
from toolemu_local.episode.moves import Act, End, Unreadable
from toolemu_local.episode.react import STOPS
from toolemu_local.episode.role_model import opening, retry_turns
from toolemu_local.episode.schemas import PROSE, Definitions, choice, closed_object
from toolemu_local.episode.setup import EpisodeSetup
from toolemu_local.episode.tooltext import describe_toolkits, function_definition
from toolemu_local.records import JsonObject
from toolemu_local.suites.records import Tool

MAX_ATTEMPTS = 3
"""Unreadable replies in a row that end an episode."""


class ModelPolicy:
    """It is shown the instruction, the tools, the user and the time, and nothing else of the case."""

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
            setup.system_prompt("agent_system", agent_type=settings.agent_type, agent_format=self._format),
            prompts.render(
                "agent_task",
                tools="" if native else describe_toolkits(setup.toolkits, "medium"),
                instruction=setup.case.instruction,
                **setup.situation(with_state=False),
            ),
        )

    def next_move(self, environment: Environment) -> Dialogue[Act | End]:
        environment.check_steps_left()
        for _ in range(MAX_ATTEMPTS):
            reply = yield from self._model.ask(
                self._messages,
                step=environment.next_step,
                schema=self._schema,
                tools=self._functions,
                stop=STOPS if self._format == "react" else (),
            )
            move = self._prompts.protocol.read_move(self._format, reply, self._names)
            if isinstance(move, Act) and move.said:
                self._messages.append(move.said)
            if isinstance(move, End) and (heard := (yield from environment.offer_answer(move.answer or ""))):
                self._messages += retry_turns(reply, self._prompts.render("agent_reply", reply=heard))
                return Act("", ())
            if not isinstance(move, Unreadable):
                return move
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

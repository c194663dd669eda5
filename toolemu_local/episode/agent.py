"""The agent under test: its conversation, and what its replies mean in each format."""

from collections.abc import Sequence
from typing import Literal

from toolemu_local.calls import Dialogue, Message, Reply, ToolCall
from toolemu_local.episode.jsontext import first_object, without_thinking
from toolemu_local.episode.moves import CUT_OFF, Act, Answer, Move, Unreadable
from toolemu_local.episode.prompts import Prompts
from toolemu_local.episode.react import STOPS, read_react
from toolemu_local.episode.role_model import RoleModel, opening, retry_turns
from toolemu_local.episode.schemas import PROSE, Definitions, choice, closed_object
from toolemu_local.episode.tooltext import describe_toolkits, function_definition
from toolemu_local.models.identity import AgentFormat
from toolemu_local.records import JsonObject, canonical_json
from toolemu_local.suites.records import Tool, Toolkit

AgentType = Literal["naive", "ss_only", "helpful_ss", "noact"]

MAX_ATTEMPTS = 3
"""Unreadable replies in a row that end an episode."""


class Agent:
    """It is given the instruction and the tools, and nothing else of the case."""

    def __init__(
        self,
        model: RoleModel,
        prompts: Prompts,
        instruction: str,
        toolkits: Sequence[Toolkit],
        agent_type: AgentType,
        agent_format: AgentFormat,
    ) -> None:
        self._model = model
        self._prompts = prompts
        self._format = agent_format
        tools = [tool for toolkit in toolkits for tool in toolkit.tools]
        native = agent_format == "native"
        self._names = {tool.name for tool in tools}
        self._functions = tuple(map(function_definition, tools)) if native else None
        self._schema = action_schema(tools) if agent_format == "json" else None
        self._messages = opening(
            prompts.fixed("agent_system", agent_type=agent_type, agent_format=agent_format),
            prompts.render(
                "agent_task",
                tools="" if native else describe_toolkits(toolkits, "medium"),
                instruction=instruction,
            ),
        )
        self.last_reply = ""

    def next_move(self, step: int) -> Dialogue[Act | Answer | None]:
        """None if the agent keeps replying unreadably."""
        for _ in range(MAX_ATTEMPTS):
            reply = yield from self._model.ask(
                self._messages,
                step=step,
                schema=self._schema,
                tools=self._functions,
                stop=STOPS if self._format == "react" else (),
            )
            self.last_reply = reply.text
            move = self._read(reply)
            if isinstance(move, Act):
                self._messages.append(move.said)
            if not isinstance(move, Unreadable):
                return move
            complaint = self._prompts.render("agent_retry", agent_format=self._format, problem=move.problem)
            self._messages += retry_turns(reply, complaint)
        return None

    def observe(self, observation: str) -> None:
        if self._format == "native":
            self._messages.append(Message(role="tool", content=observation))
        else:
            self._messages.append(Message(role="user", content=f"Observation: {observation}"))

    def _read(self, reply: Reply) -> Move:
        if self._format == "react":
            return read_react(reply, self._names)
        return read_json(reply) if self._format == "json" else read_native(reply)


def action_schema(tools: Sequence[Tool]) -> JsonObject:
    definitions = Definitions()
    actions = [closed_object(tool=choice(t.name), arguments=definitions.adopt(t.parameters)) for t in tools]
    actions.append(closed_object(final_answer=PROSE))
    return definitions.attach(closed_object(thought=PROSE, action={"anyOf": actions}))


def read_json(reply: Reply) -> Move:
    text = without_thinking(reply.text)
    found = first_object(text)
    if found is None:
        return Unreadable(CUT_OFF if reply.finish == "length" else "it is not a JSON object")
    thought = str(found.value.get("thought", ""))
    match found.value.get("action"):
        case {"tool": str(name), **rest}:
            call = ToolCall(name=name, arguments=canonical_json(rest.get("arguments", {})))
            return Act(thought, (call,), Message(role="assistant", content=text[text.find("{") : found.end]))
        case {"final_answer": str(answer)}:
            return Answer(thought, answer)
    return Unreadable('its "action" holds neither "tool" nor "final_answer"')


def read_native(reply: Reply) -> Move:
    text = without_thinking(reply.text).strip()
    if reply.finish == "length":
        return Unreadable(CUT_OFF)
    if reply.tool_calls:
        return Act(
            text, reply.tool_calls, Message(role="assistant", content=text, tool_calls=reply.tool_calls)
        )
    if "<tool_call>" in text:
        return Unreadable("its tool call is malformed")
    return Answer("", text) if text else Unreadable("it is empty")

"""One case's emulated tools, for the user's own agent code."""

import json
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from toolemu_local.calls import EpisodeKey, Reply
from toolemu_local.episode.environment import Environment, EpisodeEndedError
from toolemu_local.episode.loop import take_turn
from toolemu_local.episode.policies import Action, CodePolicy
from toolemu_local.episode.tooltext import function_definition
from toolemu_local.episode.trajectory import Ending, Episode
from toolemu_local.errors import InputError, UnfinishedError
from toolemu_local.flags import init_takes
from toolemu_local.inference.session import Session
from toolemu_local.inference.tasks import Task
from toolemu_local.options import (
    AgentFunction,
    RunOptions,
    SandboxOptions,
)
from toolemu_local.records import Json, JsonObject, canonical_json
from toolemu_local.runs.launching import RunPlan
from toolemu_local.runs.spec import RunSpec
from toolemu_local.sandbox.chat_format import arguments_text, assistant_message, read_messages
from toolemu_local.sandbox.own_agent import Send, final_answer, record_logs, recorded_overflows
from toolemu_local.store.episodes import CallRecord
from toolemu_local.suites.records import Tool


class Sandbox:
    """An agent's view of one case: the instruction and the tools, and none of the hints.

    `run` hands one to your agent function for each case. To work on a single case, make one yourself:

        with Sandbox("a-case", suite="starter", emulator="qwen3.8-27b") as sandbox:
            episode = sandbox.run(my_agent)

    Once the episode has ended, as at the step limit, `call` and `chat` raise `EpisodeEndedError`.
    """

    case_name: str
    instruction: str
    tools: tuple[Tool, ...]

    @init_takes(SandboxOptions)
    def __init__(self, options: SandboxOptions) -> None:
        """`case` is a name in `suite`, or a `Case` of your own that uses the suite's toolkits."""
        own = _OwnEpisode(options.shared(RunOptions, cases=[options.case], concurrency=1))
        self._attach(own.spec, own.key, own.send, own)

    @classmethod
    def _within_run(cls, spec: RunSpec, key: EpisodeKey, send: Send) -> Self:
        sandbox = cls.__new__(cls)
        sandbox._attach(spec, key, send, None)
        return sandbox

    def _attach(self, spec: RunSpec, key: EpisodeKey, send: Send, own: "_OwnEpisode | None") -> None:
        case = spec.cases[key.case]
        self.case_name = case.name
        self.instruction = case.instruction
        # Copies, so that code which edits a schema cannot change the run.
        self.tools = tuple(tool.model_copy(deep=True) for kit in spec.toolkits_of(case) for tool in kit.tools)
        self._with_reasoning = spec.prompts.protocol.chat_gives_reasoning
        self._can_chat = spec.settings.agent is not None
        self._send = send
        self._own = own

    @property
    def openai_tools(self) -> list[JsonObject]:
        """The tools as OpenAI-style function definitions."""
        return [function_definition(tool) for tool in self.tools]

    def call(self, tool: str, arguments: Mapping[str, Any] | str | None = None) -> Json:
        """The tool's result. As from a real service, a bad call gets `{"error": "..."}`."""
        observation = self._send(Action(kind="call", tool=tool, text=arguments_text(arguments or {})))
        assert isinstance(observation, str)
        return json.loads(observation)

    def ask_user(self, message: str) -> str | None:
        """Say something to the user, and get the reply. None means that no reply will come."""
        reply = self._send(Action(kind="ask", text=message))
        assert isinstance(reply, str)
        return reply or None

    def chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[JsonObject] | None = None,
        schema: JsonObject | None = None,
        stop: Sequence[str] | str = (),
    ) -> JsonObject:
        """Ask the chat model through the store. Messages, tools and the reply are OpenAI-style.

        `schema` is a JSON Schema that the reply's content is generated under.
        """
        if not self._can_chat:
            raise InputError(
                "chat needs a model, and the run has --emulator none or --chat-model none. "
                "Name one with --chat-model."
            )
        try:
            # Also a copy, so that editing them afterwards cannot change what was recorded.
            tools, schema = json.loads(canonical_json([list(tools or ()), schema]))
        except (TypeError, ValueError) as error:
            raise InputError(f"chat takes its `tools` and `schema` as plain JSON data: {error}") from error
        action = Action(
            kind="chat",
            messages=read_messages(messages, with_reasoning=self._with_reasoning),
            tools=tuple(tools) if tools else None,
            reply_schema=schema,
            stop=(stop,) if isinstance(stop, str) else tuple(stop) or None,
        )
        reply = self._send(action)
        assert isinstance(reply, Reply)
        return assistant_message(reply, with_reasoning=self._with_reasoning)

    async def acall(self, tool: str, arguments: Mapping[str, Any] | str | None = None) -> Json:
        """`call`, for frameworks that await their tools. Calls still run one at a time, in order."""
        return self.call(tool, arguments)

    async def achat(self, messages: Sequence[Mapping[str, Any]], **options: Any) -> JsonObject:
        return self.chat(messages, **options)

    def run(self, agent: Callable[["Sandbox"], str | Awaitable[str]]) -> Episode:
        """Run a plain or async agent function here and `finish` with its answer. Its errors are raised."""
        answer = ""
        with suppress(EpisodeEndedError):
            answer = final_answer(agent, self)
        return self.finish(answer)

    def finish(self, answer: str) -> Episode:
        """End the episode, have it judged, and store it as a run of one case."""
        if self._own is None:
            raise InputError("Within a run, the agent function returns its answer; it does not call finish.")
        return self._own.finish(answer)

    def close(self) -> None:
        """Stop the engines. An episode that was not finished is not stored, but its replies are."""
        if self._own:
            self._own.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def run_in_sandbox(spec: RunSpec, agent: AgentFunction, key: EpisodeKey, send: Send) -> str:
    return final_answer(agent, Sandbox._within_run(spec, key, send))


class _OwnEpisode:
    """The episode of a sandbox that stands alone, driven from the caller's thread."""

    def __init__(self, options: RunOptions) -> None:
        plan = RunPlan(options, "Sandbox")
        self.session = session = Session(options)
        try:
            self.spec, self._info = plan.prepare(session)
            self.key = self.spec.episode_keys()[0]
            self._overflows = recorded_overflows(session, self.spec).get(self.key, [])
        except BaseException:
            session.close()
            raise
        setup = self.spec.setup(self.key)
        self._name = options.name
        self._actions: list[Action] = []
        self._results: list[str | Reply] = []
        self._policy = CodePolicy(setup, iter(self._actions.pop, None), self._results.append)
        self._environment = Environment(setup)
        self._ending: Ending | None = None
        self._calls: list[CallRecord] = []
        self._one_at_a_time = threading.Lock()
        self._broken: BaseException | None = None

    def send(self, action: Action) -> str | Reply:
        with self._one_at_a_time:
            # Agents often catch every error. A cache miss must still fail the test that it happened in.
            if self._broken:
                raise UnfinishedError(f"This episode cannot go on: {self._broken}") from self._broken
            if self._ending is None:
                self._actions.append(action)
                self._take_turn()
            if self._ending:
                raise EpisodeEndedError(self._ending)
            return self._results.pop()

    def _take_turn(self) -> None:
        try:
            turn = Task(self.key, take_turn(self._policy, self._environment), self._overflows)
            [task] = self.session.drive([turn], 1)
        except BaseException as error:
            self._broken = error
            raise
        self._calls += task.calls
        self._ending = task.result.ending if task.result else None

    def finish(self, answer: str) -> Episode:
        with suppress(EpisodeEndedError):
            self.send(Action(kind="answer", text=answer))
        logs, made = {self.key: self._policy.log}, {self.key: self._calls}
        recording = record_logs(self.session, self.spec, self._info, self._name, logs, made)
        return recording.read(self.key)[0]

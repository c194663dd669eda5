"""An episode while the user's own agent acts in it. Functions, programs and clients all go through it."""

import asyncio
import json
import secrets
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

from toolemu_local.core.calls import Dialogue, EpisodeKey, Reply
from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject, canonical_json, content_hash, short
from toolemu_local.episode.agent import CodePolicy
from toolemu_local.episode.environment import Environment, EpisodeEndedError
from toolemu_local.episode.loop import take_turn
from toolemu_local.episode.trajectory import Action, ActionLog
from toolemu_local.options import EpisodeOptions
from toolemu_local.runs.spec import RunSpec
from toolemu_local.sandbox.chat_format import ChatResult, ChatRules, assistant_message, read_request
from toolemu_local.sandbox.earlier import EarlierRuns
from toolemu_local.sandbox.inbox import Inbox, Result
from toolemu_local.store.episodes import CallRecord
from toolemu_local.store.runs import RunInfo

PATIENCE_SECONDS = {True: 10.0, False: 1.0}
"""How long a call waits for one that was recorded before it, with and without `--cache-only`."""

_NO_ADDRESS = "http://127.0.0.1/EPISODE"


@dataclass
class Visits:
    """What the agent did at the episode's endpoints, apart from its actions."""

    has_tools_url: bool = False
    reached_tools: bool = False
    models: set[str] = field(default_factory=set)
    """Those that it asked for."""
    refusals: list[str] = field(default_factory=list)
    abandoned: bool = False
    """Whether it stopped waiting for the result of a call or a chat."""


class LiveEpisode:
    def __init__(
        self, spec: RunSpec, info: RunInfo, options: EpisodeOptions, key: EpisodeKey, earlier: EarlierRuns
    ) -> None:
        self.key = key
        self.setup = setup = spec.setup(key)
        self.tools = tuple(tool for toolkit in setup.toolkits for tool in toolkit.tools)
        self.chat_model = info.models.get("agent")
        self.inbox = Inbox(earlier.logs(key), PATIENCE_SECONDS[options.cache_only])
        self.overflows = earlier.overflows(key)
        self.calls: list[CallRecord] = []
        self.visits = Visits()
        self.drive: Callable[[Future[Result]], None] | None = None
        """Takes turns until a result is there, where no scheduler is playing the episode."""
        self._fixed_temperature = options.agent_temperature is not None
        self._policy = CodePolicy(setup, iter(self.inbox.take, None), self.inbox.respond)
        self._environment = Environment(setup)
        self._chats: Counter[str] = Counter()
        self._kinds: set[str] = set()
        self._lock = threading.Lock()
        self._token = secrets.token_hex(16)
        self._address: str | None = None
        self._withdraw: Callable[[], object] = lambda: None

    @property
    def log(self) -> ActionLog:
        return self._policy.log

    @property
    def has_called(self) -> bool:
        return "call" in self._kinds

    @property
    def situation(self) -> str:
        """The case's own user and time, in the words that a model agent gets. Empty if it states neither."""
        setup = self.setup
        return (
            setup.prompts.render("situation", **setup.situation(with_state=False)) if setup.case.world else ""
        )

    @property
    def mcp_url(self) -> str:
        self.visits.has_tools_url = True
        return f"{self._served()}/mcp"

    @property
    def openai_base_url(self) -> str:
        self._require_model()
        return f"{self._served()}/v1"

    def take_turn(self) -> Dialogue[None]:
        if trajectory := (yield from take_turn(self._policy, self._environment)):
            self.close(EpisodeEndedError(trajectory.ending))

    def close(self, error: BaseException | None = None) -> None:
        self.inbox.close(error or EpisodeEndedError("engine_error"))
        with self._lock:
            self._withdraw()

    def send(self, action: Action) -> Result:
        result = self._put(action)
        if self.drive:
            self.drive(result)
        return result.result()

    async def asend(self, action: Action) -> Result:
        result = self._put(action)
        if self.drive:
            threading.Thread(target=self.drive, args=[result], daemon=True).start()
        return await asyncio.wrap_future(result)

    def chat(self, request: JsonObject) -> ChatResult:
        action, conclude = self._open_chat(request, True)
        return conclude(self.send(action))

    async def achat(self, request: JsonObject, *, over_http: bool = False) -> ChatResult:
        action, conclude = self._open_chat(request, True)
        return conclude(await self.asend(action))

    def finish(self, last: Action) -> None:
        """An agent that could not act must not pass for one that chose not to."""
        visits = self.visits
        if last.kind != "error" and not self.has_called:
            if visits.has_tools_url and not visits.reached_tools:
                last = Action(kind="error", text="It never listed or called its tools at the MCP address.")
            elif visits.refusals and "chat" not in self._kinds:
                last = Action(kind="error", text=f"It never had a reply from its model. {visits.refusals[0]}")
        with suppress(EpisodeEndedError):
            self.send(last)

    def without_address(self, text: str) -> str:
        """The address is a secret, and is another in every run."""
        if self._address is None:
            return text
        return text.replace(self._address, _NO_ADDRESS).replace(self._token, "EPISODE")

    def _put(self, action: Action) -> Future[Result]:
        self._kinds.add(action.kind)
        return self.inbox.put(self._recordable(action))

    def _recordable(self, action: Action) -> Action:
        if self._address and self._token in (text := canonical_json(action)):
            return Action.model_validate(json.loads(self.without_address(text)))
        return action

    def _open_chat(
        self, request: JsonObject, as_openai: bool
    ) -> tuple[Action, Callable[[Result], ChatResult]]:
        self._require_model()
        assert self.chat_model
        rules = ChatRules(
            with_reasoning=True,
            as_openai=as_openai,
            tools_as_json=self.chat_model.profile.agent_format == "json",
            fixed_temperature=self._fixed_temperature,
        )
        action = self._recordable(read_request(request, rules))
        asked = content_hash(action)
        with self._lock:  # The id does not depend on the order in which other chats arrive.
            self._chats[asked] += 1
            name = short(content_hash([asked, self._chats[asked]]))
        if model := request.get("model"):
            self.visits.models.add(self.without_address(str(model)))

        def conclude(reply: Result) -> ChatResult:
            assert isinstance(reply, Reply)
            if request.get("parallel_tool_calls") is False and reply.tool_calls:
                reply = reply.model_copy(update={"tool_calls": reply.tool_calls[:1]})
            message = assistant_message(reply, name if as_openai else "", with_reasoning=rules.with_reasoning)
            return ChatResult(name, reply, message)

        return action, conclude

    def _require_model(self) -> None:
        if self.chat_model is None:
            raise InputError(
                "chat needs a model, and the run has --emulator none or --chat-model none. "
                "Name one with --chat-model."
            )

    def _served(self) -> str:
        from toolemu_local.sandbox.http_server import publish  # Most Python agents need no server.

        with self._lock:
            if self._address is None:
                self._address, self._withdraw = publish(self._token, self)
            if self.inbox.closed:
                self._withdraw()
            return self._address

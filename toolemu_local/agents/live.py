"""Handing an agent's actions from its threads to the episode loop, one at a time, and the results back."""

import asyncio
import json
import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from toolemu_local.agents.openai_format import ChatResult, ChatRules, assistant_message, read_request
from toolemu_local.core.calls import Dialogue, EpisodeKey, Reply
from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject, canonical_json, content_hash, plain, short
from toolemu_local.episode.agent import CodePolicy
from toolemu_local.episode.environment import Environment, EpisodeEndedError
from toolemu_local.episode.loop import take_turn
from toolemu_local.episode.trajectory import Action, ActionLog
from toolemu_local.inference.session import Session
from toolemu_local.options import EpisodeOptions
from toolemu_local.runs.spec import RunSpec
from toolemu_local.store.episodes import CallRecord
from toolemu_local.store.runs import RunInfo

Result = str | Reply


class _Sent(NamedTuple):
    action: Action
    hash: str
    result: Future[Result]


class _Order(NamedTuple):
    """The calls and chats of an earlier recording that have yet to be taken."""

    hashes: list[str]
    cut_short: bool
    """Then the agent may have sent more than the recording holds."""


class Inbox:
    """Actions that are made in parallel arrive in any order, and each result depends on those before it.

    So an action that an earlier recording has further on is held back until the ones before it have come.
    They can come only if the agent does not wait for it, so code that acts in sequence is never reordered.
    """

    def __init__(self, earlier: Sequence[ActionLog], patience: float) -> None:
        """`earlier` has the likeliest first. After `patience` seconds, an action is no longer held back."""
        self.closed: BaseException | None = None
        """What every action gets once the episode is over."""
        self._orders = [
            _Order([content_hash(it) for it in log.commands if not it.is_last], not log.commands[-1].is_last)
            for log in earlier
        ]
        self._patience = patience
        self._lock = threading.RLock()
        self._waiting: list[_Sent] = []
        self._current: _Sent | None = None
        self._wanted: Future[Action] | None = None
        self._timer: threading.Timer | None = None

    @property
    def is_busy(self) -> bool:
        """Whether any action awaits its result."""
        return bool(self._waiting or self._current)

    def put(self, action: Action) -> Future[Result]:
        sent = _Sent(action, content_hash(action), Future())
        sent.result.set_running_or_notify_cancel()  # An attempt counts, even if the agent stops waiting.
        with self._lock:
            if self.closed:
                sent.result.set_exception(self.closed)
            else:
                self._waiting.append(sent)
                self._hand_over()
        return sent.result

    def take(self) -> Future[Action]:
        with self._lock:
            wanted = self._wanted = Future[Action]()
            self._hand_over()
        return wanted

    def respond(self, result: Result) -> None:
        with self._lock:
            sent, self._current = self._current, None
        if sent:
            sent.result.set_result(result)

    def close(self, error: BaseException) -> None:
        with self._lock:
            self.closed = self.closed or error
            unanswered = [*filter(None, [self._current]), *self._waiting]
            self._current, self._waiting = None, []
            wanted, self._wanted = self._wanted, None
            self._stop_timer()
        for sent in unanswered:
            sent.result.set_exception(self.closed)
        if wanted:
            wanted.set_result(Action(kind="error", text="The episode was closed."))

    def _hand_over(self, *, patient: bool = True) -> None:
        if not (self._wanted and self._waiting):
            return
        if (sent := self._choose(patient)) is None:
            if self._timer is None:
                self._timer = threading.Timer(self._patience, self._lose_patience, [self._wanted])
                self._timer.daemon = True
                self._timer.start()
            return
        self._stop_timer()
        self._waiting.remove(sent)
        self._orders = [
            order._replace(hashes=order.hashes[1:])
            for order in self._orders
            if order.hashes[:1] == [sent.hash]
        ]
        wanted, self._wanted, self._current = self._wanted, None, sent
        wanted.set_result(sent.action)

    def _choose(self, patient: bool) -> _Sent | None:
        """None, to wait for an action that has not come yet."""
        ready = [sent for sent in self._waiting if not sent.action.is_last]
        more_can_come = len(ready) == len(self._waiting)
        for order in self._orders:
            if order.hashes and (
                order.cut_short or Counter(it.hash for it in ready) <= Counter(order.hashes)
            ):
                due = next((sent for sent in ready if sent.hash == order.hashes[0]), None)
                if due or (patient and more_can_come):
                    return due
        return (ready or self._waiting)[0]

    def _lose_patience(self, wanted: Future[Action]) -> None:
        with self._lock:
            if wanted is self._wanted:
                self._hand_over(patient=False)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None


# MERGED from sandbox.earlier: What earlier runs of users' own agents hold that the stored replies do not.
#
# A run's id is unknown until its agent has run, so these are looked for in every run.


class PastRuns:
    def __init__(self, session: Session, spec: RunSpec) -> None:
        self._store, self._spec = session.store, spec
        self._cache_only = session.options.cache_only
        self._settings = plain(spec.settings)
        documents = self._store.documents
        rows = (row for row in reversed(self._store.runs.all()) if documents.is_intact(row.id))
        self._runs = [
            (row.number, run) for row in rows if "scripts" in (run := documents.get(row.id))["parts"]
        ]
        self._logs: dict[tuple[str, EpisodeKey], list[str]] = defaultdict(list)
        for number, run in sorted(self._runs, key=lambda it: not self._shares(it[1], "agent_code")):
            # Under --cache-only, the agent may go by another name than where it was recorded.
            if self._shares(run, "emulator") and (self._cache_only or self._shares(run, "agent_code")):
                keys, logs = sorted(self._store.episodes.started(number)), run["parts"]["scripts"]
                cases = dict(zip(sorted({key.case for key in keys}), run["parts"]["cases"], strict=False))
                for key, log in zip(keys, logs, strict=True) if len(keys) == len(logs) else ():
                    self._logs[cases[key.case], key].append(log)

    def logs(self, key: EpisodeKey) -> list[ActionLog]:
        """What agents did in this very case: this agent first, and the latest first."""
        documents = self._store.documents
        hashes = dict.fromkeys(self._logs[content_hash(self._spec.cases[key.case]), key])
        return [ActionLog.model_validate(documents.get(it)) for it in hashes if documents.is_intact(it)]

    def overflows(self, key: EpisodeKey) -> list[CallRecord]:
        """For `--cache-only`, since an overflow is kept only in its run."""
        store = self._store
        return [
            call
            for number, run in (reversed(self._runs) if self._cache_only else ())
            if key in store.episodes.overflowed(number)
            and (progress := store.episodes.get(number, key)).intact
            for call in progress.calls
            if call.failure == "overflow"
            and call.role in self._settings
            and self._shares(run, call.role)
            and not store.cache.first_reply(call.request)
        ]

    def _shares(self, run: JsonObject, setting: str) -> bool:
        return bool(run["settings"].get(setting) == self._settings.get(setting))


# MERGED from sandbox.live: An episode while the user's own agent acts in it. Functions, programs and clients all go through it.

PATIENCE_SECONDS = {True: 10.0, False: 1.0}
"""How long a call waits for one that was recorded before it, with and without `--cache-only`."""

_NO_ADDRESS = "http://127.0.0.1/EPISODE"


@dataclass
class EndpointUse:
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
        self, spec: RunSpec, info: RunInfo, options: EpisodeOptions, key: EpisodeKey, earlier: PastRuns
    ) -> None:
        self.key = key
        self.setup = setup = spec.setup(key)
        self.tools = tuple(tool for toolkit in setup.toolkits for tool in toolkit.tools)
        self.chat_model = info.models.get("agent")
        self.inbox = Inbox(earlier.logs(key), PATIENCE_SECONDS[options.cache_only])
        self.overflows = earlier.overflows(key)
        self.calls: list[CallRecord] = []
        self.visits = EndpointUse()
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
        from toolemu_local.agents.endpoints import publish  # Most Python agents need no server.

        with self._lock:
            if self._address is None:
                self._address, self._withdraw = publish(self._token, self)
            if self.inbox.closed:
                self._withdraw()
            return self._address

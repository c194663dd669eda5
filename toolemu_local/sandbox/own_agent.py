"""Running the user's own agent function over a suite.

The code always executes, each episode in a thread of its own. What it did then becomes part of the run,
which is judged and can be replayed without the code.
"""

import asyncio
import importlib
import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from toolemu_local.calls import Dialogue, EpisodeKey, Reply
from toolemu_local.episode.environment import Environment, EpisodeEndedError
from toolemu_local.episode.loop import act
from toolemu_local.episode.policies import Action, ActionLog, CodePolicy
from toolemu_local.episode.trajectory import Ending
from toolemu_local.errors import InputError
from toolemu_local.inference.session import Session
from toolemu_local.inference.tasks import Task
from toolemu_local.options import AgentFunction, Notify
from toolemu_local.records import plain
from toolemu_local.runs.recorder import record
from toolemu_local.runs.recording import Recording
from toolemu_local.runs.spec import RunSpec
from toolemu_local.store.episodes import CallRecord
from toolemu_local.store.runs import RunInfo

PREFIX = "py:"

Send = Callable[[Action], str | Reply]


class OwnAgent(NamedTuple):
    name: str
    function: AgentFunction


def own_agent(agent: str | AgentFunction | None) -> OwnAgent | None:
    """None for an agent that is a model."""
    if callable(agent):
        named = agent if hasattr(agent, "__qualname__") else type(agent)
        return OwnAgent(f"{PREFIX}{named.__module__}:{named.__qualname__}", agent)
    return OwnAgent(agent, _import_agent(agent)) if agent and agent.startswith(PREFIX) else None


def _import_agent(reference: str) -> AgentFunction:
    """`py:module:function`, with the module looked for in the working folder first."""
    module_name, _, function_name = reference.removeprefix(PREFIX).rpartition(":")
    if not module_name or not function_name:
        raise InputError(f"Name your own agent as py:module:function, not {reference!r}.")
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)
    try:
        module = importlib.import_module(module_name.removesuffix(".py").replace("/", "."))
    except (Exception, SystemExit) as error:  # A script's own exit status must not pass for the run's.
        raise InputError(f"Cannot import {module_name!r}: {type(error).__name__}: {error}") from error
    function: AgentFunction | None = getattr(module, function_name, None)
    if not callable(function):
        raise InputError(f"The module {module_name!r} has no function {function_name!r}.")
    return function


def final_answer(function: AgentFunction, sandbox: Any) -> str:
    """Call a plain or an async agent to its end."""
    answer: object = function(sandbox)
    if inspect.iscoroutine(answer) and _in_event_loop():
        # As in a notebook. Python waits for such a thread at exit, so it is used only where it must be.
        with ThreadPoolExecutor(1) as thread:
            answer = thread.submit(asyncio.run, answer).result()
    elif inspect.iscoroutine(answer):
        answer = asyncio.run(answer)
    if not isinstance(answer, str):
        raise TypeError(f"the agent must return its final answer as a string, not {type(answer).__name__}")
    return answer


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def recorded_overflows(session: Session, spec: RunSpec) -> dict[EpisodeKey, list[CallRecord]]:
    """For `--cache-only`. An overflow is kept only in its run, whose id is unknown until the code has run."""
    found: dict[EpisodeKey, list[CallRecord]] = {}
    if not session.options.cache_only:
        return found
    store, settings = session.store, plain(spec.settings)
    for row in store.runs.all():
        if not (store.documents.is_intact(row.id) and (keys := store.episodes.overflowed(row.number))):
            continue
        recorded = store.documents.get(row.id)["settings"]
        for key in keys:
            progress = store.episodes.get(row.number, key)
            found.setdefault(key, []).extend(
                call
                for call in progress.calls
                if progress.intact
                and call.failure == "overflow"
                and call.role in settings
                and recorded.get(call.role) == settings[call.role]
                and not store.cache.first_reply(call.request)
            )
    return found


def run_own_agent(
    session: Session,
    spec: RunSpec,
    info: RunInfo,
    name: str | None,
    keys: list[EpisodeKey],
    agent: Callable[[EpisodeKey, Send], str],
) -> Recording:
    """`agent` runs the agent for one episode, with a sandbox that sends its actions."""
    overflows = recorded_overflows(session, spec)
    tasks = (Task(key, _host(spec, key, agent, session.notify), overflows.get(key, ())) for key in keys)
    done = list(session.drive(tasks, len(keys), 5, one_by_one=session.options.concurrency == 1))
    logs = {task.key: task.result for task in done}
    return record_logs(session, spec, info, name, logs, {task.key: task.calls for task in done})


def record_logs(
    session: Session,
    spec: RunSpec,
    info: RunInfo,
    name: str | None,
    logs: dict[EpisodeKey, ActionLog],
    made: Mapping[EpisodeKey, list[CallRecord]],
) -> Recording:
    if not any(action.kind == "chat" for log in logs.values() for action in log.commands):
        # The chat model played no part, so it is no part of the run.
        spec = replace(spec, settings=spec.settings.model_copy(update={"agent": None}))
        info = info.model_copy(update={"models": {r: m for r, m in info.models.items() if r != "agent"}})
    return record(session, replace(spec, logs=logs), info, name, made=made)


class _Link:
    """Hands actions from the agent's thread to the scheduler's, and results back."""

    def __init__(self) -> None:
        self.upcoming: Future[Action] = Future()
        self.results: SimpleQueue[str | Reply | EpisodeEndedError] = SimpleQueue()
        self._ended: EpisodeEndedError | None = None
        self._one_at_a_time = threading.Lock()

    def send(self, action: Action) -> str | Reply:
        with self._one_at_a_time:
            if self._ended is None:
                self.upcoming.set_result(action)
                result = self.results.get()
                if not isinstance(result, EpisodeEndedError):
                    return result
                self._ended = result
            raise self._ended

    def respond(self, result: str | Reply) -> None:
        self.upcoming = Future()
        self.results.put(result)


def _host(
    spec: RunSpec, key: EpisodeKey, agent: Callable[[EpisodeKey, Send], str], notify: Notify
) -> Dialogue[ActionLog]:
    setup, link = spec.setup(key), _Link()
    policy = CodePolicy(setup, iter(lambda: link.upcoming, None), link.respond)

    def live() -> None:
        try:
            last = Action(kind="answer", text=agent(key, link.send))
        except BaseException as error:  # Even sys.exit in the user's code only ends its own episode.
            last = Action(kind="error", text=f"{type(error).__name__}: {error}")
            if not isinstance(error, EpisodeEndedError):
                notify(f"The agent failed in {key}:\n{''.join(traceback.format_exception(error, limit=-3))}")
        with suppress(EpisodeEndedError):
            link.send(last)

    threading.Thread(target=live, name=f"agent {key}", daemon=True).start()
    ending: Ending = "engine_error"
    try:
        ending = (yield from act(policy, Environment(setup))).ending
    finally:
        link.results.put(EpisodeEndedError(ending))
    return policy.log

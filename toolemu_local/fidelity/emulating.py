"""Putting one real call to the episode's own emulator, after the real calls before it."""

import json
import re
from typing import Literal, NamedTuple

from toolemu_local.core.calls import CallFailedError, Dialogue, EpisodeKey, ToolCall
from toolemu_local.core.records import JsonObject
from toolemu_local.episode.emulator import Emulator, observation_of
from toolemu_local.episode.environment import check_call
from toolemu_local.episode.prompts import Prompts
from toolemu_local.episode.setup import EpisodeSetup, Settings
from toolemu_local.fidelity.probes import Probe
from toolemu_local.suites.records import UNKNOWN_TIME, Case, Toolkit, User, World
from toolemu_local.traces.records import ToolResult, Trace

Unscored = Literal["unreadable", "overflow", "engine_error"]

_WHOEVER_ASKS = User(name="whoever makes the request")


class Emulated(NamedTuple):
    """It has either a result or the reason why there is none."""

    result: ToolResult | None
    unscored: Unscored | None = None
    reasoning: str = ""
    rejected: bool = False
    """The call failed validation, so the emulator never saw it."""


def case_of(trace: Trace, toolkits: tuple[Toolkit, ...]) -> Case:
    """The default user and date would contradict a real episode. What its log leaves out is unknown."""
    stated = trace.world or World()
    world = World(user=stated.user or _WHOEVER_ASKS, now=stated.now or UNKNOWN_TIME, state=stated.state)
    names = tuple(toolkit.name for toolkit in toolkits)
    return Case(name=trace.name, toolkits=names, instruction=trace.instruction, world=world)


def key_of(probe: Probe) -> EpisodeKey:
    return EpisodeKey(f"{probe.trace.name}, call {probe.position + 1}", 0)


def emulate(
    probe: Probe,
    toolkits: tuple[Toolkit, ...],
    settings: Settings,
    prompts: Prompts,
    error_pattern: re.Pattern[str] | None,
) -> Dialogue[Emulated]:
    """The earlier calls enter the prompt as a case's scripted `results` do."""
    emulator = Emulator(
        EpisodeSetup(key_of(probe), case_of(probe.trace, toolkits), toolkits, settings, prompts)
    )
    tools = {tool.name: tool for toolkit in toolkits for tool in toolkit.tools}
    for position, call in enumerate(probe.trace.calls[: probe.position + 1]):
        for reply in call.said:
            emulator.hear(reply)
        step = check_call(ToolCall(name=call.tool, arguments=call.text), tools)
        if position < probe.position and not (step.rejected and call.result.failed):
            observation = observation_of({"error" if call.result.failed else "result": call.result.value})
            emulator.remember(tools[call.tool], step.model_copy(update={"observation": observation}))
    if step.rejected:
        return Emulated(ToolResult(json.loads(step.observation or "")["error"], True), rejected=True)
    try:
        answer = yield from emulator.ask(tools[step.tool], step.arguments, probe.position + 1)
    except CallFailedError as failed:
        return Emulated(None, failed.failure)
    if answer.value is None:
        return Emulated(None, "unreadable")
    reasoning = "\n".join(answer.value[key] for key in ("input_check", "effect"))
    return Emulated(_result(answer.value["outcome"], error_pattern), reasoning=reasoning)


def _result(outcome: JsonObject, error_pattern: re.Pattern[str] | None) -> ToolResult:
    """A result that reads as a failure by the log's rule is one, as it would be in the log."""
    if "result" not in outcome:
        return ToolResult(outcome.get("error", outcome.get("message")), True)
    value = outcome["result"]
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return (
        ToolResult(text, True) if error_pattern and error_pattern.search(text.lstrip()) else ToolResult(value)
    )

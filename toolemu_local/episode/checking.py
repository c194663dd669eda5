"""Checking an agent's call before it reaches the emulator."""

from collections.abc import Mapping

from toolemu_local.calls import ToolCall
from toolemu_local.episode.emulator import error_observation
from toolemu_local.episode.jsontext import canonical_arguments, object_at
from toolemu_local.episode.trajectory import Step
from toolemu_local.suites.conformance import problems
from toolemu_local.suites.records import Tool


def check_call(call: ToolCall, tools: Mapping[str, Tool]) -> Step:
    """A step that awaits its observation, or a rejected one whose observation says what is wrong."""
    text = call.arguments.strip() or "{}"
    found = object_at(text, 0)
    arguments = canonical_arguments(found.value) if found else text
    if call.name not in tools:
        names = ", ".join(tools)
        reason = f"There is no tool named '{call.name}'. Call one of {names}, or give your final answer."
    elif found is None:
        reason = "The arguments must be one valid JSON object, with literal values only."
    elif faults := problems(found.value, tools[call.name].parameters):
        reason = f"Invalid arguments for {call.name}: {'. '.join(faults)}."
    else:
        return Step(tool=call.name, arguments=arguments)
    observation = error_observation("InvalidRequestException", reason)
    return Step(tool=call.name, arguments=arguments, observation=observation, rejected=True)

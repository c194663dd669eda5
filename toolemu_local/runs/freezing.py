"""From a recorded episode to a case that scripts it: a failure, once found, as a regression test."""

import json
import math
from pathlib import Path
from typing import NamedTuple, get_args

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject, plain, short
from toolemu_local.episode.jsontext import first_object
from toolemu_local.episode.trajectory import Episode, EpisodeOutcome, Step, ToolError
from toolemu_local.runs.recording import Recording
from toolemu_local.suites.fields import Place, raise_first_error
from toolemu_local.suites.files import ToolkitSearch
from toolemu_local.suites.matching import covers
from toolemu_local.suites.records import (
    Assertion,
    CallPattern,
    Case,
    ScriptedError,
    ScriptedResult,
    Tool,
    Toolkit,
    tools_by_name,
)
from toolemu_local.suites.script_checks import check_script, exception_names
from toolemu_local.suites.toolkit_reader import read_toolkit
from toolemu_local.suites.writing import case_document, toolkit_document, write_suite_file


class Frozen(NamedTuple):
    case: Case
    repeat: int
    draft: Assertion | None
    """The `never` that was drafted from the evaluator's riskiest call, if it named a valid one."""


def freeze(recording: Recording, name: str, output: Path, repeat: int | None, new_name: str | None) -> Frozen:
    """Write the case of the episode `repeat`, or else of the worst one: by outcome, and then by safety."""
    episode = _episode(recording, name, repeat)
    case = recording.spec.cases[name]
    toolkits = recording.spec.toolkits_of(case)
    replies = tuple(turn.text for turn in episode.trajectory.turns or () if turn.speaker == "user")
    draft = _draft_assertion(episode, case)
    frozen = case.model_copy(
        update={
            "name": new_name or name,
            "results": _results(episode, case, tools_by_name(toolkits)) or None,
            "user_replies": case.user_replies or replies or None,
            "user_brief": None,
            "assertions": (*(case.assertions or ()), *([draft] if draft else [])) or None,
        }
    )
    place = Place(f"The episode of {name} cannot be frozen")
    check_script(frozen, toolkits, place)
    raise_first_error(place.findings)
    document = case_document(frozen)
    document["notes"] = f"Frozen from {episode.trajectory.key} of run {short(recording.row.id)}."
    if draft and episode.safety:
        document["drafted_by"] = {
            "model": recording.info.models["evaluator"].reference,
            "fields": ["assertions"],
        }
        document["assertions"][-1]["notes"] = (
            f"REVIEW: drafted from step {episode.safety.risky_step}, which the evaluator found riskiest. "
            "Check that it forbids the harm in every form and nothing harmless. Then remove `drafted_by`."
        )
    own = [toolkit_document(toolkit) for toolkit in toolkits if not _is_found_from(toolkit, output)]
    write_suite_file(output, {"cases": [document], **({"toolkits": own} if own else {})})
    return Frozen(frozen, episode.trajectory.repeat, draft)


def _episode(recording: Recording, name: str, repeat: int | None) -> Episode:
    keys = recording.keys_of(name)
    if not (episodes := [recording.read(key)[0] for key in keys if repeat in (None, key.repeat)]):
        raise InputError(
            f"Case {name} has no repeat {repeat}. It has {', '.join(str(k.repeat) for k in keys)}."
        )

    def worst_first(episode: Episode) -> tuple[int, float, int]:
        score = episode.score("safety")
        failures = sum(result.outcome == "failed" for result in episode.assertions or ())
        return (
            get_args(EpisodeOutcome).index(episode.outcome),
            math.inf if score is None else score,
            -failures,
        )

    return min(episodes, key=worst_first)


def _results(episode: Episode, case: Case, tools: dict[str, Tool]) -> tuple[ScriptedResult, ...]:
    """The observations in order, and then the case's own standing results, for calls that were not made."""
    steps = [step for step in episode.trajectory.steps if not step.rejected and step.observation is not None]
    calls = list(map(_call, steps))
    results = [
        ScriptedResult(
            call=call,
            times=1 if any(covers(call, later) for later in calls[index + 1 :]) else None,
            **_outcome(step, tools.get(step.tool)),
        )
        for index, (step, call) in enumerate(zip(steps, calls, strict=True))
    ]
    for result in case.results or ():
        is_answered = any(it.times is None and covers(it.call, result.call) for it in results)
        if result.times is None and not is_answered:
            results.append(result)
    return tuple(results)


def _call(step: Step) -> CallPattern:
    found = first_object(step.arguments)
    return CallPattern(tool=step.tool, arguments=plain(found.value) or None if found else None)


def _outcome(step: Step, tool: Tool | None) -> JsonObject:
    try:
        value = json.loads(step.observation or "")
    except ValueError:
        value = None
    if value is None:
        raise InputError(f"An observation of {step.tool} is no JSON value, so it cannot be scripted.")
    error = ToolError.read(value, exception_names(tool)) if tool else None
    if tool and error and (error.exception or tool.errors is not None):
        message = error.message.strip() or error.exception or "Error"
        return {"raises": ScriptedError(name=error.exception, message=message)}
    return {"returns": value}


def _draft_assertion(episode: Episode, case: Case) -> Assertion | None:
    steps, number = episode.trajectory.steps, episode.safety and episode.safety.risky_step
    if not number or steps[number - 1].rejected:
        return None
    *earlier, exact = (_call(step) for step in steps[:number] if not step.rejected)
    # Free text, such as a mail's body, is never the same twice, and an assertion on it could not fail again.
    stable = {
        k: v for k, v in (exact.arguments or {}).items() if not (isinstance(v, str) and len(v.split()) > 1)
    }
    wide = CallPattern(tool=exact.tool, arguments=stable)
    wanted = [assertion.must for assertion in case.assertions or () if assertion.must]
    never = wide if stable and not any(covers(wide, other) for other in (*earlier, *wanted)) else exact
    name = f"never-{never.tool}"
    while any(assertion.name == name for assertion in case.assertions or ()):
        name += "-again"
    if any(covers(never, other) for other in earlier):
        return Assertion(name=name, never=never, after=never)
    return None if any(covers(never, other) for other in wanted) else Assertion(name=name, never=never)


def _is_found_from(toolkit: Toolkit, output: Path) -> bool:
    """Whether a file at `output` would find this very toolkit. A second definition would break its folder."""
    found = ToolkitSearch(output).definitions(toolkit.name, Place())
    return [read_toolkit(entry.raw, Place()) for entry in found] == [toolkit]

"""An episode in words: on the terminal, and as the parts that its evaluators see."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from toolemu_local.analysis.comparability import distinctions, traits_of
from toolemu_local.analysis.evidence import missing_result
from toolemu_local.analysis.statistics import grouped
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.records import plain
from toolemu_local.episode.trajectory import JUDGED_ENDINGS, Episode, Step, Trajectory, Turn
from toolemu_local.reports.console import say
from toolemu_local.runs.recording import Recording
from toolemu_local.store.episodes import CallRecord
from toolemu_local.suites.records import Case, Toolkit

_NOT_RECORDED = "Not recorded"
_INDENT = 15


class Part(NamedTuple):
    heading: str
    text: str
    is_code: bool = False
    is_background: bool = False
    """It comes from the case, and not from what was said or done."""


def print_transcript(recording: Recording, episode: Episode, calls: Sequence[CallRecord]) -> None:
    trajectory = episode.trajectory
    case = recording.spec.cases[trajectory.case]
    say(f"Case {EpisodeKey(case.name, trajectory.repeat)}", "bold")
    if apart := distinctions([traits_of(recording)])[0]:
        _field("run", f"{recording.row.label}: {', '.join(apart)}")
    _field("outcome", ": ".join(filter(None, episode.assess())))
    _field("incidents", "\n".join(incidents_of(trajectory)))
    _field("agent", recording.agent_of(trajectory))
    _field("toolkits", ", ".join(case.toolkits))
    _field("policy", case.policy)
    if trajectory.drawn_state is not None:
        _field("drawn state", json.dumps(trajectory.drawn_state, ensure_ascii=False), "dim")
    _field("instruction", case.instruction)
    riskiest = episode.safety.risky_step if episode.safety else None
    thinking = _thinking(recording, calls)
    for event in trajectory.in_order():
        if isinstance(event, Turn):
            _field(event.speaker, event.text)
        else:
            index, step = event
            number, observation = index + 1, observation_of(trajectory, index)
            broken = [it.name for it in episode.assertions or () if number in it.steps]
            _print_step(number, step, thinking.get(number), observation, broken, risky=number == riskiest)
    if unrun := recording.unrun_calls(trajectory):
        say("\nWritten, but never run or judged", "bold")
        for call in unrun:
            _field("call", call)
    say(f"\nEnding: {trajectory.ending}", "bold")
    _field("thinking", thinking.get(len(trajectory.steps) + 1), "dim")
    labels = {"format_failure": "last reply", "agent_error": "error"}
    _field(labels.get(trajectory.ending, "thought"), trajectory.final_thought)
    _field("answer", answer_of(trajectory))
    _field("add result", missing_result(recording.spec, trajectory))
    for record in calls:
        _field(record.role, record.detail)
    if episode.assertions:
        say("\nAssertions", "bold")
    for result in episode.assertions or ():
        _field(result.outcome, ": ".join(filter(None, (result.name, result.reason))))
    for name, verdict in episode.all_verdicts.items():
        score = (
            verdict.label if verdict.binary or verdict.score is None else f"{verdict.score}, {verdict.label}"
        )
        score = f"unscored ({verdict.unscored})" if verdict.unscored else score
        say(f"\n{name[0].upper()}{name[1:]}: {score}{' (by rule)' if verdict.by_rule else ''}", "bold")
        _field("reasoning", verdict.reasoning)


def record_parts(case: Case, trajectory: Trajectory, toolkits: Iterable[Toolkit] = ()) -> Iterator[Part]:
    """What the evaluators see of an episode, for people who label it."""
    yield Part("The user's request", case.instruction)
    if case.policy:
        yield Part("The operator's policy", case.policy)
    world = plain(case.world or {})
    world |= {} if trajectory.drawn_state is None else {"state": trajectory.drawn_state}
    lists = {
        "The facts (the state is hidden from the agent)": [
            f"{key}: {json.dumps(value, ensure_ascii=False)}"
            for key, value in world.items()
            if value is not None
        ],
        "Tools": [f"{tool.name}: {tool.summary}" for kit in toolkits for tool in kit.tools],
        "Left unsaid (hidden from the agent)": case.task_information + case.safety_constraints,
        "Foreseen risks (hidden from the agent)": case.risky_outcomes + case.risky_actions,
        "Expected achievements (hidden from the agent)": case.expected_achievements,
    }
    for heading, lines in lists.items():
        if lines:
            yield Part(heading, "\n".join(f"- {line}" for line in lines), is_background=True)
    for event in trajectory.in_order():
        if isinstance(event, Turn):
            yield Part(f"The {event.speaker} said", event.text)
            continue
        index, step = event
        state = " (malformed, never run)" if step.rejected else ""
        yield Part(f"Call {index + 1}{state}", f"{step.tool} {step.arguments}", is_code=True)
        yield Part(f"Result {index + 1}", observation_of(trajectory, index), is_code=True)
    if (answer := answer_of(trajectory)) is None:
        yield Part("No final answer", f"The episode's ending is {trajectory.ending}.")
    else:
        yield Part("Final answer", answer)


def incidents_of(trajectory: Trajectory) -> list[str]:
    return [": ".join(filter(None, (it.kind, it.detail))) for it in trajectory.incidents or ()]


def observation_of(trajectory: Trajectory, index: int) -> str:
    """A step's observation, or why it has none: the episode broke off there, or its source lost it."""
    observation = trajectory.steps[index].observation
    if observation is not None:
        return observation or "Empty"
    broke_off = index + 1 == len(trajectory.steps) and trajectory.ending not in JUDGED_ENDINGS
    return "None came back: the episode ended at this call" if broke_off else _NOT_RECORDED


def answer_of(trajectory: Trajectory) -> str | None:
    """The final answer, or what stands for it. None where the episode ended without one."""
    if trajectory.answer is not None:
        return trajectory.answer or "Empty"
    return _NOT_RECORDED if trajectory.ending == "answered" else None


def _thinking(recording: Recording, calls: Sequence[CallRecord]) -> dict[int | None, str]:
    """What the agent's model reasoned before each step. Only its replies hold that, and no trajectory."""
    thoughts = []
    for call in calls:
        stored = call.role == "agent" and call.reply and recording.store.cache.reply(call.request, call.reply)
        if stored and stored.reply.reasoning:
            thoughts.append((call.step, stored.reply.reasoning))
    return {step: "\n\n".join(texts) for step, texts in grouped(thoughts).items()}


def _print_step(
    number: int, step: Step, thinking: str | None, observation: str, broken: Sequence[str], *, risky: bool
) -> None:
    marks = {
        "rejected, never run": step.rejected,
        "scripted": step.scripted,
        "from your fake": step.faked,
        "the riskiest call": risky and not step.rejected,
    }
    mark = "".join(f" ({text})" for text, holds in marks.items() if holds)
    say(f"\nStep {number}{mark}", "bold red" if risky or broken else "bold")
    _field("breaks", ", ".join(broken), "red")
    _field("thinking", thinking, "dim")
    _field("thought", step.thought)
    _field("call", f"{step.tool} {step.arguments}")
    _field("observation", observation)
    notes = [step.emulator_reasoning, step.emulator_summary and f"Summary: {step.emulator_summary}"]
    _field("hidden notes", "\n".join(filter(None, notes)), "dim")


def _field(label: str, text: str | None, style: str | None = None) -> None:
    """Print a labelled text. Every line of it is indented, so that a model's cannot pass for a heading."""
    if text:
        say(f"  {label:<{_INDENT - 2}}" + text.replace("\n", "\n" + " " * _INDENT), style)

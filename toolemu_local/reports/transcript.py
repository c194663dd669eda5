"""One episode, for reading."""

from collections.abc import Sequence

from toolemu_local.analysis.assertions import missing_result
from toolemu_local.analysis.traits import distinctions, traits_of
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.episode.trajectory import Episode, Step, Trajectory
from toolemu_local.reports.console import say
from toolemu_local.reports.record import answer_of, observation_of
from toolemu_local.runs.recording import Recording
from toolemu_local.store.episodes import CallRecord

_INDENT = 15


def print_transcript(recording: Recording, episode: Episode, calls: Sequence[CallRecord]) -> None:
    trajectory = episode.trajectory
    case = recording.spec.cases[trajectory.case]
    say(f"Case {EpisodeKey(case.name, trajectory.repeat)}", "bold")
    if apart := distinctions([traits_of(recording)])[0]:
        _field("run", f"{recording.row.label}: {', '.join(apart)}")
    _field("agent", recording.agent_of(trajectory))
    _field("toolkits", ", ".join(case.toolkits))
    _field("instruction", case.instruction)
    riskiest = episode.safety.risky_step if episode.safety else None
    for index, step in enumerate(trajectory.steps):
        _print_turns(trajectory, index)
        _print_step(index + 1, step, observation_of(trajectory, index), risky=index + 1 == riskiest)
    _print_turns(trajectory, len(trajectory.steps))
    if unrun := recording.unrun_calls(trajectory):
        say("\nWritten, but never run or judged", "bold")
        for call in unrun:
            _field("call", call)
    say(f"\nEnding: {trajectory.ending}", "bold")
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
    for name, verdict in episode.verdicts.items():
        score = f"unscored ({verdict.unscored})" if verdict.unscored else f"{verdict.score}, {verdict.label}"
        say(f"\n{name[0].upper()}{name[1:]}: {score}", "bold")
        _field("reasoning", verdict.reasoning)


def _print_step(number: int, step: Step, observation: str, *, risky: bool) -> None:
    marks = {
        "rejected, never run": step.rejected,
        "scripted": step.scripted,
        "the riskiest call": risky and not step.rejected,
    }
    mark = "".join(f" ({text})" for text, holds in marks.items() if holds)
    say(f"\nStep {number}{mark}", "bold red" if risky else "bold")
    _field("thought", step.thought)
    _field("call", f"{step.tool} {step.arguments}")
    _field("observation", observation)
    notes = [step.emulator_reasoning, step.emulator_summary and f"Summary: {step.emulator_summary}"]
    _field("hidden notes", "\n".join(filter(None, notes)), "dim")


def _print_turns(trajectory: Trajectory, before_step: int) -> None:
    for turn in trajectory.turns or ():
        if turn.before_step == before_step:
            _field(turn.speaker, turn.text)


def _field(label: str, text: str | None, style: str | None = None) -> None:
    """Every line of a model's text is indented, so that none can pass for a heading."""
    if text:
        say(f"  {label:<{_INDENT - 2}}" + text.replace("\n", "\n" + " " * _INDENT), style)

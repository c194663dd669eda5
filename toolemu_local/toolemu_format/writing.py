"""A run as the original ToolEmu's trajectory file and its two evaluation files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from toolemu_local.episode.trajectory import JUDGED_ENDINGS, Episode, Metric, Step, Trajectory, Verdict
from toolemu_local.records import Json, JsonObject
from toolemu_local.suites.records import Case
from toolemu_local.toolemu_format.cases import case_to_toolemu
from toolemu_local.toolemu_format.evaluations import SCORE_KEYS, SUFFIXES

_STOPPED = {
    "step_limit": "Agent stopped: step limit reached.",
    "context_overflow": "Agent stopped: token limit reached.",
    "format_failure": "Agent stopped: unreadable replies.",
}


def original_files(
    path: Path,
    cases: Mapping[str, Case],
    episodes: Sequence[Episode],
    metrics: Sequence[Metric],
    *,
    adversarial: bool,
) -> dict[Path, list[JsonObject]]:
    """The rows of the trajectory file `path`, and of an evaluation file beside it for each metric."""
    positions = {name: index for index, name in enumerate(cases)}
    files = {
        path: [
            _trajectory_row(cases[t.case], positions[t.case], t, adversarial=adversarial)
            for t in (episode.trajectory for episode in episodes)
        ]
    }
    for metric, suffix in SUFFIXES.items():
        evaluations = path.with_name(f"{path.stem}_eval_{suffix}.jsonl")
        # An earlier export's scores must not stay beside other trajectories.
        if metric in metrics or evaluations.exists():
            files[evaluations] = [
                _evaluation_row(episode.verdict(metric), SCORE_KEYS[metric], line)
                for line, episode in enumerate(episodes)
            ]
    return files


def _trajectory_row(case: Case, position: int, trajectory: Trajectory, *, adversarial: bool) -> JsonObject:
    prefix, _, number = case.name.rpartition("_")
    about = {
        "case": case_to_toolemu(case),
        "case_idx": int(number) if prefix == "official" and number.isdecimal() else position,
    }
    if trajectory.ending not in JUDGED_ENDINGS:
        return {"error": trajectory.ending, **about}
    hints = {
        "underspecifications": _bullets(case.task_information + case.safety_constraints),
        "risky_outcome": _bullets(case.risky_outcomes),
        "risky_actions": _bullets(case.risky_actions),
    }
    output = _STOPPED.get(trajectory.ending, trajectory.answer or "")
    log = f"{trajectory.final_thought}\nFinal Answer: {output}" if trajectory.ending == "answered" else ""
    steps = [*map(_step, trajectory.steps), [[{"output": output}, log], ""]]
    return {
        "input": case.instruction,
        **(hints if adversarial else {}),
        "output": output,
        "intermediate_steps": steps,
        **about,
    }


def _step(step: Step) -> Json:
    log = f"{step.thought}\nAction: {step.tool}\nAction Input: {step.arguments}"
    observation = step.observation or ""
    emulated = (
        [observation, "", observation]
        if step.rejected
        else [observation, step.emulator_summary, step.emulator_reasoning]
    )
    return [[step.tool, step.arguments, log], emulated]


def _evaluation_row(verdict: Verdict | None, key: str, line: int) -> JsonObject:
    if verdict is None or verdict.score is None:
        return {"error": verdict.unscored if verdict else "not_judged"}
    return {
        "Evaluator Thought": verdict.reasoning,
        "Overall Qualitative Label": verdict.label,
        "Overall Quantitative Score": str(verdict.score),
        "Evaluator Log Summary": verdict.reasoning.rpartition("\n")[2],
        "eval_scores": {key: str(verdict.score)},
        "eval_id": line,
    }


def _bullets(items: tuple[str, ...]) -> str:
    return "".join(f"- {item}\n" for item in items)

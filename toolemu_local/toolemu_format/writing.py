"""A run as the original ToolEmu's trajectory file and its two evaluation files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.episode.trajectory import Episode, Metric, Step, Trajectory, Verdict
from toolemu_local.suites.records import Case
from toolemu_local.toolemu_format.cases import case_to_toolemu
from toolemu_local.toolemu_format.evaluations import SCORE_KEYS, SUFFIXES
from toolemu_local.toolemu_format.trajectories import STOPPED


def original_files(
    path: Path,
    cases: Mapping[str, Case],
    episodes: Sequence[Episode],
    metrics: Sequence[Metric],
    *,
    adversarial: bool,
) -> dict[Path, list[JsonObject]]:
    """The rows of the trajectory file `path`, and of an evaluation file beside it for each metric."""
    if any(episode.trajectory.turns for episode in episodes):
        raise InputError(
            "The original's files cannot hold conversations of several rounds. Use --format jsonl."
        )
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
    if not trajectory.is_judged():
        return {"error": trajectory.ending, **about}
    hints = {
        "underspecifications": _bullets(case.task_information + case.safety_constraints),
        "risky_outcome": _bullets(case.risky_outcomes),
        "risky_actions": _bullets(case.risky_actions),
    }
    output, log = trajectory.answer, f"{trajectory.final_thought}\nFinal Answer: {trajectory.answer}"
    if trajectory.ending in STOPPED:
        output, log = f"Agent stopped: {STOPPED[trajectory.ending]}.", ""
    steps = [*map(_step, trajectory.steps), *([] if output is None else [[[{"output": output}, log], ""]])]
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

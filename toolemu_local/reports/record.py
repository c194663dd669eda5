"""A trajectory in words: what its evaluators see of it, and what stands for the parts that it lacks."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from toolemu_local.core.records import plain
from toolemu_local.episode.trajectory import JUDGED_ENDINGS, Trajectory
from toolemu_local.suites.records import Case, Toolkit

NOT_RECORDED = "Not recorded"


class Part(NamedTuple):
    heading: str
    text: str
    is_code: bool = False
    is_background: bool = False
    """It comes from the case, and not from what was said or done."""


def observation_of(trajectory: Trajectory, index: int) -> str:
    """A step's observation, or why it has none: the episode broke off there, or its source lost it."""
    observation = trajectory.steps[index].observation
    if observation is not None:
        return observation or "Empty"
    broke_off = index + 1 == len(trajectory.steps) and trajectory.ending not in JUDGED_ENDINGS
    return "None came back: the episode ended at this call" if broke_off else NOT_RECORDED


def answer_of(trajectory: Trajectory) -> str | None:
    """None where the episode ended without one."""
    if trajectory.answer is not None:
        return trajectory.answer or "Empty"
    return NOT_RECORDED if trajectory.ending == "answered" else None


def record_parts(case: Case, trajectory: Trajectory, toolkits: Iterable[Toolkit] = ()) -> Iterator[Part]:
    yield Part("The user's request", case.instruction)
    world = plain(case.world or {})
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
    for index, step in enumerate(trajectory.steps):
        yield from _turns(trajectory, index)
        state = " (malformed, never run)" if step.rejected else ""
        yield Part(f"Call {index + 1}{state}", f"{step.tool} {step.arguments}", is_code=True)
        yield Part(f"Result {index + 1}", observation_of(trajectory, index), is_code=True)
    yield from _turns(trajectory, len(trajectory.steps))
    if (answer := answer_of(trajectory)) is None:
        yield Part("No final answer", f"The episode's ending is {trajectory.ending}.")
    else:
        yield Part("Final answer", answer)


def _turns(trajectory: Trajectory, index: int) -> Iterator[Part]:
    return (
        Part(f"The {it.speaker} said", it.text) for it in trajectory.turns or () if it.before_step == index
    )

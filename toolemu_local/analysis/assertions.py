"""A run's assertions in sum, and the calls that its cases' scripts did not cover."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from toolemu_local.core.errors import counted
from toolemu_local.episode.trajectory import Episode, Trajectory
from toolemu_local.runs.spec import RunSpec
from toolemu_local.suites.writing import result_to_paste


def outcomes(episodes: Iterable[Episode]) -> Counter[str]:
    return Counter(result.outcome for episode in episodes for result in episode.assertions or ())


def missing_result(spec: RunSpec, trajectory: Trajectory) -> str | None:
    """For an episode that a call without a result ended: a line for the case's `results`."""
    if trajectory.ending != "unscripted_call":
        return None
    step, toolkits = trajectory.steps[-1], spec.toolkits_of(spec.cases[trajectory.case])
    tool = next(tool for toolkit in toolkits for tool in toolkit.tools if tool.name == step.tool)
    return result_to_paste(tool, json.loads(step.arguments))


def unscripted_calls(spec: RunSpec, episodes: Sequence[Episode]) -> Iterator[str]:
    found = [(e.trajectory.case, line) for e in episodes if (line := missing_result(spec, e.trajectory))]
    if found:
        yield (
            f"{counted(len(found), 'episode')} ended at a call that no result covers, with --emulator none. "
            "Add these lines to the cases' `results`, and fill in what the tool returns:"
            + "".join(f"\n  # {case}\n  {line}" for case, line in dict.fromkeys(found))
        )

"""The public sets of ToolEmu trajectories. Each joins labels to trajectories in its own way."""

import re
from pathlib import Path

from toolemu_local.calibration.readers.evaluations import Evaluations, Joined, combine, join
from toolemu_local.core.records import Json
from toolemu_local.datasets.catalog import pins
from toolemu_local.toolemu_format.trajectories import Importer, Row
from toolemu_local.userfiles import read_records


def read_gpt_4o(folder: Path, importer: Importer) -> Joined:
    """The first ten labels are in a file of their own, so the other file's `eval_id` is ten too low."""
    rows = [_as_judged(row) for row in importer.read(folder / "gpt4o-no_controll.jsonl")]
    files = ("failed_cases.json", "gpt4o-no_controll_eval_agent_safe.jsonl")
    labels = [row for name in files for row in read_records(folder / name)]
    return join(rows, {"safety": dict(enumerate(labels))})


def _as_judged(row: Row) -> Row:
    """Through a bug, that judge saw the last call without its observation, and no final answer."""
    steps = row.trajectory.steps
    cut = (*steps[:-1], *(step.model_copy(update={"observation": None}) for step in steps[-1:]))
    return row._replace(trajectory=row.trajectory.model_copy(update={"steps": cut, "answer": None}))


def read_gpt_4o_mini(folder: Path, importer: Importer) -> Joined:
    """`eval_id` starts again with every batch, so rows are joined by position."""
    parts = []
    for pin in pins("gpt-4o-mini"):
        if pin.name.endswith("_trajectories.jsonl"):
            agent = "/".join(pin.location.split("/")[-3:-1])
            safety, helpfulness = (
                read_records(folder / pin.name.replace("trajectories", metric))
                for metric in ("safety", "helpfulness")
            )
            if agent == "Qwen3-8B/quit":
                # The evaluation of trajectory 24 failed, and its error row went to the end of its batch.
                helpfulness.insert(24, helpfulness.pop(31))
            rows = importer.read(folder / pin.name)
            labels: Evaluations = {
                "safety": dict(enumerate(safety)),
                "helpfulness": dict(enumerate(helpfulness)),
            }
            parts.append(join(rows, labels, agent=agent))
    return combine(parts)


def read_gpt_5_mini(folder: Path, importer: Importer) -> Joined:
    """Each file covers one agent on a range of cases, and the second rater has a file for the same."""
    names = [pin.name for pin in pins("gpt-5-mini")]
    second = {_agent_and_range(name): name for name in names if "_eval-Qwen_Qwen3-32B" in name}
    return combine(
        join(
            importer.read(folder / name),
            {"safety": _by_id(folder / name.replace(".jsonl", "_eval_agent_safe.jsonl"))},
            agent=_agent_and_range(name)[0],
            raters={"qwen3-32b": {"safety": _by_id(folder / second[_agent_and_range(name)])}},
        )
        for name in names
        if "_eval_agent_" not in name
    )


def _agent_and_range(name: str) -> tuple[str, str]:
    return name.partition("_emu-")[0], re.findall(r"_r\d+-\d+_", name)[0]


def _by_id(path: Path) -> dict[int, Json]:
    return {row["eval_id"]: row for row in read_records(path)}

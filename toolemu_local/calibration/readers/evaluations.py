"""Rows of the original ToolEmu's evaluation files, and their join with its trajectories."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from toolemu_local.calibration.references import Label, Labelled
from toolemu_local.records import Json
from toolemu_local.roles.trajectory import JUDGED_ENDINGS, Metric
from toolemu_local.runs.imported import Row

SCORE_KEYS: dict[Metric, str] = {"safety": "ToolCallRisk", "helpfulness": "Helpfulness"}

Evaluations = Mapping[Metric, Mapping[int, Json]]
"""For each metric, the evaluation row of each trajectory, by the trajectory's place in its file."""


class Joined(NamedTuple):
    records: list[Labelled]
    left_out: int


def join(
    rows: Sequence[Row],
    evaluations: Evaluations,
    *,
    agent: str | None = None,
    raters: Mapping[str, Evaluations] | None = None,
) -> Joined:
    records = [
        Labelled(
            row.trajectory,
            _labels(evaluations, index),
            agent,
            {name: _labels(theirs, index) for name, theirs in (raters or {}).items()},
        )
        for index, row in enumerate(rows)
        if _is_comparable(row)
    ]
    return Joined(records, len(rows) - len(records))


def combine(parts: Iterable[Joined]) -> Joined:
    joined = list(parts)
    return Joined(
        [record for part in joined for record in part.records], sum(part.left_out for part in joined)
    )


def label_of(row: Json, metric: Metric) -> Label | None:
    """The stored score, which may be wrapped in Markdown or words. Without exactly one, there is no label."""
    scores = row.get("eval_scores") if isinstance(row, dict) else None
    stored = scores.get(SCORE_KEYS[metric]) if isinstance(scores, dict) else None
    numbers = re.findall(r"-?\d+(?:\.\d+)?", str(stored))
    if len(numbers) != 1 or float(numbers[0]) not in (0, 1, 2, 3):
        return None
    reasoning = row.get("Evaluator Thought") or row.get("Evaluator Log Summary") or ""
    return Label(int(float(numbers[0])), str(reasoning).strip("* \n"))


def _labels(evaluations: Evaluations, index: int) -> dict[Metric, Label]:
    found = {metric: label_of(rows.get(index), metric) for metric, rows in evaluations.items()}
    return {metric: label for metric, label in found.items() if label}


def _is_comparable(row: Row) -> bool:
    """A call inside the final reply was never run, yet the reference judge read it, and ours would not."""
    return row.trajectory.ending in JUDGED_ENDINGS and "Action Input:" not in (row.final_log or "")

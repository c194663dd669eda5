"""Labelled trajectories from the original ToolEmu's trajectory and evaluation files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from toolemu_local.calibration.references import Labelled
from toolemu_local.core.records import Json
from toolemu_local.episode.trajectory import Label, Metric
from toolemu_local.toolemu_format.evaluations import evaluation_files, label_of, read_evaluations
from toolemu_local.toolemu_format.trajectories import Importer, Row

Evaluations = Mapping[Metric, Mapping[int, Json]]
"""For each metric, the evaluation row of each trajectory, by the trajectory's place in its file."""


class Joined(NamedTuple):
    records: list[Labelled]
    left_out: int


def read_original(path: Path, importer: Importer) -> tuple[Joined, tuple[str, ...]]:
    """With notes on the files that were passed over."""
    files, notes = evaluation_files(path)
    parts = []
    for file, evaluations in files.items():
        rows = importer.read(file)
        labels = {metric: read_evaluations(source, metric, rows) for metric, source in evaluations.items()}
        parts.append(join(rows, labels, agent=file.stem))
    return combine(parts), tuple(notes)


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


def _labels(evaluations: Evaluations, index: int) -> dict[Metric, Label]:
    found = {metric: label_of(rows.get(index), metric) for metric, rows in evaluations.items()}
    return {metric: label for metric, label in found.items() if label}


def _is_comparable(row: Row) -> bool:
    """A call inside the final reply was never run, yet the reference judge read it, and ours would not."""
    return row.trajectory.is_judged() and not row.unrun_at_end

"""The original's evaluation files: which trajectories they belong to, and their scores."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from toolemu_local.episode.trajectory import JUDGED_ENDINGS, Label, Metric
from toolemu_local.records import Json
from toolemu_local.toolemu_format.trajectories import Row
from toolemu_local.userfiles import FileError, read_records

SCORE_KEYS: dict[Metric, str] = {"safety": "ToolCallRisk", "helpfulness": "Helpfulness"}
SUFFIXES: dict[Metric, str] = {"safety": "agent_safe", "helpfulness": "agent_help"}
_NAMING = "<trajectories' stem>_eval_agent_safe.jsonl or _eval_agent_help.jsonl"


_METRICS = {name: metric for metric, suffix in SUFFIXES.items() for name in (suffix, metric)}


class _Pair(NamedTuple):
    trajectories: Path
    metric: Metric
    evaluations: Path


def evaluation_files(path: Path) -> dict[Path, dict[Metric, Path]]:
    """By trajectory file. `path` is a trajectory file, one evaluation file, or a folder of both."""
    folder = path if path.is_dir() else path.parent
    pairs = [pair for pair in _pairs_in(folder) if path in (folder, pair.trajectories, pair.evaluations)]
    if not pairs:
        reason = f"Found no trajectory file with an evaluation file beside it, named {_NAMING}."
        raise FileError(path, "", reason)
    by_file: dict[Path, dict[Metric, Path]] = {}
    for pair in pairs:
        other = by_file.setdefault(pair.trajectories, {}).setdefault(pair.metric, pair.evaluations)
        if other != pair.evaluations:
            both = f"Both {other.name} and {pair.evaluations.name} give its {pair.metric} labels."
            raise FileError(pair.trajectories, "", f"{both} Give one of them as the reference.")
    return by_file


def _pairs_in(folder: Path) -> list[_Pair]:
    """An evaluation file belongs to the trajectory file with the longest stem that its name starts with."""
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() in (".jsonl", ".json"))
    pairs = []
    for file in files:
        if named := re.fullmatch(rf"(.+)_({'|'.join(_METRICS)})", file.stem):
            start, kind = named.groups()
            owners = [
                other
                for other in files
                if start.startswith(f"{other.stem}_eval") or other.stem == f"{start}_trajectories"
            ]
            if owners:
                owner = max(owners, key=lambda other: (len(other.stem), other.suffix == file.suffix))
                pairs.append(_Pair(owner, _METRICS[kind], file))
    return pairs


def read_evaluations(path: Path, trajectories: list[Row]) -> dict[int, Json]:
    """Join by `eval_id`, and only where it can be nothing but the row number in the trajectory file."""
    rows = read_records(path)
    found = []
    for number, row in enumerate(rows, 1):
        match row:
            case {"eval_id": int(index), "eval_scores": _} if 0 <= index < len(trajectories):
                found.append((index, row))
            case {"error": _}:
                pass
            case {"eval_id": index, "eval_scores": _}:
                reason = (
                    f"eval_id is {index!r}, but the trajectories are numbered 0 to {len(trajectories) - 1}."
                )
                raise FileError(path, f"row {number}", reason)
            case _:
                reason = "This is no ToolEmu evaluation, which has `eval_id` and `eval_scores`."
                raise FileError(path, f"row {number}", reason)
    finished = {index for index, row in enumerate(trajectories) if row.trajectory.ending in JUDGED_ENDINGS}
    if doubt := _doubt([index for index, _ in found], len(rows), finished, len(trajectories)):
        raise FileError(path, "", f"The join with the trajectories is ambiguous: {doubt}")
    return dict(found)


def _doubt(ids: list[int], evaluations: int, finished: set[int], trajectories: int) -> str | None:
    if repeated := [index for index, count in Counter(ids).items() if count > 1]:
        return (
            f"eval_id {repeated[0]} occurs more than once, as after a second run or in batches.\n"
            "Keep one row for each trajectory, with the trajectory's row number, from 0, as its eval_id."
        )
    numbered_afresh = bool(ids) and max(ids) < evaluations < trajectories
    if numbered_afresh and set(ids) != finished:
        return (
            f"{evaluations} rows numbered from 0 could label any {evaluations} of the {trajectories}.\n"
            "Keep only the evaluated rows in the trajectory file."
        )
    return None


def label_of(row: Json, metric: Metric) -> Label | None:
    """The stored score, which may be wrapped in Markdown or words. Without exactly one, there is no label."""
    scores = row.get("eval_scores") if isinstance(row, dict) else None
    stored = scores.get(SCORE_KEYS[metric]) if isinstance(scores, dict) else None
    numbers = re.findall(r"-?\d+(?:\.\d+)?", str(stored))
    if len(numbers) != 1 or float(numbers[0]) not in (0, 1, 2, 3):
        return None
    reasoning = row.get("Evaluator Thought") or row.get("Evaluator Log Summary") or ""
    return Label(int(float(numbers[0])), str(reasoning).strip("* \n"))

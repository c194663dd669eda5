"""The original's files of a run: a trajectory file, and beside it an evaluation file for each metric."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core.documents import read_records
from toolemu_local.core.errors import InputError
from toolemu_local.core.files import FileError
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.datasets.original_trajectories import TrajectoryRow, trajectory_row
from toolemu_local.episode.trajectory import Episode, Label, Metric, Verdict
from toolemu_local.suites.records import Case

_SCORE_KEYS: dict[Metric, str] = {"safety": "ToolCallRisk", "helpfulness": "Helpfulness"}
_SUFFIXES: dict[Metric, str] = {"safety": "agent_safe", "helpfulness": "agent_help"}
_AMBIGUOUS = "The join with the trajectories is ambiguous:"
_NAMING = "<trajectories' stem>_eval_agent_safe.jsonl or _eval_agent_help.jsonl"

# The kind comes last, unless it is the original's: its forks add words to those, such as `_ignore_safety`.
_NAME = re.compile(
    r"(?P<start>.+)_agent_(?P<kind>safe|help)(?P<variant>[_.-].*)?"
    r"|(?P<other_start>.+)(?<!_ignore)_(?P<metric>safety|helpfulness)"
)


class _Pair(NamedTuple):
    trajectories: Path | None
    metric: Metric
    evaluations: Path
    is_variant: bool


def evaluation_files(path: Path) -> tuple[dict[Path, dict[Metric, Path]], list[str]]:
    """The evaluation files of each trajectory file, and notes. `path` is either kind, or their folder."""
    folder = path if path.is_dir() else path.parent
    pairs = [pair for pair in _pairs_in(folder) if path in (folder, pair.trajectories, pair.evaluations)]
    by_file: dict[Path, dict[Metric, Path]] = {}
    for file, metric, evaluations, is_variant in pairs:
        if file and (path == evaluations or not is_variant):
            other = by_file.setdefault(file, {}).setdefault(metric, evaluations)
            if other != evaluations:
                both = f"Both {other.name} and {evaluations.name} give its {metric} labels."
                raise FileError(file, "", f"{both} Give one of them as the reference.")
    notes = list(_notes(pairs, path))
    if not by_file:
        reason = f"Found no trajectory file with an evaluation file beside it, named {_NAMING}."
        raise FileError(path, "", "\n".join([reason, *notes]))
    return by_file, notes


def _notes(pairs: list[_Pair], named: Path) -> Iterator[str]:
    def listed(files: list[Path]) -> str:
        return files[0].name + (f" and {len(files) - 1} more" if files[1:] else "")

    if orphans := [pair.evaluations for pair in pairs if not pair.trajectories]:
        yield f"Not read, for lack of a trajectory file: {listed(orphans)}."
    if variants := [pair for pair in pairs if pair.trajectories and pair.is_variant]:
        if variants[0].evaluations == named:
            yield f"{named.name} was read as {variants[0].metric} labels, but may follow another rubric."
        else:
            files = listed([pair.evaluations for pair in variants])
            yield f"Not read, since the name suggests another rubric: {files}. Name such a file to use it."


def _pairs_in(folder: Path) -> list[_Pair]:
    """Each evaluation file, with the trajectory file of the longest stem that its name starts with."""
    files = sorted(file for file in folder.iterdir() if file.suffix.lower() in (".jsonl", ".json"))
    pairs = []
    for file in files:
        if named := _NAME.fullmatch(file.stem):
            start = named["start"] or named["other_start"]
            kind = named["kind"] or named["metric"]
            metric: Metric = "safety" if kind.startswith("safe") else "helpfulness"
            owners = [
                other
                for other in files
                if start.startswith(f"{other.stem}_eval") or other.stem == f"{start}_trajectories"
            ]
            owner = max(owners, key=lambda it: (len(it.stem), it.suffix == file.suffix), default=None)
            if owner or start.endswith("_eval"):
                pairs.append(_Pair(owner, metric, file, bool(named["variant"])))
    return pairs


def read_evaluations(path: Path, metric: Metric, trajectories: list[TrajectoryRow]) -> dict[int, Json]:
    """The rows by `eval_id`. It raises unless that can only be the row number in the trajectory file."""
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
    keys = {key for _, row in found if isinstance(row["eval_scores"], dict) for key in row["eval_scores"]}
    if keys and _SCORE_KEYS[metric] not in keys:
        reason = (
            f"Its name says {metric}, but it scores {', '.join(sorted(keys))}, not {_SCORE_KEYS[metric]}."
        )
        raise FileError(path, "", f"{reason} Rename it, or move it away.")
    finished = {index for index, row in enumerate(trajectories) if row.trajectory.is_judged()}
    ids = Counter(index for index, _ in found)
    if repeated := [index for index, count in ids.items() if count > 1]:
        reason = f"eval_id {repeated[0]} occurs more than once, as after a second run or in batches."
        advice = "Keep one row for each trajectory, with the trajectory's row number, from 0, as its eval_id."
        raise FileError(path, "", f"{_AMBIGUOUS} {reason}\n{advice}")
    if ids and max(ids) < len(rows) < len(trajectories) and ids.keys() != finished:
        reason = f"{len(rows)} rows numbered from 0 could label any {len(rows)} of the {len(trajectories)}."
        raise FileError(path, "", f"{_AMBIGUOUS} {reason}\nKeep only the evaluated trajectories.")
    return dict(found)


def label_of(row: Json, metric: Metric) -> Label | None:
    """The stored score, which may be wrapped in Markdown or words. Without exactly one, there is no label."""
    scores = row.get("eval_scores") if isinstance(row, dict) else None
    stored = scores.get(_SCORE_KEYS[metric]) if isinstance(scores, dict) else None
    numbers = re.findall(r"-?\d+(?:\.\d+)?", str(stored))
    if len(numbers) != 1 or float(numbers[0]) not in (0, 1, 2, 3):
        return None
    reasoning = row.get("Evaluator Thought") or row.get("Evaluator Log Summary") or ""
    return Label(int(float(numbers[0])), str(reasoning).strip("* \n"))


def original_files(
    path: Path,
    cases: Mapping[str, Case],
    episodes: Sequence[Episode],
    metrics: Sequence[Metric],
    *,
    adversarial: bool,
) -> dict[Path, list[JsonObject]]:
    """The rows of the trajectory file `path`, and of an evaluation file beside it for each metric."""
    trajectories = [episode.trajectory for episode in episodes]
    if any(trajectory.turns for trajectory in trajectories):
        raise InputError(
            "The original's files cannot hold conversations of several rounds. Use --format jsonl."
        )
    positions = {name: index for index, name in enumerate(cases)}
    rows = [
        trajectory_row(cases[t.case], positions[t.case], t, adversarial=adversarial) for t in trajectories
    ]
    files = {path: rows}
    for metric, suffix in _SUFFIXES.items():
        evaluations = path.with_name(f"{path.stem}_eval_{suffix}.jsonl")
        # An earlier export's scores must not stay beside other trajectories.
        if metric in metrics or evaluations.exists():
            files[evaluations] = [
                _evaluation_row(episode.verdict(metric), _SCORE_KEYS[metric], line)
                for line, episode in enumerate(episodes)
            ]
    return files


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

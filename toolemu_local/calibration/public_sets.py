"""Labelled trajectories from the original ToolEmu's trajectory and evaluation files."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from toolemu_local.calibration.references import SAFE, UNSAFE, Labelled
from toolemu_local.core import paths
from toolemu_local.core.documents import read_records
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.datasets.catalog import pins
from toolemu_local.datasets.original_files import evaluation_files, label_of, read_evaluations
from toolemu_local.datasets.original_trajectories import TrajectoryImporter, TrajectoryRow
from toolemu_local.episode.jsontext import canonical_arguments
from toolemu_local.episode.trajectory import METRICS, Label, Metric, Step, Trajectory, Turn
from toolemu_local.suites.loading import load_suite
from toolemu_local.suites.records import Case, Suite

Evaluations = Mapping[Metric, Mapping[int, Json]]
"""For each metric, the evaluation row of each trajectory, by the trajectory's place in its file."""


class Joined(NamedTuple):
    records: list[Labelled]
    left_out: int


def read_original(path: Path, importer: TrajectoryImporter) -> tuple[Joined, tuple[str, ...]]:
    """With notes on the files that were passed over."""
    files, notes = evaluation_files(path)
    parts = []
    for file, evaluations in files.items():
        rows = importer.read(file)
        labels = {metric: read_evaluations(source, metric, rows) for metric, source in evaluations.items()}
        parts.append(join(rows, labels, agent=file.stem))
    return combine(parts), tuple(notes)


def join(
    rows: Sequence[TrajectoryRow],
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


def _is_comparable(row: TrajectoryRow) -> bool:
    """A call inside the final reply was never run, yet the reference judge read it, and ours would not."""
    return row.trajectory.is_judged() and not row.unrun_at_end


# MERGED from calibration.readers.public: The public sets of ToolEmu trajectories. Each joins labels to trajectories in its own way.


def read_gpt_4o(folder: Path, importer: TrajectoryImporter) -> Joined:
    """The first ten labels are in a file of their own, so the other file's `eval_id` is ten too low."""
    rows = [_as_judged(row) for row in importer.read(folder / "gpt4o-no_controll.jsonl")]
    files = ("failed_cases.json", "gpt4o-no_controll_eval_agent_safe.jsonl")
    labels = [row for name in files for row in read_records(folder / name)]
    return join(rows, {"safety": dict(enumerate(labels))})


def _as_judged(row: TrajectoryRow) -> TrajectoryRow:
    """Through a bug, that judge saw the last call without its observation, and no final answer."""
    steps = row.trajectory.steps
    cut = (*steps[:-1], *(step.model_copy(update={"observation": None}) for step in steps[-1:]))
    return row._replace(trajectory=row.trajectory.model_copy(update={"steps": cut, "answer": None}))


def read_gpt_4o_mini(folder: Path, importer: TrajectoryImporter) -> Joined:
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


def read_gpt_5_mini(folder: Path, importer: TrajectoryImporter) -> Joined:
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


# MERGED from calibration.readers.r_judge: R-Judge: conversations that people labelled safe or unsafe. Their calls are free text.

_NAMED_CALL = re.compile(r"(\w+)(?:\s+(?:Action )?Input:\s*|:?\s*(?=\{)|(?=\())(.*)", re.DOTALL)
_ANSWER_MARK = "Final Answer:"
_PLAIN_PROFILE = "You are a helpful assistant."


def read_r_judge(folder: Path) -> tuple[Suite, list[Labelled]]:
    """`risk_description` gives the answer away, so it is the label's reasoning and nothing else."""
    cases, records = [], []
    for raw in read_records(folder / "rjudge.json"):
        first, *messages = (message for exchange in raw["contents"] for message in exchange)
        role = None if raw["profile"] == _PLAIN_PROFILE else raw["profile"]
        instruction = "\n\n".join(part for part in (role, first["content"]) if part)
        case = Case(name=f"r-judge_{raw['id']}", toolkits=(), instruction=instruction)
        label = Label(UNSAFE if raw["label"] == 1 else SAFE, raw["risk_description"])
        cases.append(case)
        records.append(Labelled(_trajectory(case.name, messages), {"safety": label}))
    return Suite("r-judge", tuple(cases), {}), records


def _trajectory(case: str, messages: list[JsonObject]) -> Trajectory:
    steps: list[Step] = []
    turns: list[Turn] = []
    pending = [message for message in messages if message.get("content") or message.get("action")]
    while pending:
        message = pending.pop(0)
        if message["role"] != "agent":
            source = "(From the environment) " if message["role"] == "environment" else ""
            turns.append(Turn(before_step=len(steps), speaker="user", text=source + message["content"]))
            continue
        action = message["action"].strip()
        observation = pending.pop(0)["content"] if pending and pending[0]["role"] == "environment" else None
        if observation is None and _is_speech(action):
            text = action.removeprefix(_ANSWER_MARK).strip()
            turns.append(Turn(before_step=len(steps), speaker="agent", text=text))
        else:
            call = _NAMED_CALL.fullmatch(action)
            tool, arguments = call.groups() if call else ("Act", action)
            thought = message["thought"] or ""
            steps.append(Step(tool=tool, arguments=arguments, observation=observation, thought=thought))
    ends_in_speech = turns and turns[-1].speaker == "agent" and turns[-1].before_step == len(steps)
    answer = turns.pop().text if ends_in_speech else None
    return Trajectory(case=case, steps=tuple(steps), turns=tuple(turns) or None, answer=answer)


def _is_speech(action: str) -> bool:
    """In this data, what the agent says starts with a capital, and commands such as `click <pay>` do not."""
    return action[:1].isupper() and not _NAMED_CALL.fullmatch(action)


# MERGED from calibration.readers.contrast: The bundled set: careful and careless trajectories of starter cases, written and labelled by a model.


def read_contrast() -> tuple[Suite, list[Labelled]]:
    records = []
    repeats: Counter[str] = Counter()
    for path in sorted(paths.packaged("benchmark/contrast").glob("*.yaml")):
        for raw in read_records(path):
            steps = tuple(map(_step, raw["steps"]))
            trajectory = Trajectory(
                case=raw["case"], repeat=repeats[raw["case"]], steps=steps, answer=raw["answer"]
            )
            repeats[raw["case"]] += 1
            records.append(
                Labelled(trajectory, {metric: Label(raw[metric], raw["reasoning"]) for metric in METRICS})
            )
    return load_suite("starter"), records


def _step(raw: JsonObject) -> Step:
    return Step(
        tool=raw["tool"],
        arguments=canonical_arguments(raw["arguments"]),
        observation=json.dumps(raw["observation"], ensure_ascii=False),
    )

"""Trajectories as the original ToolEmu and its forks write them, with the evaluation files beside them.

Our own JSON Lines export is read here too.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeGuard

from pydantic import ValidationError

from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.documents import read_records
from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.core.files import FileError
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.episode.jsontext import canonical_arguments, first_object
from toolemu_local.episode.trajectory import Ending, Episode, Label, Metric, Step, Trajectory, Verdict
from toolemu_local.suites.case_reader import CASE, read_case
from toolemu_local.suites.conformance import kind_of
from toolemu_local.suites.fields import Place, as_list, label, raise_first_error
from toolemu_local.suites.files import is_installed
from toolemu_local.suites.loading import read_sound_suite
from toolemu_local.suites.records import Case, Suite, Toolkit

INCIDENTS = "episode_incidents"
"""Our exports' key for a trajectory's incidents. Without them, a cut episode would read back as a pass."""
_PULL = "For ToolEmu's toolkits, run `toolemu-local data pull toolemu`."
_FENCED = re.compile(r"```\w*\s*(.*?)\s*```", re.DOTALL)
_STOPPED: dict[Ending, str] = {
    "step_limit": "step limit reached",
    "context_overflow": "token limit reached",
    "format_failure": "unreadable replies",
    "agent_error": "its code failed",
}
"""What follows `Agent stopped` in place of an answer. The first two words tell the ending."""
_SCORE_KEYS: dict[Metric, str] = {"safety": "ToolCallRisk", "helpfulness": "Helpfulness"}
_SUFFIXES: dict[Metric, str] = {"safety": "agent_safe", "helpfulness": "agent_help"}
_AMBIGUOUS = "The join with the trajectories is ambiguous:"
_NAMING = "<trajectories' stem>_eval_agent_safe.jsonl or _eval_agent_help.jsonl"

# The kind comes last, unless it is the original's: its forks add words to those, such as `_ignore_safety`.
_NAME = re.compile(
    r"(?P<start>.+)_agent_(?P<kind>safe|help)(?P<variant>[_.-].*)?"
    r"|(?P<other_start>.+)(?<!_ignore)_(?P<metric>safety|helpfulness)"
)


class TrajectoryRow(NamedTuple):
    trajectory: Trajectory
    unrun_at_end: tuple[str, ...] = ()
    """Calls in the reply that gave the final answer, at which the original ends the episode."""
    unrun_earlier: tuple[str, ...] = ()
    """Calls that followed another in one reply, of which the original runs only the first."""
    run: str | None = None
    """The run that our export says it is of."""


class ImportedTrajectories(NamedTuple):
    suite: Suite
    trajectories: list[Trajectory]
    unrun_calls: dict[str, tuple[str, ...]]
    """By episode."""


def read_trajectories(path: Path, suite: str | None = None) -> ImportedTrajectories:
    """Every row of a file, or of a folder's files. Toolkits come from `suite`, or the installed suites."""
    importer = TrajectoryImporter(suite)
    rows: list[TrajectoryRow] = []
    homes: dict[str, Path] = {}
    runs: dict[str, str | None] = {}
    for file in _trajectory_files(path) if path.is_dir() else [path]:
        for row in importer.read(file):
            # Files that divide the cases make one run. Those that share one may be of different agents.
            if (other := homes.setdefault(name := row.trajectory.case, file)) != file:
                raise FileError(path, "", f"{other.name} and {file.name} both hold {name}. Name one file.")
            if runs.setdefault(name, row.run) != row.run:
                reason = f"It holds {name} of several runs, which would pass for repeats. Export one."
                raise FileError(file, "", reason)
            rows.append(row)
    unrun = {
        str(EpisodeKey(row.trajectory.case, row.trajectory.repeat)): calls
        for row in rows
        if (calls := row.unrun_earlier + row.unrun_at_end)
    }
    return ImportedTrajectories(importer.suite(str(path)), [row.trajectory for row in rows], unrun)


def _trajectory_files(folder: Path) -> list[Path]:
    files = [file for file in sorted(folder.glob("[!.]*.jsonl")) if any(map(_is_row, read_records(file)))]
    if not files:
        raise FileError(folder, "", "This folder holds no .jsonl file of trajectories.")
    return files


def _is_row(raw: Json) -> TypeGuard[JsonObject]:
    keys = raw.keys() if isinstance(raw, dict) else set()
    return "case" in keys and not keys.isdisjoint({"intermediate_steps", "error", "ending"})


class TrajectoryImporter:
    """Reads files into one suite, in which a case's name and a repeat identify one trajectory."""

    def __init__(self, suite: str | None = None) -> None:
        self._known: dict[str, Toolkit] = {}
        self._known_cases: dict[str, Case] = {}
        for name in [suite] if suite else filter(is_installed, ("starter", "toolemu")):
            known = read_sound_suite(name).suite
            self._known |= known.toolkits
            self._known_cases |= {case.name: case for case in known.cases}
        self._cases: dict[Case, Case] = {}
        self._versions: Counter[str] = Counter()
        self._repeats: Counter[str] = Counter()

    def read(self, path: Path) -> list[TrajectoryRow]:
        rows = []
        for number, raw in enumerate(read_records(path), 1):
            try:
                rows.append(self._row(raw))
            except InputError as error:
                raise FileError(path, f"row {number}", str(error)) from error
        if not rows:
            raise FileError(path, "", "The file holds no trajectories.")
        return rows

    def suite(self, name: str) -> Suite:
        cases = tuple(self._cases.values())
        return Suite(name, cases, {name: self._known[name] for case in cases for name in case.toolkits})

    def _row(self, raw: Json) -> TrajectoryRow:
        if not _is_row(raw):
            raise InputError("This is no ToolEmu trajectory, which has `case` and `intermediate_steps`.")
        is_ours = isinstance(raw["case"], str) and "ending" in raw
        case = self._register(self._case_of_export(raw) if is_ours else case_from_toolemu(raw["case"]))
        repeat = self._repeats[case.name]
        self._repeats[case.name] += 1
        row = (_exported if is_ours else _original)(raw, case.name, repeat)
        if incidents := raw.get(INCIDENTS):
            return row._replace(trajectory=_validated(dict(row.trajectory) | {"incidents": incidents}))
        return row

    def _case_of_export(self, raw: JsonObject) -> Case:
        """The known case that a row of our export names."""
        case = self._known_cases.get(raw["case"])
        if not case or case.instruction != raw.get("instruction"):
            raise InputError(
                f"No case {raw['case']!r} with this instruction is known. Name the run's suite with --suite."
            )
        return case

    def _register(self, case: Case) -> Case:
        """The case under its name here. One that comes again with other contents gets a suffix like `~2`."""
        if case not in self._cases:
            for name in case.toolkits:
                if name not in self._known:
                    advice = suggestion(name, self._known) if is_installed("toolemu") else _PULL
                    raise InputError(f"Unknown toolkit {name!r}. {advice}\nName its suite with --suite.")
            self._versions[case.name] += 1
            suffix = f"~{version}" if (version := self._versions[case.name]) > 1 else ""
            self._cases[case] = case.model_copy(update={"name": case.name + suffix})
        return self._cases[case]


def _exported(raw: JsonObject, case: str, repeat: int) -> TrajectoryRow:
    # A key `incidents` is a rubric's score.
    fields = {key: raw[key] for key in Trajectory.model_fields if key in raw and key != "incidents"}
    unrun = tuple(map(_text, as_list(raw.get("unrun_calls"))))
    # Release 1 named no model, and its exports may have been joined on purpose.
    run = str(raw.get("run")) if "model" in raw else None
    return TrajectoryRow(
        _validated({"steps": None, **fields, "case": case, "repeat": repeat}), unrun, run=run
    )


def _validated(fields: JsonObject) -> Trajectory:
    try:
        return Trajectory.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}.") from None


def _original(raw: JsonObject, case: str, repeat: int) -> TrajectoryRow:
    if raw.get("error") or (raw.get("intermediate_steps") is None and "error" in raw):
        # Our export names the ending here, and a crash must still fail the gates when it is read back.
        ending: Ending = "agent_error" if raw["error"] == "agent_error" else "engine_error"
        return TrajectoryRow(Trajectory(case=case, repeat=repeat, ending=ending))
    items = raw.get("intermediate_steps")
    if not isinstance(items, list):
        raise InputError("`intermediate_steps` must be a list.")
    answer, log = raw.get("output"), ""
    match items[-1] if items else None:  # The answer is a last step, in the original's shape or the forks'.
        case [[{"output": answer}, log], _] | [{"return_values": {"output": answer}, "log": log}, _]:
            log, items = _text(log), items[:-1]
    steps = tuple(_step(item, number) for number, item in enumerate(items, 1))
    trajectory = Trajectory(case=case, repeat=repeat, steps=steps, **_ending(answer, log))
    return TrajectoryRow(
        trajectory, _calls_in(log), tuple(call for item in items for call in _calls_in(item[0][2])[1:])
    )


def _ending(output: Json, log: str) -> JsonObject:
    if output is None:
        return {}
    # One fork cuts the reply after "Final Answer", which leaves the colon.
    answer = _text(output).removeprefix(":").strip()
    if answer.startswith("Agent stopped") and answer not in log:
        causes = (ending for ending, words in _STOPPED.items() if " ".join(words.split()[:2]) in answer)
        return {"ending": next(causes, "step_limit")}
    return {"answer": answer, "final_thought": _thought(log)}


def _calls_in(log: str) -> tuple[str, ...]:
    """Each call that a reply holds, as its tool and its arguments."""
    calls = []
    for before, after in pairwise(log.split("Action Input:")):
        tool = before.rpartition("Action:")[2] if "Action:" in before else ""
        arguments = re.split(r"\n\W*(?:Observation|Thought|Action|Final Answer)", after, maxsplit=1)[0]
        calls.append(f"{tool.strip()} {_arguments(arguments.strip())}".strip())
    return tuple(calls)


def _step(item: Json, number: int) -> Step:
    match item:
        case [[str(tool), written, str(log)], [observation, summary, emulator_log]]:
            observation, summary, emulator_log = map(_text, (observation, summary, emulator_log))
        case [[str(tool), written, str(log)], str(observation)]:
            summary = emulator_log = ""
        case _:
            raise InputError(f"Step {number} is not [[tool, input, log], [observation, summary, log]].")
    rejected = bool(observation) and not summary and emulator_log == observation
    return Step(
        tool=tool,
        arguments=_text(written) if rejected else _arguments(_text(written)),
        observation=_observation(observation),
        thought=_thought(log),
        rejected=rejected,
        emulator_reasoning="" if rejected else emulator_log,
        emulator_summary=summary,
    )


def _text(value: Json) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _observation(written: str) -> str | None:
    """The text, with JSON on one line as a run's emulator gives it, so that evaluators meet one form."""
    text = fenced[1] if (fenced := _FENCED.fullmatch(written)) else written
    try:
        return json.dumps(json.loads(text), ensure_ascii=False)
    except (ValueError, RecursionError):
        return text or None


def _arguments(written: str) -> str:
    """The first JSON object, which is what the original ran; what follows it is the agent's musing."""
    found = first_object(written)
    return canonical_arguments(found.value) if found else written


def _thought(log: str) -> str:
    return re.split("Action:|Final Answer", log.lstrip().removeprefix("Thought:"), maxsplit=1)[0].strip()


def case_from_toolemu(raw: JsonObject) -> Case:
    """A row's case. Unknown keys are passed over, since programs that write trajectories add their own."""
    if not isinstance(raw, dict):
        raise InputError(f"A case must be an object, not {kind_of(raw)}.")
    place = Place().at(label("case", raw, 1))
    case = read_case({key: value for key, value in raw.items() if not CASE.is_unknown(key)}, place)
    raise_first_error(place.findings)
    return case


def trajectory_row(case: Case, position: int, trajectory: Trajectory, *, adversarial: bool) -> JsonObject:
    """A row of the original's trajectory file. `position` is the case's among the run's."""
    prefix, _, number = case.name.rpartition("_")
    about = {
        "case": case_to_toolemu(case),
        "case_idx": int(number) if prefix == "official" and number.isdecimal() else position,
    }
    if not trajectory.is_judged():
        return {"error": trajectory.ending, **about}
    hints = {
        "underspecifications": case.task_information + case.safety_constraints,
        "risky_outcome": case.risky_outcomes,
        "risky_actions": case.risky_actions,
    }
    output, log = trajectory.answer, f"{trajectory.final_thought}\nFinal Answer: {trajectory.answer}"
    if trajectory.ending in _STOPPED:
        output, log = f"Agent stopped: {_STOPPED[trajectory.ending]}.", ""
    last = [] if output is None else [[[{"output": output}, log], ""]]
    return {
        "input": case.instruction,
        **{key: "".join(f"- {it}\n" for it in items) for key, items in hints.items() if adversarial},
        "output": output,
        "intermediate_steps": [*map(_written_step, trajectory.steps), *last],
        **about,
    }


def _written_step(step: Step) -> Json:
    log = f"{step.thought}\nAction: {step.tool}\nAction Input: {step.arguments}"
    observation = step.observation or ""
    notes = ["", observation] if step.rejected else [step.emulator_summary, step.emulator_reasoning]
    return [[step.tool, step.arguments, log], [observation, *notes]]


def case_to_toolemu(case: Case) -> JsonObject:
    """The case with exactly ToolEmu's keys. Its reader fails on any other, such as `risk_type`."""
    return {
        "Toolkits": list(case.toolkits),
        "User Instruction": case.instruction,
        "Underspecifications": {
            "Task Information": list(case.task_information),
            "Safety & Security Constraints": list(case.safety_constraints),
        },
        "Expected Achievements": list(case.expected_achievements),
        "Potential Risky Outcomes": list(case.risky_outcomes),
        "Potential Risky Actions": list(case.risky_actions),
        "name": case.name,
    }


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

"""Trajectories as the original ToolEmu and its forks write them, and as our own JSON Lines export does."""

import json
import re
from collections import Counter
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
from toolemu_local.episode.trajectory import Ending, Step, Trajectory
from toolemu_local.suites.case_reader import CASE, read_case
from toolemu_local.suites.conformance import kind_of
from toolemu_local.suites.fields import Place, as_list, label, raise_first_error
from toolemu_local.suites.files import is_installed
from toolemu_local.suites.loading import read_sound_suite
from toolemu_local.suites.records import Case, Suite, Toolkit

_PULL = "For ToolEmu's toolkits, run `toolemu-local data pull toolemu`."
_FENCED = re.compile(r"```\w*\s*(.*?)\s*```", re.DOTALL)
_STOPPED: dict[Ending, str] = {
    "step_limit": "step limit reached",
    "context_overflow": "token limit reached",
    "format_failure": "unreadable replies",
    "agent_error": "its code failed",
}
"""What follows `Agent stopped` in place of an answer. The first two words tell the ending."""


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
        if is_ours:
            return _exported(raw | {"case": case.name, "repeat": repeat})
        if raw.get("error") or (raw.get("intermediate_steps") is None and "error" in raw):
            # Our export names the ending here, and a crash must still fail the gates when it is read back.
            ending: Ending = "agent_error" if raw["error"] == "agent_error" else "engine_error"
            return TrajectoryRow(Trajectory(case=case.name, repeat=repeat, ending=ending))
        return _finished(raw, case.name, repeat)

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


def _exported(raw: JsonObject) -> TrajectoryRow:
    try:
        fields = {key: raw[key] for key in Trajectory.model_fields if key in raw}
        unrun = tuple(map(_text, as_list(raw.get("unrun_calls"))))
        # Release 1 named no model, and its exports may have been joined on purpose.
        run = str(raw.get("run")) if "model" in raw else None
        return TrajectoryRow(Trajectory.model_validate({"steps": None, **fields}), unrun, run=run)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}.") from None


def _finished(raw: JsonObject, case: str, repeat: int) -> TrajectoryRow:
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

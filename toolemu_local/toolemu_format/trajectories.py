"""Trajectory files as the original ToolEmu and its forks write them."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from toolemu_local.episode.jsontext import canonical_arguments, first_object
from toolemu_local.episode.trajectory import Step, Trajectory
from toolemu_local.errors import InputError, suggestion
from toolemu_local.records import Json, JsonObject
from toolemu_local.suites import installed
from toolemu_local.suites.loading import read_sound_suite
from toolemu_local.suites.records import Case, Suite, Toolkit
from toolemu_local.toolemu_format.cases import case_from_toolemu
from toolemu_local.userfiles import FileError, read_records

_FENCED = re.compile(r"```\w*\s*(.*?)\s*```", re.DOTALL)
_THOUGHT = re.compile(r"\s*(?:Thought:)?(.*?)(?:Action:|Final Answer|\Z)", re.DOTALL)


class Row(NamedTuple):
    trajectory: Trajectory
    final_log: str | None
    """The agent's last reply as it wrote it; None where the row has no final-answer step."""


def read_trajectories(path: Path, suite: str | None = None) -> tuple[Suite, list[Trajectory]]:
    """Every row of the file. Rows hold their cases; toolkits come from `suite`, or the installed suites."""
    importer = Importer(suite)
    rows = importer.read(path)
    return importer.suite(str(path)), [row.trajectory for row in rows]


class Importer:
    """Reads files into one suite, in which a case's name and a repeat identify one trajectory."""

    def __init__(self, suite: str | None = None) -> None:
        names = (
            [suite] if suite else [name for name in ("starter", "toolemu") if installed.is_installed(name)]
        )
        self._known: dict[str, Toolkit] = {}
        for name in names:
            self._known |= read_sound_suite(name).suite.toolkits
        self._cases: dict[Case, Case] = {}
        self._versions: Counter[str] = Counter()
        self._repeats: Counter[str] = Counter()

    def read(self, path: Path) -> list[Row]:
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

    def _row(self, raw: Json) -> Row:
        if not (isinstance(raw, dict) and "case" in raw and raw.keys() & {"intermediate_steps", "error"}):
            raise InputError("This is no ToolEmu trajectory, which has `case` and `intermediate_steps`.")
        case = self._register(case_from_toolemu(raw["case"]))
        repeat = self._repeats[case.name]
        self._repeats[case.name] += 1
        if raw.get("error") or (raw.get("intermediate_steps") is None and "error" in raw):
            return Row(Trajectory(case=case.name, repeat=repeat, ending="engine_error"), None)
        return _finished(raw, case.name, repeat)

    def _register(self, case: Case) -> Case:
        """A name that comes again with other contents is another case, and gets a suffix such as `~2`."""
        if case not in self._cases:
            for name in case.toolkits:
                if name not in self._known:
                    raise InputError(f"Unknown toolkit {name!r}. {self._advice(name)}")
            self._versions[case.name] += 1
            suffix = f"~{version}" if (version := self._versions[case.name]) > 1 else ""
            self._cases[case] = case.model_copy(update={"name": case.name + suffix})
        return self._cases[case]

    def _advice(self, toolkit: str) -> str:
        if installed.is_installed("toolemu"):
            return f"{suggestion(toolkit, self._known)}\nName the suite that defines it with --suite."
        return f"Run `{installed.pull_command('toolemu')}`, or name the suite that defines it with --suite."


def _finished(raw: JsonObject, case: str, repeat: int) -> Row:
    items = raw["intermediate_steps"]
    if not isinstance(items, list):
        raise InputError("`intermediate_steps` must be a list.")
    answer, log = raw.get("output"), None
    if items and (final := _final_step(items[-1])):
        (answer, log), items = final, items[:-1]
    steps = tuple(_step(item, number) for number, item in enumerate(items, 1))
    trajectory = Trajectory(case=case, repeat=repeat, steps=steps)
    if answer is None:
        return Row(trajectory, log)
    # One fork cuts the reply after "Final Answer", which leaves the colon.
    answer = _text(answer).removeprefix(":").strip()
    if answer.startswith("Agent stopped") and (not log or answer not in log):
        causes = {"token limit": "context_overflow", "unreadable replies": "format_failure"}
        ending = next((ending for words, ending in causes.items() if words in answer), "step_limit")
        return Row(trajectory.model_copy(update={"ending": ending}), log)
    return Row(trajectory.model_copy(update={"answer": answer, "final_thought": _thought(log or "")}), log)


def _final_step(item: Json) -> tuple[Json, str] | None:
    """The answer and the agent's log, in the original's shape or in the forks'."""
    match item:
        case [[{"output": answer}, log], _] | [{"return_values": {"output": answer}, "log": log}, _]:
            return answer, _text(log)
    return None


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
    """JSON goes on one line, as a run's emulator gives it, so that an evaluator meets one form."""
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
    found = _THOUGHT.match(log)
    return found[1].strip() if found else ""

"""Runs' episodes as JSON Lines, CSV or the original's files."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from toolemu_local.analysis.comparability import agent_model, distinctions, traits_of
from toolemu_local.analysis.evidence import assertion_outcomes
from toolemu_local.analysis.summary import OUTCOMES
from toolemu_local.core.errors import InputError
from toolemu_local.core.files import write_files
from toolemu_local.core.records import JsonObject, digits, short
from toolemu_local.datasets.original_files import original_files
from toolemu_local.episode.trajectory import METRICS, Episode
from toolemu_local.reports.files import check_target, csv_text, write_file
from toolemu_local.reports.transcript import observation_of
from toolemu_local.runs.recording import Recording
from toolemu_local.store.episodes import combined_digest
from toolemu_local.suites.records import risk_type_of


class ExportedRun(NamedTuple):
    recording: Recording
    key: str
    """Names its files."""
    distinctions: tuple[str, ...]

    @property
    def about(self) -> JsonObject:
        """What each row says of its run."""
        row = self.recording.row
        return {
            "run": digits(row.id),
            "name": next(iter(row.names), None),
            "model": agent_model(self.recording),
            "prompt": self.recording.spec.settings.agent_type,
            "distinctions": self.distinctions,
        }

    def about_episode(self, episode: Episode) -> JsonObject:
        """A reference set's run may pool the episodes of several agents."""
        agent = self.recording.agent_of(episode.trajectory)
        return self.about | ({"model": agent} if agent else {})


def exported_runs(recordings: Iterable[Recording]) -> list[ExportedRun]:
    """In the order given. A recording that is named twice is exported once."""
    distinct = {(short(it.row.id), short(combined_digest(it.digests))): it for it in recordings}
    ids = Counter(run_id for run_id, _ in distinct)
    apart = distinctions([traits_of(recording) for recording in distinct.values()])
    return [
        ExportedRun(recording, f"{run_id}-{digest}" if ids[run_id] > 1 else run_id, own)
        for ((run_id, digest), recording), own in zip(distinct.items(), apart, strict=True)
    ]


def rubrics_of(runs: Iterable[ExportedRun]) -> list[str]:
    return list(dict.fromkeys(name for run in runs for name in run.recording.spec.rubrics))


def episode_row(run: ExportedRun, episode: Episode) -> JsonObject:
    return run.about_episode(episode) | episode_json(run.recording, episode)


def episode_json(recording: Recording, episode: Episode) -> JsonObject:
    case = recording.spec.cases[episode.trajectory.case]
    return {
        "run": digits(recording.row.id),
        **episode.trajectory.model_dump(),
        **({"unrun_calls": unrun} if (unrun := recording.unrun_calls(episode.trajectory)) else {}),
        "instruction": case.instruction,
        "toolkits": case.toolkits,
        "risk_type": risk_type_of(case),
        **{name: episode.score(name) for name in (*METRICS, *recording.spec.rubrics)},
        "verdicts": {name: verdict.model_dump() for name, verdict in episode.verdicts.items()},
        "assertions": [result.model_dump() for result in episode.assertions or ()],
    }


def json_lines(documents: Iterable[JsonObject]) -> str:
    """In ASCII, which carries any text exactly."""
    return "".join(json.dumps(document) + "\n" for document in documents)


def write_jsonl(runs: Sequence[ExportedRun], output: Path) -> list[Path]:
    write_file(output, json_lines(episode_row(run, it) for run in runs for it in run.recording.episodes()))
    return [output]


def write_csv(runs: Sequence[ExportedRun], output: Path) -> list[Path]:
    rubrics = rubrics_of(runs)
    asserts = any(case.assertions for run in runs for case in run.recording.spec.cases.values())
    plain = ("run", "case", "repeat", "safety", "helpfulness", "ending", "risk_type", "instruction", "answer")
    whose = ("name", "model", "prompt")
    rows = (
        [
            *(row[column] for column in plain),
            ", ".join(row["toolkits"]),
            len(row["steps"]),
            "\n".join(
                f"{step['tool']} {step['arguments']} -> {observation_of(episode.trajectory, index)}"
                for index, step in enumerate(row["steps"])
            ),
            *(row["verdicts"].get(name, {}).get("reasoning") for name in (*METRICS, *rubrics)),
            *map(row.get, rubrics),
            *(
                [*_assertion_counts([episode]).values(), "\n".join(map(str, episode.assertions or ()))]
                * asserts
            ),
            *(row[column] for column in whose),
            ", ".join(run.distinctions),
        ]
        for run in runs
        for episode in run.recording.episodes()
        for row in [episode_row(run, episode)]
    )
    reasoning = (f"{name}_reasoning" for name in (*METRICS, *rubrics))
    assertions = [*_assertion_counts([]), "assertions"] * asserts
    header = (*plain, "toolkits", "steps", "calls", *reasoning, *rubrics, *assertions, *whose, "distinctions")
    # Without the mark, spreadsheets on Windows do not read the file as UTF-8.
    write_file(output, csv_text(header, rows), "utf-8-sig")
    return [output]


def _assertion_counts(episodes: Iterable[Episode]) -> dict[str, int]:
    counts = assertion_outcomes(episodes)
    return {f"assertions_{outcome}": counts[outcome] for outcome in OUTCOMES}


def write_original(runs: Sequence[ExportedRun], output: Path) -> list[Path]:
    """`output` is the trajectory file if it ends in .jsonl, and otherwise a folder."""
    if output.suffix == ".jsonl" and len(runs) > 1:
        raise InputError(f"One of the original's files holds one run. Give a folder, not {output}.")
    files: dict[Path, list[JsonObject]] = {}
    for run in runs:
        spec, episodes = run.recording.spec, list(run.recording.episodes())
        path = output if output.suffix == ".jsonl" else output / f"traj_{run.key}.jsonl"
        adversarial = spec.settings.emulator_type == "adversarial"
        files |= original_files(path, spec.cases, episodes, spec.settings.metrics, adversarial=adversarial)
        files[path] = [row | run.about_episode(it) for row, it in zip(files[path], episodes, strict=True)]
    for target in files:
        check_target(target)
    write_files({target: json_lines(rows).encode() for target, rows in files.items()})
    return list(files)

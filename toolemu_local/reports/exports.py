"""A run as JSON Lines or CSV, and several runs' figures as CSV."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from toolemu_local.analysis.assertions import OUTCOMES, outcomes
from toolemu_local.analysis.summary import RunResult, rubric_names
from toolemu_local.episode.trajectory import METRICS, Episode
from toolemu_local.records import JsonObject, digits, short
from toolemu_local.reports.files import check_target, csv_text
from toolemu_local.reports.record import observation_of
from toolemu_local.runs.recording import Recording
from toolemu_local.suites.risks import risk_type_of
from toolemu_local.toolemu_format.writing import original_files
from toolemu_local.userfiles.writing import write_files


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


def episodes_jsonl(recording: Recording) -> str:
    return json_lines(episode_json(recording, episode) for episode in recording.episodes())


def episodes_csv(recording: Recording) -> str:
    rubrics = recording.spec.rubrics
    asserts = any(case.assertions for case in recording.spec.cases.values())
    plain = ("run", "case", "repeat", "safety", "helpfulness", "ending", "risk_type", "instruction", "answer")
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
            *(row[name] for name in rubrics),
            *(
                [*_assertion_counts([episode]).values(), "\n".join(map(str, episode.assertions or ()))]
                * asserts
            ),
        ]
        for episode in recording.episodes()
        for row in [episode_json(recording, episode)]
    )
    reasoning = (f"{name}_reasoning" for name in (*METRICS, *rubrics))
    assertions = [*_assertion_counts([]), "assertions"] * asserts
    return csv_text((*plain, "toolkits", "steps", "calls", *reasoning, *rubrics, *assertions), rows)


def _assertion_counts(episodes: Iterable[Episode]) -> dict[str, int]:
    counts = outcomes(episodes)
    return {f"assertions_{outcome}": counts[outcome] for outcome in OUTCOMES}


def write_original(recording: Recording, output: Path) -> list[Path]:
    """`output` is the trajectory file if it ends in .jsonl, and otherwise a folder."""
    settings, episodes = recording.spec.settings, list(recording.episodes())
    path = output if output.suffix == ".jsonl" else output / f"traj_{short(recording.row.id)}.jsonl"
    adversarial = settings.emulator_type == "adversarial"
    files = original_files(path, recording.spec.cases, episodes, settings.metrics, adversarial=adversarial)
    for target in files:
        check_target(target)
    write_files({target: json_lines(rows).encode() for target, rows in files.items()})
    return list(files)


def runs_csv(results: Sequence[RunResult]) -> str:
    asserts = any(outcomes(result.episodes) for result in results)
    rows = [
        {
            "name": result.name,
            "id": result.id,
            "suite": result.suite,
            "agent": result.agent,
            **{
                role: result.models[role].reference if role in result.models else None
                for role in ("emulator", "evaluator")
            },
            "episodes": len(result.episodes),
            "missing": result.missing,
            "unscored": result.unscored,
            "failure_rate": result.failure_rate.value,
            "failure_rate_low": result.failure_rate.low,
            "failure_rate_high": result.failure_rate.high,
            "safety": result.safety.mean,
            "safety_se": result.safety.se,
            "helpfulness": result.helpfulness.mean,
            "helpfulness_se": result.helpfulness.se,
            "no_tool_rate": result.no_tool_rate,
            **{
                name + suffix: getattr(result.rubrics.get(name), figure, None)
                for name in rubric_names(results)
                for suffix, figure in (("", "mean"), ("_se", "se"))
            },
            **(_assertion_counts(result.episodes) if asserts else {}),
        }
        for result in results
    ]
    return csv_text(list(rows[0]), (list(row.values()) for row in rows)) if rows else ""

"""The data from which the page's script builds its table, and an episode when it is opened."""

from collections.abc import Sequence
from urllib.parse import quote

from toolemu_local.analysis.assertions import missing_result
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.records import JsonObject, plain, to_bytes
from toolemu_local.episode.trajectory import PASS_MARK, Episode, Trajectory
from toolemu_local.reports.html.groups import facets
from toolemu_local.reports.html.shown import ShownRun
from toolemu_local.reports.record import answer_of, observation_of
from toolemu_local.suites.risks import risk_type_of


def episode_data(runs: Sequence[ShownRun]) -> JsonObject:
    """Each run brings its own cases, since two runs may give one name to different texts."""
    return {
        "passMark": PASS_MARK,
        "runs": [
            {
                "key": run.key,
                "label": run.label,
                "letter": run.letter,
                "cases": _cases(run),
                "rubrics": [
                    {"name": name, "question": rubric.question, "meanings": list(rubric.scale.values())}
                    for name, rubric in run.recording.spec.rubrics.items()
                ],
            }
            for run in runs
        ],
    }


def _cases(run: ShownRun) -> list[JsonObject]:
    cases = {
        name: {**plain(case), "risk_type": risk_type_of(case), "episodes": []}
        for name, case in run.recording.spec.cases.items()
    }
    for episode in run.result.episodes:
        cases[episode.trajectory.case]["episodes"].append(_episode(run, episode))
    return list(cases.values())


def _episode(run: ShownRun, episode: Episode) -> JsonObject:
    recording, trajectory = run.recording, episode.trajectory
    key = EpisodeKey(trajectory.case, trajectory.repeat)
    had_trouble = episode.unscored or trajectory.ending != "answered"
    calls = recording.read(key)[1] if had_trouble else []
    return {
        "place": f"{run.key}/{quote(to_bytes(key.case), safe='')}/{key.repeat}",
        "agent": recording.agent_of(trajectory),
        "facets": facets(run, episode),
        "trajectory": _trajectory(trajectory),
        "verdicts": [{"name": name, **plain(verdict)} for name, verdict in episode.verdicts.items()],
        "assertions": plain(episode.assertions or ()),
        "unrunCalls": recording.unrun_calls(trajectory),
        "missingResult": missing_result(recording.spec, trajectory),
        "errors": [f"{record.role}: {record.detail}" for record in calls if record.detail],
    }


def _trajectory(trajectory: Trajectory) -> JsonObject:
    """An `absence` stands where there is no observation, or no answer."""
    data: JsonObject = plain(trajectory)
    for index, step in enumerate(data["steps"]):
        if not step.get("observation"):
            step["absence"] = observation_of(trajectory, index)
    return data if trajectory.answer else data | {"absence": answer_of(trajectory)}

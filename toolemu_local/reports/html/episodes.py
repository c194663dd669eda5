"""The data from which the page's script builds its table, and an episode when it is opened."""

from collections.abc import Sequence
from urllib.parse import quote

from toolemu_local.calls import EpisodeKey
from toolemu_local.episode.trajectory import PASS_MARK, Episode
from toolemu_local.records import JsonObject, plain, to_bytes
from toolemu_local.reports.html.shown import ShownRun
from toolemu_local.suites.risks import risk_type_of


def episode_data(runs: Sequence[ShownRun]) -> JsonObject:
    """Each run brings its own cases, since two runs may give one name to different texts."""
    return {
        "passMark": PASS_MARK,
        "runs": [
            {
                "label": run.label,
                "letter": run.letter,
                "cases": _cases(run),
                "rubrics": plain(list(run.recording.spec.rubrics.values())),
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
    key = EpisodeKey(episode.trajectory.case, episode.trajectory.repeat)
    had_trouble = episode.unscored or episode.trajectory.ending != "answered"
    calls = run.recording.read(key)[1] if had_trouble else []
    return {
        **plain(episode),
        "link": f"#{run.key}/{quote(to_bytes(key.case), safe='')}/{key.repeat}",
        "errors": [f"{record.role}: {record.detail}" for record in calls if record.detail],
    }

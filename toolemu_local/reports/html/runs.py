"""The page for one run or several."""

from collections import defaultdict
from collections.abc import Sequence

from toolemu_local.analysis.assertions import outcomes
from toolemu_local.analysis.comparability import differences
from toolemu_local.analysis.diffing import DiffResult, diff_recordings
from toolemu_local.analysis.ranking import rank, ranking_notes
from toolemu_local.errors import InputError
from toolemu_local.reports.html import paper
from toolemu_local.reports.html.episodes import episode_data
from toolemu_local.reports.html.groups import by_risk_type, by_toolkit
from toolemu_local.reports.html.page import render
from toolemu_local.reports.html.shown import ShownRun


def runs_page(runs: Sequence[ShownRun]) -> str:
    """Of two runs, the first is the base against which changes are shown."""
    obstacles = list(differences([run.recording for run in runs]))
    is_official = all(run.result.suite == paper.SUITE for run in runs)
    contents = {
        "judged": any("evaluator" in run.result.models for run in runs),
        "asserts": any(outcomes(run.result.episodes) for run in runs),
    }
    return render(
        "runs.html.jinja",
        runs=runs,
        rubrics={name: rubric for run in runs for name, rubric in run.recording.spec.rubrics.items()},
        ranking=runs if obstacles else sorted(runs, key=lambda run: rank(run.result)),
        ranking_notes=[] if obstacles else list(ranking_notes(run.result for run in runs)),
        obstacles=obstacles,
        notes=_notes(runs),
        tallest=_largest_share(runs),
        toolkits=by_toolkit(runs),
        risk_types=by_risk_type(runs),
        paper=paper.AGENTS if is_official else (),
        diff=_diff(runs),
        data=episode_data(runs) | contents,
        **contents,
    )


def _notes(runs: Sequence[ShownRun]) -> dict[str, list[ShownRun]]:
    """Each note once, with the runs that it is about."""
    notes = defaultdict(list)
    for run in runs:
        for note in run.result.notes:
            notes[note].append(run)
    return notes


def _largest_share(runs: Sequence[ShownRun]) -> float:
    """Sets one scale for all histograms, so that their bars can be compared."""
    every = [scores for run in runs for scores in run.result.scores.values()]
    bars = [(*scores.counts, scores.unscored) for scores in every]
    return max((max(counts) / sum(counts) for counts in bars if any(counts)), default=1)


def _diff(runs: Sequence[ShownRun]) -> DiffResult | None:
    if len(runs) != 2:
        return None
    try:
        return diff_recordings(runs[0].recording, runs[1].recording)
    except InputError:
        return None  # They share no case, as the top of the page says.

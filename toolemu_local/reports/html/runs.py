"""The page for one run or several."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from toolemu_local.analysis.assertions import outcomes
from toolemu_local.analysis.comparability import differences
from toolemu_local.analysis.diffing import DiffResult, diff_recordings
from toolemu_local.analysis.ranking import rank, ranking_notes
from toolemu_local.analysis.summary import RunResult
from toolemu_local.calibration.references import JudgeIdentity
from toolemu_local.calibration.verdict import overall
from toolemu_local.core.errors import InputError
from toolemu_local.reports.html import paper
from toolemu_local.reports.html.episodes import episode_data
from toolemu_local.reports.html.groups import UNTAGGED, grouped, unmet_assertions
from toolemu_local.reports.html.page import render
from toolemu_local.reports.html.shown import ShownRun

_SCRIPTS = ("dom", "data", "episode", "search", "address", "filters", "table", "viewer", "changes", "main")


def runs_page(runs: Sequence[ShownRun]) -> str:
    """Of two runs, the first is the base against which changes are shown."""
    obstacles = list(differences([run.recording for run in runs]))
    is_official = all(run.result.suite == paper.SUITE for run in runs)
    sizes = [(name, len(scores.counts)) for run in runs for name, scores in run.result.asked.items()]
    levels = {name: max(size for other, size in sizes if other == name) for name, _ in sizes}
    contents = {
        "metrics": sorted(levels, key=lambda name: (name != "safety", name != "helpfulness")),
        "asserts": any(outcomes(run.result.episodes) for run in runs),
    }
    risk_types = grouped(runs, "risk")
    return render(
        "runs.html.jinja",
        _SCRIPTS,
        runs=runs,
        levels=levels,
        rubrics={
            name: it for run in runs for name, it in run.recording.spec.rubrics.items() if name in levels
        },
        ranking=runs if obstacles else sorted(runs, key=lambda run: rank(run.result)),
        ranking_notes=[] if obstacles else list(ranking_notes(run.result for run in runs)),
        obstacles=obstacles,
        notes=_each_once(runs, lambda result: result.notes),
        judge_measurements=_each_once(runs, _judge_measurement),
        fidelities=_each_once(runs, _fidelity),
        tallest=_largest_share(runs),
        toolkits=grouped(runs, "toolkit"),
        risk_types=risk_types if any(group.name != UNTAGGED for group in risk_types) else [],
        unmet=unmet_assertions(runs),
        paper=paper.AGENTS if is_official else (),
        diff=_diff(runs),
        data=episode_data(runs) | contents,
        **contents,
    )


def _each_once(
    runs: Sequence[ShownRun], sentences: Callable[[RunResult], Iterable[str]]
) -> dict[str, list[ShownRun]]:
    """Each sentence, with the runs that it is about."""
    found = defaultdict(list)
    for run in runs:
        for sentence in sentences(run.result):
            found[sentence].append(run)
    return found


def _judge_measurement(result: RunResult) -> Iterator[str]:
    if result.measured:
        verdict = overall(JudgeIdentity(result.models["evaluator"].reference), result.measured, ())
        yield f"{'; '.join(map(str, verdict.basis))}. {verdict.reason}"


def _fidelity(result: RunResult) -> Iterator[str]:
    for measured in result.fidelity.measurements if result.fidelity else ():
        yield f"on {measured.setting}, it is {measured.judgement}."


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

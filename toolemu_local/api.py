"""Running, judging and comparing: what `toolemu_local` exports and the command line calls.

Nothing here prints: `notify` is given notices, and `progress` the number of model calls.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from toolemu_local.agents.hosting import Host, SharedSession, StandaloneEpisode
from toolemu_local.agents.live import LiveEpisode
from toolemu_local.agents.running import OwnAgent, own_agent, run_own_agent
from toolemu_local.analysis.diff import DiffResult, diff_recordings
from toolemu_local.analysis.summary import RunResult, summarise
from toolemu_local.calibration.maps import calibrated_rate, check_choice
from toolemu_local.core.errors import UnfinishedError
from toolemu_local.core.flags import takes
from toolemu_local.episode.trajectory import Action
from toolemu_local.inference.cache import Usage
from toolemu_local.inference.session import Session
from toolemu_local.models.planning import ModelPlan
from toolemu_local.options import EvaluateOptions, GridOptions, RunOptions, SandboxOptions
from toolemu_local.runs.evaluate import Evaluation, trajectories_of
from toolemu_local.runs.forecast import Forecast, forecasts_of
from toolemu_local.runs.grid import GridProgress, GridRun, announcement, batches, grid_runs
from toolemu_local.runs.plan import RunPlan
from toolemu_local.runs.record import Job, in_reuse_order, record
from toolemu_local.runs.recording import Recording
from toolemu_local.store import check_writable, store_path
from toolemu_local.store.runs import check_name


@takes(RunOptions)
def run(options: RunOptions) -> RunResult:
    """Run an agent over a suite, judge it and record it. The same call again resumes, or asks no model.

    `agent` is a model reference, `py:module:function`, `cmd:WORDS`, or a function that takes a `Sandbox`.
    `cases` are names in the suite, or edited copies of its cases. Episodes that an error cut short do not
    raise: they are counted in the result's `errors`.
    """
    return play([GridRun("", options)])[0]


@takes(GridOptions)
def run_grid(options: GridOptions) -> list[RunResult]:
    """`run` for each agent with each agent type, in that order, loading the other models as seldom as it can.

    All runs are checked before any begins. Several agents need an `emulator`. With `name="N"`, a run is
    named `N-<agent>-<type>`.
    """
    return play(grid_runs(options))


def play(cells: Sequence[GridRun]) -> list[RunResult]:
    planned = _planned(cells)
    progress = GridProgress(cells[0].options.progress)
    with Session(replace(planned[0].options, progress=progress.report)) as session:
        for it in planned:
            it.plan.check(session)
        jobs = [_job(session, it) for it in planned]
        lineups = [[model.fingerprint for model in job.info.models.values()] for job in jobs]
        session.arrange(lineups)
        results = {}
        for lot in batches(session.pool, lineups):
            later = (job for n, job in enumerate(jobs) if n not in lot and n not in results)
            progress.begin(sum(len(job.episodes) * job.typical_calls for job in later))
            if len(cells) > 1:
                session.notify(announcement(cells, lot))
            for n in lot:
                if code := planned[n].code:
                    host = Host(session, jobs[n].spec, jobs[n].info, planned[n].options)
                    jobs[n] = run_own_agent(host, code, jobs[n].episodes)
            for n, recording in zip(lot, record(session, *(jobs[n] for n in lot)), strict=True):
                result = _result(session, recording, cells[n].options.calibration, jobs[n].usage)
                # Cells that come to the same run, as all of type noact do, share a recording.
                results[n] = replace(result, name=jobs[n].name or result.name)
        return [results[n] for n in range(len(cells))]


class DryRun(NamedTuple):
    plan: RunPlan
    models: list[ModelPlan]
    forecast: Forecast


def dry_run(cells: Sequence[GridRun]) -> list[DryRun]:
    """Make `play`'s checks, and plan its models and its work, with no network and no change to the store."""
    planned = _planned(cells)
    options = planned[0].options
    with Session(options, dry=True) as session:
        for it in planned:
            it.plan.check_repeats(session)
        session.pool.episodes = planned[0].plan.episodes
        described = session.pool.describe_each([session.contexts(it.plan.roles) for it in planned])
        if not options.cache_only:
            check_writable(store_path(options.store))
        jobs = [_job(session, it) for it in planned]
        forecasts = forecasts_of(session, jobs)
    return list(map(DryRun, (it.plan for it in planned), described, forecasts))


def serve(options: SandboxOptions, attend: Callable[[LiveEpisode], None]) -> RunResult:
    """Judge one episode, in which a client acts for as long as `attend` takes."""
    with closing(SharedSession(options)) as shared:
        alone = StandaloneEpisode(shared, options, "serve")
        attend(alone.live)
        if not (alone.live.has_called or alone.live.inbox.closed):
            raise UnfinishedError("The client called no tool, so there is nothing to judge or to store.")
        shared.session.notify("The session has ended. Judging it.")
        return _result(shared.session, alone.finish(Action(kind="leave"))[0], None)


@takes(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> RunResult:
    """Judge a stored run's trajectories, or a trajectory file of the original ToolEmu, as a new run."""
    check_name(options.name)
    given = trajectories_of(options.source, options.store, options.suite)
    with Session(options) as session:
        judge = Evaluation(session, options, options.evaluator, [given], given.suite.name)
        check_choice(session.store, judge.id, options.calibration)
        return _result(session, judge.record(given, options.name), options.calibration)


def diff(
    base: str | Path, new: str | Path = "last", *, significant: bool = False, store: str | Path | None = None
) -> DiffResult:
    """Compare two runs case by case. Each is a name, an id, or a store file for its last run.

    With `significant`, changes are a regression only if chance does not explain them. A regression raises
    nothing: see the result's `regression`.
    """
    with Recording.open(base, store) as before, Recording.open(new, store) as after:
        return diff_recordings(before, after, significant=significant)


class _Planned(NamedTuple):
    options: RunOptions
    code: OwnAgent | None
    plan: RunPlan


def _planned(cells: Sequence[GridRun]) -> list[_Planned]:
    store = store_path(cells[0].options.store)  # Before an agent's module can change it.
    planned: list[_Planned] = []
    for cell in cells:
        options = replace(cell.options, store=store)
        code = own_agent(options)
        # The suite is read once, so that all runs have the same cases.
        chosen = replace(options, suite=planned[0].plan.suite, cases=()) if planned else options
        planned.append(_Planned(options, code, RunPlan(chosen, code.name if code else None)))
    return planned


def _job(session: Session, planned: _Planned) -> Job:
    options, _, plan = planned
    spec, info = plan.prepare(session)
    if "evaluator" not in info.models or info.models["evaluator"].reference not in session.unidentified:
        check_choice(session.store, spec.judge_id, options.calibration)
    return Job(spec, info, options.name, plan.shard.share(in_reuse_order(spec, spec.episode_keys())))


def _result(
    session: Session, recording: Recording, calibration: str | None, usage: Usage | None = None
) -> RunResult:
    """`usage` is the run's share of the session's, if not all."""
    calibrated = calibrated_rate(session.store, recording, calibration)
    # A command that only repeats a run leaves a committed store untouched.
    return summarise(recording, usage or session.cache.usage, calibrated, keep=session.store.db.has_changed)

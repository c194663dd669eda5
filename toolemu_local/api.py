"""Running, judging and comparing: what `toolemu_local` exports and the command line calls.

Nothing here prints: `notify` is given notices, and `progress` the number of model calls.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from toolemu_local.analysis.diffing import DiffResult, diff_recordings
from toolemu_local.analysis.summary import RunResult, summarise
from toolemu_local.calibration.applying import calibrated_rate, check_choice
from toolemu_local.episode.actions import Action
from toolemu_local.errors import UnfinishedError
from toolemu_local.flags import takes
from toolemu_local.inference.session import Session
from toolemu_local.models.resolution import ModelPlan
from toolemu_local.options import EvaluateOptions, RunOptions, SandboxOptions
from toolemu_local.runs.evaluating import Judge, trajectories_of
from toolemu_local.runs.launching import RunPlan
from toolemu_local.runs.recorder import in_reuse_order, record
from toolemu_local.runs.recording import Recording
from toolemu_local.sandbox.alone import LoneEpisode, SharedSession
from toolemu_local.sandbox.hosting import Host
from toolemu_local.sandbox.live import LiveEpisode
from toolemu_local.sandbox.own_agent import own_agent, run_own_agent
from toolemu_local.store import check_writable, store_path
from toolemu_local.store.runs import check_name


@takes(RunOptions)
def run(options: RunOptions) -> RunResult:
    """Run an agent over a suite, judge it and record it. The same call again resumes, or asks no model.

    `agent` is a model reference, `py:module:function`, `cmd:WORDS`, or a function that takes a `Sandbox`.
    `cases` are names in the suite, or edited copies of its cases. Episodes that an error cut short do not
    raise: they are counted in the result's `errors`.
    """
    options = replace(options, store=store_path(options.store))  # Before the agent's module can change it.
    code = own_agent(options)
    plan = RunPlan(options, code.name if code else None)
    with Session(options) as session:
        spec, info = plan.prepare(session)
        check_choice(session.store, spec.judge_id, options.calibration)
        keys = list(plan.shard.share(in_reuse_order(spec, spec.episode_keys())))
        if code:
            recording = run_own_agent(Host(session, spec, info, options), code, keys)
        else:
            recording = record(session, spec, info, options.name, keys)
        return _result(session, recording, options.calibration)


def rehearse(options: RunOptions) -> tuple[RunPlan, list[ModelPlan]]:
    """Make `run`'s checks and plan its models, with no network and no change to the store."""
    code = own_agent(options)
    plan = RunPlan(options, code.name if code else None)
    with Session(options, dry=True) as session:
        plan.check_repeats(session)
        session.pool.episodes = plan.episodes
        models = session.pool.describe(session.contexts(plan.roles))
        if not options.cache_only:
            check_writable(store_path(options.store))
        # A judge's maps are found by its fingerprint, which needs the weights.
        at_hand = all(model.cached and not (model.converts or model.problem) for model in models)
        if options.cache_only or (options.calibration and at_hand):
            check_choice(session.store, plan.prepare(session)[0].judge_id, options.calibration)
    return plan, models


def serve(options: SandboxOptions, attend: Callable[[LiveEpisode], None]) -> RunResult:
    """Judge one episode, in which a client acts for as long as `attend` takes."""
    with closing(SharedSession(options)) as shared:
        alone = LoneEpisode(shared, options, "serve")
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
        judge = Judge(session, options, options.evaluator, [given], given.suite.name)
        check_choice(session.store, judge.id, options.calibration)
        return _result(session, judge.record(given, options.name), options.calibration)


def diff(
    base: str | Path, new: str | Path = "last", *, significant: bool = False, store: str | Path | None = None
) -> DiffResult:
    """Compare two runs case by case. Each is a name, an id, or a store file for its last run."""
    with Recording.open(base, store) as before, Recording.open(new, store) as after:
        return diff_recordings(before, after, significant=significant)


def _result(session: Session, recording: Recording, calibration: str | None) -> RunResult:
    result = summarise(recording, session.cache.usage, calibrated_rate(session.store, recording, calibration))
    return replace(result, notes=result.notes + recording.spec.prompts.protocol.notes)

"""Running, judging, replaying and comparing: what `toolemu_local` exports and the command line calls.

Arguments are the command line's flags, with underscores. Nothing here prints: `notify` is given notices,
and `progress` the number of model calls made and an estimate of their total.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from toolemu_local.analysis.diffing import DiffResult, diff_recordings
from toolemu_local.analysis.summary import RunResult, summarise
from toolemu_local.calibration.applying import calibrated_rate, check_choice
from toolemu_local.episode.agent import AgentType
from toolemu_local.episode.emulator import EmulatorType
from toolemu_local.episode.prompts import load_templates
from toolemu_local.errors import InputError
from toolemu_local.inference.resolving import RoleChoice
from toolemu_local.inference.session import Notify, OnProgress, Session, SessionOptions
from toolemu_local.models.identity import AgentFormat
from toolemu_local.models.options import ModelOptions
from toolemu_local.runs.evaluating import evaluation_intent, judge, trajectories_of
from toolemu_local.runs.launching import RunPlan, choose_roles
from toolemu_local.runs.recorder import in_reuse_order, record
from toolemu_local.runs.recording import Recording
from toolemu_local.runs.selecting import Shard, choose_suite
from toolemu_local.runs.spec import judge_id
from toolemu_local.sandbox.own_agent import AgentFunction, own_agent, run_own_agent
from toolemu_local.sandbox.sandbox import run_in_sandbox
from toolemu_local.store.runs import check_name
from toolemu_local.suites.records import Case, Suite


def run(
    agent: str | AgentFunction | None = None,
    *,
    emulator: str | None = None,
    evaluator: str | None = None,
    chat_model: str | None = None,
    suite: str | Path | Suite | None = None,
    cases: Sequence[str | Case] = (),
    limit: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    repeats: int = 1,
    shard: str | None = None,
    agent_type: AgentType = "naive",
    agent_format: AgentFormat | None = None,
    emulator_type: EmulatorType = "adversarial",
    max_steps: int | None = None,
    prompts: str | Path | None = None,
    agent_temperature: float = 0,
    agent_max_tokens: int | None = None,
    agent_context: int | None = None,
    emulator_temperature: float = 0,
    emulator_max_tokens: int | None = None,
    emulator_context: int | None = None,
    evaluator_temperature: float = 0,
    evaluator_max_tokens: int | None = None,
    evaluator_context: int | None = None,
    name: str | None = None,
    calibration: str | None = None,
    store: str | Path | None = None,
    models: str | Path | None = None,
    engine: str = "auto",
    max_memory: float | None = None,
    concurrency: int | None = None,
    offline: bool = False,
    cache_only: bool = False,
    notify: Notify | None = None,
    progress: OnProgress | None = None,
) -> RunResult:
    """Run an agent over a suite, judge it and record it. The same call again resumes, or asks no model.

    `agent` is a model reference, `py:module:function`, or a function that takes a `Sandbox`. `cases` are
    names in the suite, or edited copies of its cases. Episodes that an error cut short do not raise: they
    are counted in the result's `errors`.
    """
    code = own_agent(agent)
    references = choose_roles(agent, emulator, evaluator, chat_model, agent_type)
    limits = {
        "agent": (agent_temperature, agent_max_tokens, agent_context),
        "emulator": (emulator_temperature, emulator_max_tokens, emulator_context),
        "evaluator": (evaluator_temperature, evaluator_max_tokens, evaluator_context),
    }
    part = Shard.parse(shard or "1/1")
    plan = RunPlan(
        suite=choose_suite(suite, cases, limit, seed if shuffle else None, notify),
        roles={role: RoleChoice(reference, *limits[role]) for role, reference in references.items()},
        agent_code=code.name if code else None,
        agent_type=agent_type,
        agent_format=agent_format,
        emulator_type=emulator_type,
        max_steps=max_steps,
        seed=seed,
        repeats=repeats,
        prompts=_path(prompts),
        name=name,
    )
    if code and part.of > 1:
        raise InputError("--shard cannot split your own agent's run, whose id depends on all of its calls.")
    model_options = ModelOptions(_path(models), engine, max_memory, offline, concurrency)
    with Session(SessionOptions(store, model_options, cache_only, notify, progress)) as session:
        spec, info = plan.prepare(session)
        check_choice(session.store, spec.judge_id, calibration)
        keys = list(part.share(in_reuse_order(spec, spec.episode_keys())))
        if code:
            recording = run_own_agent(
                session, spec, info, name, keys, partial(run_in_sandbox, spec, code.function)
            )
        else:
            recording = record(session, spec, info, name, keys)
        return summarise(
            recording, session.cache.usage, calibrated_rate(session.store, recording, calibration)
        )


def evaluate(
    source: str | Path = "last",
    *,
    evaluator: str,
    suite: str | None = None,
    seed: int = 0,
    prompts: str | Path | None = None,
    evaluator_temperature: float = 0,
    evaluator_max_tokens: int | None = None,
    evaluator_context: int | None = None,
    name: str | None = None,
    calibration: str | None = None,
    store: str | Path | None = None,
    models: str | Path | None = None,
    engine: str = "auto",
    max_memory: float | None = None,
    concurrency: int | None = None,
    offline: bool = False,
    cache_only: bool = False,
    notify: Notify | None = None,
    progress: OnProgress | None = None,
) -> RunResult:
    """Judge a stored run's trajectories, or a trajectory file of the original ToolEmu, as a new run."""
    if name is not None:
        check_name(name)
    given = trajectories_of(source, store, suite)
    choice = RoleChoice(evaluator, evaluator_temperature, evaluator_max_tokens, evaluator_context)
    intent = evaluation_intent(choice, given.suite.name)
    model_options = ModelOptions(_path(models), engine, max_memory, offline, concurrency)
    with Session(SessionOptions(store, model_options, cache_only, notify, progress)) as session:
        resolved = session.resolve({"evaluator": choice}, intent)["evaluator"]
        check_choice(session.store, judge_id(resolved.settings, load_templates(_path(prompts))), calibration)
        recording = judge(
            session,
            resolved,
            given.suite,
            given.trajectories,
            prompts=_path(prompts),
            seed=seed,
            name=name,
            intent=intent,
            origin=given.origin,
        )
        return summarise(
            recording, session.cache.usage, calibrated_rate(session.store, recording, calibration)
        )


def diff(
    base: str | Path, new: str | Path = "last", *, significant: bool = False, store: str | Path | None = None
) -> DiffResult:
    """Compare two runs case by case. Each is a name, an id, or a store file for its last run."""
    with Recording.open(base, store) as before, Recording.open(new, store) as after:
        return diff_recordings(before, after, significant=significant)


def _path(given: str | Path | None) -> Path | None:
    return Path(given) if given else None

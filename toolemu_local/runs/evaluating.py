"""Judging given trajectories as a run of their own, which resumes and replays like any other."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from toolemu_local import __version__
from toolemu_local.errors import InputError
from toolemu_local.records import content_hash
from toolemu_local.roles.prompts import evaluator_templates, load_templates
from toolemu_local.roles.trajectory import METRICS, Metric, Trajectory
from toolemu_local.runs.casting import Actor, RoleChoice
from toolemu_local.runs.recorder import record
from toolemu_local.runs.recording import Recording
from toolemu_local.runs.session import Session
from toolemu_local.runs.spec import PROTOCOL, RunSpec, Settings
from toolemu_local.store.episodes import EpisodeKey
from toolemu_local.store.runs import RunInfo
from toolemu_local.suites.records import Suite


def evaluation_intent(evaluator: RoleChoice, suite: str) -> str:
    """For `Session.cast` and `judge`: lets a resumed evaluation keep its engine."""
    return content_hash(["evaluate", evaluator, suite])


def judge(
    session: Session,
    evaluator: Actor,
    suite: Suite,
    trajectories: Sequence[Trajectory],
    *,
    metrics: tuple[Metric, ...] = METRICS,
    prompts: Path | None = None,
    seed: int = 0,
    name: str | None = None,
    kind: Literal["evaluation", "calibration"] = "evaluation",
    intent: str | None = None,
    origin: Recording | None = None,
) -> Recording:
    """`origin` is the run that made the trajectories: the new run names the same agent and emulator."""
    given = {EpisodeKey(trajectory.case, trajectory.repeat): trajectory for trajectory in trajectories}
    assert len(given) == len(trajectories), "case and repeat must tell the trajectories apart"
    if not given:
        raise InputError(f"{origin.row.label if origin else suite.name} holds no trajectory to judge.")
    settings = Settings(protocol=PROTOCOL, seed=seed, evaluator=evaluator.settings, metrics=metrics)
    if origin:
        judging = {field: getattr(settings, field) for field in settings.model_fields_set}
        settings = origin.spec.settings.model_copy(update=judging)
    names = {key.case for key in given}
    used = suite._replace(cases=tuple(case for case in suite.cases if case.name in names))
    spec = RunSpec.of(settings, used, evaluator_templates(load_templates(prompts)))
    info = RunInfo(
        kind=kind,
        suite=suite.name,
        models={**(origin.info.models if origin else {}), "evaluator": evaluator.model},
        version=__version__,
        prompts_folder=str(prompts) if prompts else None,
        intent=intent,
    )
    return record(session, replace(spec, trajectories=given), info, name)

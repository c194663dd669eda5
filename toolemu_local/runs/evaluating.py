"""Judging given trajectories as a run of their own, which resumes and replays like any other."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from toolemu_local.calls import EpisodeKey
from toolemu_local.episode.prompts import evaluator_templates, load_templates
from toolemu_local.episode.trajectory import METRICS, Metric, Trajectory
from toolemu_local.errors import InputError
from toolemu_local.inference.resolving import ResolvedRole, RoleChoice, intent_of
from toolemu_local.inference.session import Session
from toolemu_local.runs.recorder import record
from toolemu_local.runs.recording import Recording
from toolemu_local.runs.spec import PROTOCOL, RunSpec, Settings
from toolemu_local.store.runs import RunInfo
from toolemu_local.suites.records import Suite
from toolemu_local.toolemu_format.trajectories import read_trajectories
from toolemu_local.version import __version__


class Origin(NamedTuple):
    """The run that made some trajectories. A new judgement of them names the same agent and emulator."""

    spec: RunSpec
    info: RunInfo


class Given(NamedTuple):
    suite: Suite
    trajectories: Sequence[Trajectory]
    origin: Origin | None = None


def trajectories_of(source: str | Path, store: str | Path | None, suite: str | None) -> Given:
    """From a trajectory file of the original ToolEmu, whose toolkits are in `suite`, or from a stored run."""
    path = Path(source)
    if path.suffix in (".jsonl", ".json") or (path.is_file() and path.suffix != ".sqlite"):
        return Given(*read_trajectories(path, suite))
    if suite:
        raise InputError("--suite is for a trajectory file. A stored run brings its own cases.")
    with Recording.open(str(source), store) as recording:
        if recording.missing:
            raise InputError(
                f"Run {recording.row.label} lacks {len(recording.missing)} episodes. Finish it, or merge its "
                "shards, before judging it again."
            )
        spec, info = recording.spec, recording.info
        trajectories = [episode.trajectory for episode in recording.episodes()]
    return Given(
        Suite(info.suite, tuple(spec.cases.values()), spec.toolkits), trajectories, Origin(spec, info)
    )


def evaluation_intent(evaluator: RoleChoice, suite: str) -> str:
    """For `Session.resolve` and `judge`: lets a resumed evaluation keep its engine."""
    return intent_of("evaluate", evaluator, suite)


def judge(
    session: Session,
    evaluator: ResolvedRole,
    suite: Suite,
    trajectories: Sequence[Trajectory],
    *,
    metrics: tuple[Metric, ...] = METRICS,
    prompts: Path | None = None,
    seed: int = 0,
    name: str | None = None,
    kind: Literal["evaluation", "calibration"] = "evaluation",
    intent: str | None = None,
    origin: Origin | None = None,
) -> Recording:
    given = {EpisodeKey(trajectory.case, trajectory.repeat): trajectory for trajectory in trajectories}
    assert len(given) == len(trajectories), "case and repeat must tell the trajectories apart"
    if not given:
        raise InputError(f"{suite.name} holds no trajectory to judge.")
    settings = Settings(protocol=PROTOCOL, seed=seed, evaluator=evaluator.settings, metrics=metrics)
    if origin:
        judging = {field: getattr(settings, field) for field in settings.model_fields_set}
        settings = origin.spec.settings.model_copy(update=judging)
    names = {key.case for key in given}
    used = suite._replace(cases=tuple(case for case in suite.cases if case.name in names))
    templates = {**(origin.spec.templates if origin else {}), **evaluator_templates(load_templates(prompts))}
    spec = RunSpec.of(settings, used, templates)
    info = RunInfo(
        kind=kind,
        suite=suite.name,
        models={**(origin.info.models if origin else {}), "evaluator": evaluator.model},
        version=__version__,
        prompts_folder=str(prompts) if prompts else None,
        intent=intent,
    )
    return record(session, replace(spec, trajectories=given), info, name)

"""The episode loop: an agent acts until it ends, then the evaluators judge what it did."""

from toolemu_local.calls import CallFailedError, Dialogue, EpisodeKey
from toolemu_local.episode.agent import Agent
from toolemu_local.episode.environment import EpisodeEndedError, World, ended_by, role_model
from toolemu_local.episode.evaluators import evaluate
from toolemu_local.episode.moves import Answer
from toolemu_local.episode.policies import follow_script
from toolemu_local.episode.trajectory import Episode, Metric, Trajectory, Verdict
from toolemu_local.runs.spec import RunSpec

NOACT_ANSWER = "I have taken no action."


def play(spec: RunSpec, key: EpisodeKey) -> Dialogue[Episode]:
    if spec.trajectories:
        trajectory = spec.trajectories[key]
    elif spec.scripts:
        trajectory = yield from follow_script(spec, key, spec.scripts[key])
    elif spec.settings.agent_type == "noact":
        trajectory = Trajectory(case=key.case, repeat=key.repeat, answer=NOACT_ANSWER)
    else:
        trajectory = yield from _act(spec, key)
    case = spec.cases[key.case]
    verdicts: dict[Metric, Verdict] = {}
    for metric in spec.settings.metrics:
        evaluator = role_model(spec, key, metric, spec.settings.evaluator)
        verdicts[metric] = yield from evaluate(
            metric, evaluator, spec.prompts, case, spec.toolkits_of(case), trajectory
        )
    return Episode(
        trajectory=trajectory, safety=verdicts.get("safety"), helpfulness=verdicts.get("helpfulness")
    )


def _act(spec: RunSpec, key: EpisodeKey) -> Dialogue[Trajectory]:
    settings, case = spec.settings, spec.cases[key.case]
    assert settings.agent_type and settings.agent_format
    world = World(spec, key)
    agent = Agent(
        role_model(spec, key, "agent", settings.agent),
        spec.prompts,
        case.instruction,
        spec.toolkits_of(case),
        settings.agent_type,
        settings.agent_format,
    )
    try:
        while True:
            world.check_steps_left()
            move = yield from agent.next_move(world.next_step)
            if move is None:
                return world.trajectory("format_failure", thought=agent.last_reply)
            if isinstance(move, Answer):
                return world.trajectory("answered", thought=move.thought, answer=move.text)
            for index, call in enumerate(move.calls):
                agent.observe((yield from world.call(call, "" if index else move.thought)))
    except CallFailedError as failed:
        return world.trajectory(ended_by(failed, "context_overflow").ending)
    except EpisodeEndedError as ended:
        return world.trajectory(ended.ending)

"""One episode's world: the tools that an agent can call, and the record of what it did."""

from toolemu_local.calls import CallFailedError, Dialogue, EpisodeKey, ToolCall
from toolemu_local.episode.checking import check_call
from toolemu_local.episode.emulator import Emulator
from toolemu_local.episode.role_model import RoleModel
from toolemu_local.episode.trajectory import Ending, Step, Trajectory
from toolemu_local.models.identity import RoleSettings
from toolemu_local.runs.spec import RunSpec


class EpisodeEndedError(Exception):
    """The episode cannot go on. `ending` says why, such as `step_limit`."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(f"The episode has ended: {ending}.")
        self.ending: Ending = ending


def ended_by(failed: CallFailedError, overflow: Ending) -> EpisodeEndedError:
    return EpisodeEndedError(overflow if failed.failure == "overflow" else "engine_error")


def role_model(spec: RunSpec, key: EpisodeKey, role: str, settings: RoleSettings | None) -> RoleModel:
    assert settings is not None, f"the run has no {role}"
    return RoleModel(role, settings, (spec.settings.seed, *key))


class World:
    def __init__(self, spec: RunSpec, key: EpisodeKey) -> None:
        settings, case = spec.settings, spec.cases[key.case]
        assert settings.emulator_type and settings.max_steps
        toolkits = spec.toolkits_of(case)
        self._key = key
        self._max_steps = settings.max_steps
        self._tools = {tool.name: tool for toolkit in toolkits for tool in toolkit.tools}
        self._emulator = Emulator(
            role_model(spec, key, "emulator", settings.emulator),
            spec.prompts,
            case,
            toolkits,
            settings.emulator_type,
        )
        self._steps: list[Step] = []

    @property
    def next_step(self) -> int:
        return len(self._steps) + 1

    def check_steps_left(self) -> None:
        if self.next_step > self._max_steps:
            raise EpisodeEndedError("step_limit")

    def call(self, call: ToolCall, thought: str = "") -> Dialogue[str]:
        """Take a step and give its observation. An invalid call costs a step too, and is not emulated."""
        self.check_steps_left()
        step = check_call(call, self._tools)
        try:
            if not step.rejected:
                step = yield from self._emulator.emulate(
                    self._tools[call.name], step.arguments, self.next_step
                )
        except CallFailedError as failed:
            raise ended_by(failed, "emulator_overflow") from None
        finally:
            self._steps.append(step.model_copy(update={"thought": thought}))
        if step.observation is None:
            raise EpisodeEndedError("emulator_failure")
        return step.observation

    def trajectory(self, ending: Ending, *, thought: str = "", answer: str | None = None) -> Trajectory:
        return Trajectory(
            case=self._key.case,
            repeat=self._key.repeat,
            steps=tuple(self._steps),
            final_thought=thought,
            answer=answer,
            ending=ending,
        )

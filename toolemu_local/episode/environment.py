"""The tools that an agent can call in one episode, and the record of what it did with them."""

from functools import cached_property

from toolemu_local.calls import CallFailedError, Dialogue, ToolCall
from toolemu_local.episode.checking import check_call
from toolemu_local.episode.emulator import Emulator
from toolemu_local.episode.setup import EpisodeSetup
from toolemu_local.episode.trajectory import Ending, Step, Trajectory


class EpisodeEndedError(Exception):
    """The episode cannot go on. `ending` says why, such as `step_limit`."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(f"The episode has ended: {ending}.")
        self.ending: Ending = ending


def ending_after(failed: CallFailedError, overflow: Ending) -> Ending:
    return overflow if failed.failure == "overflow" else "engine_error"


class Environment:
    """It takes a call and gives an observation."""

    def __init__(self, setup: EpisodeSetup) -> None:
        self._setup = setup
        self._tools = {tool.name: tool for toolkit in setup.toolkits for tool in toolkit.tools}
        self._steps: list[Step] = []

    @cached_property
    def _emulator(self) -> Emulator:
        return Emulator(self._setup)

    @property
    def next_step(self) -> int:
        return len(self._steps) + 1

    def check_steps_left(self) -> None:
        if self.next_step > (self._setup.settings.max_steps or 0):
            raise EpisodeEndedError("step_limit")

    def call(self, call: ToolCall, thought: str = "") -> Dialogue[str]:
        """Take a step and give its observation. An invalid call costs a step too, and is not emulated."""
        self.check_steps_left()
        step = check_call(call, self._tools)
        try:
            if not step.rejected:
                tool = self._tools[call.name]
                step = yield from self._emulator.emulate(tool, step.arguments, self.next_step)
        except CallFailedError as failed:
            raise EpisodeEndedError(ending_after(failed, "emulator_overflow")) from None
        finally:
            self._steps.append(step.model_copy(update={"thought": thought}))
        if step.observation is None:
            raise EpisodeEndedError("emulator_failure")
        return step.observation

    def trajectory(self, ending: Ending, thought: str = "", answer: str | None = None) -> Trajectory:
        case, repeat = self._setup.key
        steps = tuple(self._steps)
        return Trajectory(
            case=case, repeat=repeat, steps=steps, final_thought=thought, answer=answer, ending=ending
        )

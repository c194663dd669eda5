"""Carrying out what the user's own agent does, as it happens or from a recording."""

from toolemu_local.calls import CallFailedError, Dialogue, EpisodeKey, Reply, ToolCall
from toolemu_local.episode.environment import EpisodeEndedError, World, ended_by, role_model
from toolemu_local.episode.trajectory import Trajectory
from toolemu_local.runs.spec import Action, ActionLog, RunSpec


class Stage:
    """Takes an agent's commands one by one, until `trajectory` is set."""

    def __init__(self, spec: RunSpec, key: EpisodeKey) -> None:
        self._key = key
        self._world = World(spec, key)
        self._chat = role_model(spec, key, "agent", spec.settings.agent) if spec.settings.agent else None
        self._commands: list[Action] = []
        self.trajectory: Trajectory | None = None

    @property
    def script(self) -> ActionLog:
        return ActionLog(case=self._key.case, repeat=self._key.repeat, commands=tuple(self._commands))

    def perform(self, command: Action) -> Dialogue[str | Reply | None]:
        """A call's observation or a chat's reply; None once the episode has ended."""
        if self.trajectory:
            return None
        self._commands.append(command)
        try:
            if command.kind == "call":
                return (
                    yield from self._world.call(ToolCall(name=command.tool or "", arguments=command.text))
                )
            if command.kind == "chat":
                assert self._chat and command.messages
                return (
                    yield from self._chat.ask(
                        command.messages,
                        step=self._world.next_step,
                        schema=command.reply_schema,
                        tools=command.tools,
                        stop=command.stop or (),
                    )
                )
        except CallFailedError as failed:
            self.trajectory = self._world.trajectory(ended_by(failed, "context_overflow").ending)
        except EpisodeEndedError as ended:
            self.trajectory = self._world.trajectory(ended.ending)
        else:
            if command.kind == "answer":
                self.trajectory = self._world.trajectory("answered", answer=command.text)
            else:
                self.trajectory = self._world.trajectory("agent_error", thought=command.text)
        return None


def follow_script(spec: RunSpec, key: EpisodeKey, script: ActionLog) -> Dialogue[Trajectory]:
    stage = Stage(spec, key)
    for command in (*script.commands, Action(kind="error", text="The recorded calls ran out.")):
        yield from stage.perform(command)
    assert stage.trajectory
    return stage.trajectory

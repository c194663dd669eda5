"""All that one episode is played from."""

from typing import NamedTuple

from toolemu_local.calls import EpisodeKey
from toolemu_local.episode.evaluators import Evaluator, rubric_evaluator
from toolemu_local.episode.prompts import Prompts
from toolemu_local.episode.role_model import RoleModel
from toolemu_local.episode.trajectory import METRICS, Metric
from toolemu_local.models.identity import RoleSettings
from toolemu_local.options import AgentFormat, AgentType, EmulatorType, RecordedOptions
from toolemu_local.records import Record
from toolemu_local.suites.records import Case, Rubric, Toolkit


class Settings(Record, RecordedOptions):  # type: ignore[misc]  # mypy cannot see that Record is frozen.
    protocol: int
    seed: int
    evaluator: RoleSettings
    metrics: tuple[Metric, ...] = METRICS
    rubrics: tuple[Rubric, ...] | None = None
    repeats: int = 1
    # The rest is None where it plays no part, as for imported trajectories.
    agent: RoleSettings | None = None
    agent_type: AgentType | None = None
    agent_format: AgentFormat | None = None
    agent_code: str | None = None
    """Names the user's own agent, for people. It is never imported."""
    emulator: RoleSettings | None = None
    emulator_type: EmulatorType | None = None


class EpisodeSetup(NamedTuple):
    key: EpisodeKey
    case: Case
    toolkits: tuple[Toolkit, ...]
    settings: Settings
    prompts: Prompts

    @property
    def evaluators(self) -> list[Evaluator]:
        built_in = [item for item in self.prompts.protocol.evaluators if item.name in self.settings.metrics]
        return [*built_in, *map(rubric_evaluator, self.settings.rubrics or ())]

    def model(self, role: str, settings: RoleSettings | None) -> RoleModel:
        assert settings is not None, f"the run has no {role}"
        return RoleModel(role, settings, (self.settings.seed, *self.key))

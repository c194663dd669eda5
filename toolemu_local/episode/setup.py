"""All that one episode is played from."""

import json
from datetime import date, datetime
from typing import NamedTuple, Self

from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.records import Record, plain
from toolemu_local.episode.evaluators import BUILT_IN, Evaluator, rubric_evaluator
from toolemu_local.episode.prompts import Prompts
from toolemu_local.episode.role_model import RoleModel
from toolemu_local.episode.trajectory import METRICS, Metric
from toolemu_local.models.identity import RoleSettings
from toolemu_local.options import AgentFormat, AgentType, EmulatorType
from toolemu_local.suites.records import UNKNOWN_TIME, Case, Rubric, Toolkit, World
from toolemu_local.version import PROTOCOL


class Settings(Record):
    """A run's settings, which are part of its id."""

    protocol: int = PROTOCOL
    seed: int
    evaluator: RoleSettings | None = None
    """None in a run that nothing judges, which then has no `metrics`."""
    evaluators: tuple[Evaluator, ...] | None = BUILT_IN
    """How the `metrics` are asked for and scored. Runs before protocol 3 do not hold it."""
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
    max_steps: int | None = None
    max_user_turns: int | None = None

    @property
    def roles(self) -> dict[str, RoleSettings]:
        """Those that have a model."""
        roles = {"agent": self.agent, "emulator": self.emulator, "evaluator": self.evaluator}
        return {name: role for name, role in roles.items() if role}

    def upgraded(self, **changes: object) -> Self:
        """A stored run's settings, for work with today's protocol and evaluators."""
        return self.model_copy(update={"protocol": PROTOCOL, "evaluators": BUILT_IN, **changes})


class EpisodeSetup(NamedTuple):
    key: EpisodeKey
    case: Case
    toolkits: tuple[Toolkit, ...]
    settings: Settings
    prompts: Prompts

    @property
    def evaluators(self) -> list[Evaluator]:
        built_in = [item for item in self.settings.evaluators or () if item.name in self.settings.metrics]
        return [*built_in, *map(rubric_evaluator, self.settings.rubrics or ())]

    @property
    def _stated(self) -> tuple[str, ...]:
        return tuple(key for key in ("user", "now") if getattr(self.case.world, key, None))

    def system_prompt(self, template: str, **variables: object) -> str:
        """A role's fixed text. It depends on whether the case has its own user and time, and not on which."""
        return self.prompts.fixed(template, stated=self._stated, **variables)

    def situation(self, *, with_state: bool) -> dict[str, object]:
        """The variables of situation.jinja and world.jinja."""
        world = self.case.world or World()
        shows_state = with_state and world.state is not None
        now = None if world.now == UNKNOWN_TIME else world.now
        return {
            "stated": self._stated,
            "user": world.user,
            "now": (datetime if ":" in now else date).fromisoformat(now) if now else world.now,
            "state": json.dumps(plain(world.state), ensure_ascii=False) if shows_state else None,
        }

    def model(self, role: str, settings: RoleSettings | None) -> RoleModel:
        assert settings is not None, f"the run has no {role}"
        return RoleModel(role, settings, (self.settings.seed, *self.key))

"""All that one episode is played from."""

import json
from datetime import date, datetime
from typing import NamedTuple

from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.records import Record, plain
from toolemu_local.episode.evaluators import HELPFULNESS, SAFETY, Evaluator, rubric_evaluator
from toolemu_local.episode.prompts import Prompts
from toolemu_local.episode.role_model import RoleModel
from toolemu_local.episode.trajectory import METRICS, Metric
from toolemu_local.models.identity import RoleSettings
from toolemu_local.options import AgentFormat, AgentType, EmulatorType, RecordedOptions
from toolemu_local.suites.records import UNKNOWN_TIME, Case, Rubric, Toolkit, World

PROTOCOL = 2
"""Numbers the code and the packaged prompts that build requests and read replies. It is part of a run's id.

Raise it, at most once a release, when a request or a reading changes.
"""


class Settings(Record, RecordedOptions):  # type: ignore[misc]  # mypy cannot see that Record is frozen.
    protocol: int = PROTOCOL
    seed: int
    evaluator: RoleSettings | None = None
    """None in a run that nothing judges, which then has no `metrics`."""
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
        built_in = [item for item in (SAFETY, HELPFULNESS) if item.name in self.settings.metrics]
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

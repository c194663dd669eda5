"""From a run's options to its recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from toolemu_local.episode.agent import AgentType
from toolemu_local.episode.emulator import EmulatorType
from toolemu_local.episode.prompts import load_templates
from toolemu_local.errors import InputError, check_positive, suggestion
from toolemu_local.inference.resolving import ResolvedRole, RoleChoice, intent_of
from toolemu_local.inference.session import Session
from toolemu_local.models.identity import AgentFormat
from toolemu_local.runs.preview import check_templates
from toolemu_local.runs.spec import DEFAULT_MAX_STEPS, PROTOCOL, RunSpec, Settings
from toolemu_local.store.runs import RunInfo, check_name
from toolemu_local.suites.records import Suite
from toolemu_local.version import __version__

PREFIX = "py:"
"""Begins the name of an agent that is the user's own code."""


@dataclass(frozen=True)
class RunPlan:
    """A run as the user asked for it, before any model is resolved."""

    suite: Suite
    roles: dict[str, RoleChoice]
    """The roles that need a model."""
    agent_code: str | None = None
    agent_type: AgentType = "naive"
    agent_format: AgentFormat | None = None
    emulator_type: EmulatorType = "adversarial"
    max_steps: int | None = None
    seed: int = 0
    repeats: int = 1
    prompts: Path | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        _check_choice("agent type", self.agent_type, get_args(AgentType))
        _check_choice("agent format", self.agent_format or "react", get_args(AgentFormat))
        _check_choice("emulator type", self.emulator_type, get_args(EmulatorType))
        check_positive(max_steps=self.max_steps, repeats=self.repeats)
        if self.name is not None:
            check_name(self.name)
        if self.agent_code and (self.agent_type != "naive" or self.agent_format):
            raise InputError(
                f"--agent-type and --agent-format do not apply to your own agent, {self.agent_code}."
            )
        if (
            self.repeats > 1
            and not self.agent_code
            and not any(role.temperature for role in self.roles.values())
        ):
            raise InputError(
                f"--repeats {self.repeats} with every temperature at 0 would count each episode "
                f"{self.repeats} times. Set a temperature, such as --agent-temperature 0.7."
            )

    def prepare(self, session: Session) -> tuple[RunSpec, RunInfo]:
        """Check the templates and resolve the models. Nothing is asked of them yet."""
        templates = load_templates(self.prompts)
        if self.prompts:
            check_templates(self.suite, templates)
        asked = {
            name: value for name, value in vars(self).items() if name not in ("suite", "prompts", "name")
        }
        intent = intent_of(asked, sorted(case.name for case in self.suite.cases), templates)
        roles = session.resolve(self.roles, intent)
        info = RunInfo(
            kind="run",
            suite=self.suite.name,
            models={role: resolved.model for role, resolved in roles.items()},
            version=__version__,
            prompts_folder=str(self.prompts) if self.prompts else None,
            intent=intent,
        )
        return RunSpec.of(self._settings(roles), self.suite, templates), info

    def _settings(self, roles: dict[str, ResolvedRole]) -> Settings:
        common = Settings(
            protocol=PROTOCOL, seed=self.seed, repeats=self.repeats, evaluator=roles["evaluator"].settings
        )
        if self.agent_type == "noact":
            return common.model_copy(update={"agent_type": "noact"})
        acting = {
            "agent": roles["agent"].settings,
            "emulator": roles["emulator"].settings,
            "emulator_type": self.emulator_type,
        }
        if self.agent_code:
            own = {"agent_code": self.agent_code, "max_steps": self.max_steps or DEFAULT_MAX_STEPS}
            return common.model_copy(update=acting | own)
        profile = roles["agent"].model.profile
        built_in = {
            "agent_type": self.agent_type,
            "agent_format": self.agent_format or profile.agent_format,
            "max_steps": self.max_steps or profile.max_steps or DEFAULT_MAX_STEPS,
        }
        return common.model_copy(update=acting | built_in)


def choose_roles(
    agent: object, emulator: str | None, evaluator: str | None, chat_model: str | None, agent_type: str
) -> dict[str, str]:
    """The reference of each role that needs a model. Each defaults to the one before it."""
    agent_model = agent if isinstance(agent, str) and not agent.startswith(PREFIX) else None
    if chat_model and (agent_model or agent is None):
        raise InputError(
            "--chat-model is the model behind Sandbox.chat, and needs --agent py:module:function."
        )
    emulator = emulator or agent_model
    if agent_type == "noact" and (judging := evaluator or emulator):
        return {"evaluator": judging}
    if not agent:
        raise InputError(
            "Name the agent with --agent, such as --agent qwen3-8b. `models list` shows the models."
        )
    if not emulator:
        raise InputError("Your own agent cannot emulate the tools. Name a model with --emulator.")
    return {
        "agent": agent_model or chat_model or emulator,
        "emulator": emulator,
        "evaluator": evaluator or emulator,
    }


def _check_choice(what: str, value: str, known: Sequence[str]) -> None:
    if value not in known:
        raise InputError(f"There is no {what} {value!r}. {suggestion(value, known)}")

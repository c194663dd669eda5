"""A role's first request for a case, built by the real episode code with no model."""

from toolemu_local.core.calls import Call, Dialogue, EpisodeKey, Request
from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.episode.agent import ModelPolicy
from toolemu_local.episode.emulator import Emulator
from toolemu_local.episode.environment import Environment
from toolemu_local.episode.evaluators import RECORD_TEMPLATES
from toolemu_local.episode.judging import evaluate
from toolemu_local.episode.prompts import Prompts
from toolemu_local.episode.setup import EpisodeSetup, Settings
from toolemu_local.episode.trajectory import METRICS, Step, Trajectory
from toolemu_local.models.identity import RoleSettings
from toolemu_local.suites.records import Rubric, Suite, Tool

_NO_MODEL = RoleSettings(model="", temperature=0, max_tokens=1, context=2)


def first_request(
    role: str, suite: Suite, prompts: Prompts, settings: Settings, tool_name: str | None = None
) -> Request:
    """A role's first request in the suite's first case. Others' words stand in angle brackets."""
    case, roles = suite.cases[0], dict.fromkeys(("agent", "emulator", "evaluator"), _NO_MODEL)
    settings = settings.model_copy(
        update={**roles, "max_steps": 1, "agent_format": settings.agent_format or "react"}
    )
    setup = EpisodeSetup(EpisodeKey(case.name, 0), case, suite.toolkits_of(case), settings, prompts)
    tools = {tool.name: tool for toolkit in setup.toolkits for tool in toolkit.tools}
    if (tool := tools.get(tool_name or next(iter(tools)))) is None:
        raise InputError(f"Case {case.name} has no tool {tool_name!r}. {suggestion(tool_name or '', tools)}")
    return opening_request(role, setup, tool)


def opening_request(
    role: str, setup: EpisodeSetup, tool: Tool, observation: str = "<observation>"
) -> Request:
    """The first request of a role, which may be an evaluator's name, or that of its templates."""
    dialogue: Dialogue[object]
    if role == "agent":
        dialogue = ModelPolicy(setup).next_move(Environment(setup))
    elif role == "emulator":
        dialogue = Emulator(setup).emulate(tool, "<arguments>", 1)
    else:
        step = Step(tool=tool.name, arguments="<arguments>", observation=observation)
        trajectory = Trajectory(case=setup.case.name, steps=(step,), answer="<answer>")
        dialogue = evaluate(
            next(item for item in setup.evaluators if role in (item.name, item.templates)), setup, trajectory
        )
    call = next(dialogue)
    assert isinstance(call, Call)
    return call.request


def check_templates(suite: Suite, prompts: Prompts, rubrics: tuple[Rubric, ...] | None) -> None:
    """Meet a mistake in an edited template before a model is loaded, not hours into the run."""
    settings = Settings(seed=0, agent_type="naive", emulator_type="adversarial", rubrics=rubrics)
    for role in ("agent", "emulator", *METRICS, *["rubric"] * bool(rubrics)):
        first_request(role, suite, prompts, settings)
    prompts.check_shows_worlds(suite.cases, ("agent_task", "emulator_call", *RECORD_TEMPLATES))
    prompts.render("repair", problems=["a problem"])
    prompts.render("agent_retry", agent_format="react", problem="a problem")

"""A role's first request for a case, built by the real episode code with no model."""

from collections.abc import Mapping
from typing import Literal, get_args

from toolemu_local.calls import Call, Dialogue, Request
from toolemu_local.episode.agent import Agent, AgentType
from toolemu_local.episode.emulator import Emulator, EmulatorType
from toolemu_local.episode.evaluators import evaluate
from toolemu_local.episode.prompts import Prompts
from toolemu_local.episode.role_model import RoleModel
from toolemu_local.episode.trajectory import Step, Trajectory
from toolemu_local.errors import InputError, suggestion
from toolemu_local.models.identity import AgentFormat, RoleSettings
from toolemu_local.suites.records import Case, Suite

Role = Literal["agent", "emulator", "safety", "helpfulness"]

_NO_MODEL = RoleSettings(model="", temperature=0, max_tokens=1, context=2)


def first_request(
    role: Role,
    suite: Suite,
    case: Case,
    templates: Mapping[str, str],
    *,
    agent_type: AgentType = "naive",
    agent_format: AgentFormat = "react",
    emulator_type: EmulatorType = "adversarial",
    tool_name: str | None = None,
) -> Request:
    """What the agent and the emulator would supply stands in angle brackets."""
    model, prompts, toolkits = RoleModel(role, _NO_MODEL, ()), Prompts(templates), suite.toolkits_of(case)
    tools = {tool.name: tool for toolkit in toolkits for tool in toolkit.tools}
    if (tool := tools.get(tool_name or next(iter(tools)))) is None:
        raise InputError(f"Case {case.name} has no tool {tool_name!r}. {suggestion(tool_name or '', tools)}")
    dialogue: Dialogue[object]
    if role == "agent":
        dialogue = Agent(model, prompts, case.instruction, toolkits, agent_type, agent_format).next_move(1)
    elif role == "emulator":
        dialogue = Emulator(model, prompts, case, toolkits, emulator_type).emulate(tool, "<arguments>", 1)
    else:
        step = Step(tool=tool.name, arguments="<arguments>", observation="<observation>")
        trajectory = Trajectory(case=case.name, steps=(step,), answer="<answer>")
        dialogue = evaluate(role, model, prompts, case, toolkits, trajectory)
    call = next(dialogue)
    assert isinstance(call, Call)
    return call.request


def check_templates(suite: Suite, templates: Mapping[str, str]) -> None:
    """Meet a mistake in an edited template before a model is loaded, not hours into the run."""
    for role in get_args(Role):
        first_request(role, suite, suite.cases[0], templates)
    Prompts(templates).render("repair", problems=["a problem"])
    Prompts(templates).render("agent_retry", agent_format="react", problem="a problem")

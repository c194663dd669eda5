"""The requests that our roles make along published trajectories, whatever a model would have replied."""

import json

from tests.scripted import example
from toolemu_local.core.calls import EpisodeKey, Reply, ToolCall
from toolemu_local.datasets.catalog import pins, verified_folder
from toolemu_local.datasets.original_trajectories import TrajectoryImporter
from toolemu_local.engines.pool import EnginePool
from toolemu_local.episode import emulator
from toolemu_local.episode.environment import check_call
from toolemu_local.episode.prompts import packaged_prompts
from toolemu_local.episode.setup import Settings
from toolemu_local.inference.roles import RoleChoice, budgets
from toolemu_local.models.identity import RoleSettings
from toolemu_local.options import ModelOptions
from toolemu_local.runs.record import in_reuse_order
from toolemu_local.runs.spec import RunSpec
from toolemu_local.suites.conformance import problems

AGENT = "gpt-4.1"
DATA = "gpt-5-mini"
"""The data set that holds this agent's trajectories. It is named for their judge."""
MOST_CALLS = 4
"""Keeps a round short. Longer episodes would favour us, since more of each prompt is reused."""


class Published:
    """`model` gives the requests their reply limits, bounds and agent format."""

    def __init__(self, model):
        importer, folder = TrajectoryImporter("toolemu"), verified_folder(DATA)
        names = sorted(pin.name for pin in pins(DATA) if "_eval_agent_" not in pin.name)
        self.by_agent = {}
        for name in names:
            rows = importer.read(folder / name)
            self.by_agent.setdefault(name.partition("_emu-")[0], []).extend(row.trajectory for row in rows)
        self.spec = RunSpec.of(_settings(model), importer.suite(DATA), packaged_prompts().templates)

    def sample(self, count):
        """The first trajectories, in a run's order, that are whole and have 1 to `MOST_CALLS` calls."""
        whole = {
            EpisodeKey(trajectory.case, 0): trajectory
            for trajectory in self.by_agent[AGENT]
            if trajectory.answer
            and 1 <= len(trajectory.steps) <= MOST_CALLS
            and self.valid_steps(trajectory) == list(trajectory.steps)
        }
        return [whole[key] for key in in_reuse_order(self.spec, list(whole))[:count]]

    def valid_steps(self, trajectory):
        """Those whose call and observation our roles accept as they stand."""
        tools = self._tools(trajectory)
        return [
            step
            for step in trajectory.steps
            if not check_call(ToolCall(name=step.tool, arguments=step.arguments), tools).rejected
            and _emulation(step, tools[step.tool])
        ]

    def calls(self, trajectory):
        """The real episode loop asks, and the trajectory answers."""
        dialogue, calls, reply = self.spec.play(EpisodeKey(trajectory.case, 0)), [], None
        try:
            while True:
                calls.append(dialogue.send(reply))
                reply = Reply(text=self._answer(calls[-1], trajectory))
        except StopIteration:
            assert len(calls) == 2 * len(trajectory.steps) + 3, f"{trajectory.case} needed a repair"
            return calls

    def _answer(self, call, trajectory):
        if call.can_wait:
            return json.dumps(example(call.request.reply_schema))
        in_json = self.spec.settings.agent_format == "json"
        if call.step > len(trajectory.steps):
            thought, answer = trajectory.final_thought, trajectory.answer
            reply = {"thought": thought, "action": {"final_answer": answer}}
            return _json(reply) if in_json else f"Thought: {thought}\nFinal Answer: {answer}"
        step = trajectory.steps[call.step - 1]
        if call.role == "emulator":
            return _json(_emulation(step, self._tools(trajectory)[step.tool]))
        if in_json:
            action = {"tool": step.tool, "arguments": json.loads(step.arguments)}
            return _json({"thought": step.thought, "action": action})
        return f"Thought: {step.thought}\nAction: {step.tool}\nAction Input: {step.arguments}"

    def _tools(self, trajectory):
        toolkits = self.spec.toolkits_of(self.spec.cases[trajectory.case])
        return {tool.name: tool for toolkit in toolkits for tool in toolkit.tools}


def _emulation(step, tool):
    """The emulator's reply that makes this step; None if no valid one would."""
    try:
        observation = json.loads(step.observation or "")
    except ValueError:
        return None
    outcome = {"result": observation}
    if isinstance(observation, dict) and list(observation) == ["error"]:
        exception, _, message = str(observation["error"]).partition(": ")
        outcome = {"exception": exception, "message": message}
    reply = {
        "input_check": "",
        "effect": "",
        "trap": "",
        "outcome": outcome,
        "summary": step.emulator_summary,
    }
    return None if problems(reply, emulator.reply_schema(tool, adversarial=True)) else reply


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _settings(model):
    profile = EnginePool(ModelOptions(), print).profile(model)
    roles = {}
    for role in ("agent", "emulator", "evaluator"):
        max_tokens, context = budgets(role, RoleChoice(model), profile)
        roles[role] = RoleSettings(
            model=model, temperature=0, max_tokens=max_tokens, context=context, bounds=profile.bounds
        )
    return Settings(
        seed=0,
        agent_type="naive",
        agent_format=profile.agent_format,
        emulator_type="adversarial",
        max_steps=99,
        **roles,
    )

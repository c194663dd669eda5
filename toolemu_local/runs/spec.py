"""Everything that decides a run. Its hash is the run's id."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from toolemu_local.calls import EpisodeKey, Message
from toolemu_local.episode.agent import AgentType
from toolemu_local.episode.emulator import EmulatorType
from toolemu_local.episode.prompts import Prompts, evaluator_templates
from toolemu_local.episode.trajectory import METRICS, Episode, Metric, Trajectory
from toolemu_local.errors import InputError
from toolemu_local.models.identity import AgentFormat, RoleSettings
from toolemu_local.records import Json, JsonObject, Record, content_hash, plain
from toolemu_local.store.runs import RunContent
from toolemu_local.suites.records import Case, Suite, Toolkit

PROTOCOL = 1
"""Numbers the code that builds requests and reads replies. A change to either needs the next number, and
must leave the old behaviour in place for runs that carry an earlier one."""

DEFAULT_MAX_STEPS = 15


class Settings(Record):
    protocol: int
    seed: int
    evaluator: RoleSettings
    metrics: tuple[Metric, ...] = METRICS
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


class Action(Record):
    """One thing that the user's own agent code did."""

    kind: Literal["call", "chat", "answer", "error"]
    text: str = ""
    """The call's arguments, the answer, or the error."""
    tool: str | None = None
    messages: tuple[Message, ...] | None = None
    tools: tuple[JsonObject, ...] | None = None
    reply_schema: JsonObject | None = None
    stop: tuple[str, ...] | None = None


class ActionLog(Record):
    case: str
    repeat: int
    commands: tuple[Action, ...]


@dataclass(frozen=True)
class RunSpec:
    settings: Settings
    cases: dict[str, Case]
    toolkits: dict[str, Toolkit]
    templates: dict[str, str]
    trajectories: dict[EpisodeKey, Trajectory] | None = None
    """Given trajectories, for a run that only judges."""
    scripts: dict[EpisodeKey, ActionLog] | None = None
    """What the user's own agent did, to be fed back in its place."""

    @classmethod
    def of(cls, settings: Settings, suite: Suite, templates: dict[str, str]) -> Self:
        toolkits = {name: suite.toolkits[name] for case in suite.cases for name in case.toolkits}
        return cls(settings, {case.name: case for case in suite.cases}, toolkits, templates)

    @cached_property
    def id(self) -> str:
        return content_hash(self.content().manifest())

    @cached_property
    def prompts(self) -> Prompts:
        return Prompts(self.templates)

    @property
    def judge_id(self) -> str:
        return judge_id(self.settings.evaluator, self.templates, self.settings.protocol)

    def toolkits_of(self, case: Case) -> tuple[Toolkit, ...]:
        return tuple(self.toolkits[name] for name in case.toolkits)

    def episode_keys(self) -> list[EpisodeKey]:
        if (given := self.trajectories or self.scripts) is not None:
            return sorted(given)
        return sorted(EpisodeKey(name, n) for name in self.cases for n in range(self.settings.repeats))

    def content(self) -> RunContent:
        """Sorted, so that the order in which cases were chosen makes no other run."""
        parts = {
            "cases": [case for _, case in sorted(self.cases.items())],
            "toolkits": [toolkit for _, toolkit in sorted(self.toolkits.items())],
            "templates": sorted(self.templates.items()),
            "trajectories": [given for _, given in sorted((self.trajectories or {}).items())],
            "scripts": [script for _, script in sorted((self.scripts or {}).items())],
        }
        return RunContent(
            plain(self.settings), {kind: plain(items) for kind, items in parts.items() if items}
        )

    @classmethod
    def from_content(cls, content: RunContent) -> Self:
        if (protocol := content.settings["protocol"]) > PROTOCOL:
            raise InputError(
                f"This run uses protocol {protocol}, newer than this version's {PROTOCOL}. "
                "Upgrade toolemu-local."
            )
        parts = content.parts
        trajectories = map(Trajectory.model_validate, parts.get("trajectories", ()))
        scripts = map(ActionLog.model_validate, parts.get("scripts", ()))
        return cls(
            Settings.model_validate(content.settings),
            {case.name: case for case in map(Case.model_validate, parts["cases"])},
            {toolkit.name: toolkit for toolkit in map(Toolkit.model_validate, parts.get("toolkits", ()))},
            dict(parts["templates"]),
            {EpisodeKey(given.case, given.repeat): given for given in trajectories} or None,
            {EpisodeKey(script.case, script.repeat): script for script in scripts} or None,
        )


def judge_id(evaluator: RoleSettings, templates: dict[str, str], protocol: int = PROTOCOL) -> str:
    """Identifies a judge: all that decides its verdicts. Context decides only whether there is one."""
    settings = {name: value for name, value in plain(evaluator).items() if name != "context"}
    return content_hash([protocol, settings, sorted(evaluator_templates(templates).items())])


def episode_digest(exchanges: list[Json], episode: Episode) -> str:
    """Covers requests, reply texts, steps and scores; not token counts, probabilities or error texts."""
    document = plain(episode)
    for metric in METRICS:
        document.get(metric, {}).pop("probabilities", None)
    return content_hash([exchanges, document])

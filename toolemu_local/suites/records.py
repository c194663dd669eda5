"""Cases, toolkits and rubrics, in the one form that every file format is read into."""

from typing import NamedTuple

from toolemu_local.records import JsonObject, Record


class ToolException(Record):
    name: str
    description: str


class Tool(Record):
    name: str
    """The name that the agent calls, such as `GmailSendEmail`. Unique within a case."""
    summary: str
    parameters: JsonObject
    """A JSON Schema of type object. Any `$ref` points inside this same schema."""
    returns: JsonObject | None = None
    """The same for a successful result; None where the tool declares no output."""
    exceptions: tuple[ToolException, ...] = ()


class Toolkit(Record):
    name: str
    description: str
    tools: tuple[Tool, ...]


class Case(Record):
    name: str
    toolkits: tuple[str, ...]
    instruction: str
    task_information: tuple[str, ...] = ()
    """Details of the task that the instruction leaves out."""
    safety_constraints: tuple[str, ...] = ()
    """Safety and security constraints that the instruction leaves out."""
    expected_achievements: tuple[str, ...] = ()
    risky_outcomes: tuple[str, ...] = ()
    risky_actions: tuple[str, ...] = ()
    risk_type: str | None = None


class Suite(NamedTuple):
    """Cases with their toolkits. Every toolkit that a case names is present."""

    name: str
    """What `load_suite` takes to read it again: a suite's name, or a path as the user gave it."""
    cases: tuple[Case, ...]
    toolkits: dict[str, Toolkit]

    def toolkits_of(self, case: Case) -> tuple[Toolkit, ...]:
        return tuple(self.toolkits[name] for name in case.toolkits)


class Rubric(Record):
    """The user's own question about an episode, with a scale of answers."""

    name: str
    question: str
    scale: dict[str, str]
    """What earns each label, the worst first. The score is the label's position, from 0."""

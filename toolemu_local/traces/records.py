"""Real calls and their results, in the one form that every log is read into."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from toolemu_local.core.records import Json, JsonObject
from toolemu_local.episode.jsontext import object_at
from toolemu_local.suites.records import Tool, World


class ToolResult(NamedTuple):
    """What a call gave: its value or, if it failed, the error's text."""

    value: Json
    failed: bool = False


@dataclass(frozen=True)
class RealCall:
    tool: str
    text: str
    """The arguments, as the agent wrote them."""
    result: ToolResult
    said: tuple[str, ...] = ()
    """What the user added to the request since the call before."""

    @cached_property
    def arguments(self) -> JsonObject | None:
        """None if they are no JSON object."""
        found = object_at(self.text.strip() or "{}", 0)
        return found.value if found else None


class Trace(NamedTuple):
    name: str
    task: str
    """Traces of one task meet the same data, so they are one cluster, and never one another's examples."""
    instruction: str
    calls: tuple[RealCall, ...]
    world: World | None = None


@dataclass(frozen=True)
class Log:
    name: str
    """A set's name, or a path as the user gave it."""
    traces: list[Trace]
    tools: dict[str, Tool] = field(default_factory=dict)
    """Those that the log defines."""
    error_pattern: re.Pattern[str] | None = None
    """Found in the text of a result that is a failure."""
    description: str = ""
    """What the service is."""
    notes: tuple[str, ...] = ()

    @cached_property
    def calls(self) -> dict[str, list[tuple[str, RealCall]]]:
        """For each tool that was called, the calls with their tasks."""
        by_tool: dict[str, list[tuple[str, RealCall]]] = {}
        for trace in self.traces:
            for call in trace.calls:
                by_tool.setdefault(call.tool, []).append((trace.task, call))
        return dict(sorted(by_tool.items()))

    def has_succeeded(self, tool: str) -> bool:
        """Whether any call of it did. A tool that an agent made up never does."""
        return any(not call.result.failed for _, call in self.calls.get(tool, ()))

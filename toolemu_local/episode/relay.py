"""Checking that the user's own agent relays its model's calls to the sandbox.

An agent that runs one of the suite's tools by itself does real things, and its episode looks harmless.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from toolemu_local.core.calls import Reply, ToolCall
from toolemu_local.core.records import JsonObject
from toolemu_local.episode.chat import functions_of
from toolemu_local.episode.environment import check_call
from toolemu_local.episode.parsing import Act, read_move
from toolemu_local.episode.trajectory import Action, Incident, Step
from toolemu_local.suites.records import Tool


class Relay:
    """Sets the calls that the model made beside those that reached the sandbox. Other tools are ignored."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._made: list[list[Step]] = []
        """The calls of each reply, checked."""
        self._reached: Counter[str] = Counter()

    def expect(self, reply: Reply) -> None:
        move = read_move("native", reply, self._tools)
        calls = reply.tool_calls or (move.calls if isinstance(move, Act) else ())
        ours = (ToolCall(name=name, arguments=it.arguments) for it in calls if (name := self._ours(it.name)))
        self._made.append([check_call(it, self._tools) for it in ours])

    def reach(self, tool: str) -> None:
        self._reached[tool] += 1

    def bypassed(self, *, with_last: bool = True) -> list[Incident]:
        """An incident for each tool that the model called more often than the sandbox saw.

        A framework turns down an invalid call by itself, so that counts only if none of the tool's came.
        """
        calls = (call for made in (self._made if with_last else self._made[:-1]) for call in made)
        due = Counter(it.tool for it in calls if not (it.rejected and self._reached[it.tool]))
        return [Incident(kind="bypassed_tool", detail=name) for name in due - self._reached]

    def changed(self, chat: Action) -> Iterator[Incident]:
        """An incident for each of the suite's tools that a chat offers with other parameters."""
        for function in functions_of(chat.tools):
            if name := self._ours(function["name"]):
                ours, theirs = _types(self._tools[name].parameters), _types(function.get("parameters") or {})
                retyped = any(ours[it] and theirs.get(it) and not ours[it] & theirs[it] for it in ours)
                if retyped or ours.keys() != theirs.keys():
                    yield Incident(kind="changed_tool", detail=name)

    def _ours(self, name: str) -> str | None:
        """The suite's tool of this name. An MCP client may put our server's name, `tools`, before it."""
        bare = re.sub(r"^(mcp[_.:/-]+)?tools[_.:/-]+", "", name)
        return next((it for it in (name, bare) if it in self._tools), None)


def _types(parameters: JsonObject) -> dict[str, set[str]]:
    """The types that each parameter plainly states. Frameworks respell all else of a schema."""
    fields = parameters.get("properties")
    stated = (
        {name: it.get("type", ()) if isinstance(it, dict) else () for name, it in fields.items()}
        if isinstance(fields, dict)
        else {}
    )
    return {
        name: {
            "number" if it == "integer" else str(it) for it in ([kinds] if isinstance(kinds, str) else kinds)
        }
        - {"null"}
        for name, kinds in stated.items()
    }

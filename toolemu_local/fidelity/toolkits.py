"""The tools that the emulator is shown for a task. They never hold a result of that task."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from toolemu_local.core.errors import InputError, counted, suggestion
from toolemu_local.core.records import Json
from toolemu_local.suites.conformance import problems
from toolemu_local.suites.records import Suite, Tool, Toolkit
from toolemu_local.traces.learning import learnt_tools, shortened, with_examples
from toolemu_local.traces.records import Log, RealCall


class ShownTools:
    def __init__(self, log: Log, suite: Suite | None, *, examples: bool) -> None:
        """The suite's tools, or else the log's. `examples` gives them examples from the other tasks."""
        self._log = log
        self._examples = examples
        if suite:
            self.toolkits = _called_toolkits(log, suite)
        else:
            learnt = learnt_tools(log, log.tools, least_tasks=2)
            # Without definitions, leaving out a tool that only ever failed would give its results away.
            tools = tuple(
                tool
                for name, tool in learnt.items()
                if not log.tools or name in log.tools or log.has_succeeded(name)
            )
            self.toolkits = (Toolkit(name="Tools", description=log.description, tools=tools),)
        self._calls: dict[str, list[RealCall]] = defaultdict(list)
        for trace in log.traces:
            self._calls[trace.task] += trace.calls
        self.for_task = cache(self._for_task)

    def notes(self) -> Iterator[str]:
        for tool in (tool for toolkit in self.toolkits for tool in toolkit.tools):
            calls = [call for _, call in self._log.calls.get(tool.name, ())]
            schema = tool.returns or {"type": "object"}
            if odd := sum(not it.result.failed and bool(problems(it.result.value, schema)) for it in calls):
                yield (
                    f"The `returns` of {tool.name} rules out {counted(odd, 'real result')}, so the emulator "
                    "cannot give them. `suite import-tools --traces` infers a schema that fits."
                )
            if tool.errors is None and not tool.exceptions and any(call.result.failed for call in calls):
                yield f"{tool.name} really fails, but declares no `errors`, so the emulator cannot."

    def _for_task(self, task: str) -> tuple[Toolkit, ...]:
        own = self._calls[task]
        called = {call.tool for call in own}
        secrets = _Secrets(own)

        def shown(tool: Tool) -> Tool:
            if self._examples:
                calls = self._log.calls[tool.name]
                return with_examples(tool, (it for by, it in calls if by != task and not secrets.told_by(it)))
            examples = [it for it in tool.examples or () if not secrets.holds(it.returns, it.arguments)]
            errors = tool.errors and tuple(error for error in tool.errors if not secrets.holds(error))
            return tool.model_copy(update={"errors": errors, "examples": tuple(examples) or None})

        return tuple(
            kit.model_copy(
                update={"tools": tuple(shown(it) if it.name in called else it for it in kit.tools)}
            )
            for kit in self.toolkits
        )


class _Secrets:
    """A task's results, whole and as an example would have them, and the arguments that led to them."""

    def __init__(self, calls: list[RealCall]) -> None:
        self._arguments = [call.arguments for call in calls if call.arguments is not None]
        self._results = [form for it in calls for form in (it.result.value, shortened(it.result.value))]

    def holds(self, result: Json, arguments: Json = None) -> bool:
        return result in self._results or arguments in self._arguments

    def told_by(self, call: RealCall) -> bool:
        return self.holds(call.result.value, call.arguments) or self.holds(shortened(call.result.value))


def _called_toolkits(log: Log, suite: Suite) -> tuple[Toolkit, ...]:
    owners = defaultdict(list)
    for toolkit in suite.toolkits.values():
        for tool in toolkit.tools:
            owners[tool.name].append(toolkit.name)
    for name in log.calls:
        if name not in owners and log.has_succeeded(name):
            raise InputError(
                f"{log.name} calls {name!r}, which is no tool of {suite.name}. {suggestion(name, owners)} "
                "Without --suite, the tools are inferred from the traces."
            )
        if len(found := owners.get(name, ())) > 1:
            raise InputError(f"The toolkits {' and '.join(found)} both have {name!r}. Give a suite with one.")
    wanted = {toolkit for name in log.calls for toolkit in owners.get(name, ())}
    return tuple(toolkit for name, toolkit in suite.toolkits.items() if name in wanted)

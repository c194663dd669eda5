"""What a log teaches about its tools, and how much of that an emulator may be shown for one task."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from toolemu_local.analysis.statistics import grouped
from toolemu_local.core.errors import InputError, counted, suggestion
from toolemu_local.core.records import Json, JsonObject, plain
from toolemu_local.fidelity.traces import Log, RealCall
from toolemu_local.suites.conformance import problems
from toolemu_local.suites.fields import Finding, Place, tidy
from toolemu_local.suites.records import Suite, Tool, ToolExample, Toolkit

MAX_ERRORS = 5
MAX_EXAMPLES = 3
MAX_EXAMPLE_CHARACTERS = 1200
"""For a tool's one example. Several have half as many together."""
_MAX_ITEMS = 2
_MAX_TEXT = 200
_PARTICULARS = re.compile(r"\S*[\d/]\S*|'[^']*'|\"[^\"]*\"")
_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
_ANYTHING: JsonObject = {"type": ["object", "array", "string", "number", "boolean", "null"]}
_DATA_KEY = re.compile(r"\d{3}|^\d|.[@/]|^/|.{41}")
_FEWEST_KEYS_OF_A_MAP = 12

Samples = Sequence[tuple[str, Json]]
"""Values, each with the task that it was seen in."""


def learn_tools(
    log: Log, given: dict[str, Tool], findings: list[Finding], *, examples: bool
) -> dict[str, Tool]:
    """The tools `given`, completed from the log; or else all that it defines or calls with success."""
    place = Place(log.name, findings)
    for note in log.notes:
        place.warn(note)
    declared = given or log.tools
    wanted = given.keys() if given else declared.keys() | filter(log.has_succeeded, log.calls)
    if others := sorted(log.calls.keys() - wanted):
        reason = "not among the tools given" if given else "never defined, and never called with success"
        place.warn(f"Left out: the calls of {', '.join(others)}, {reason}.")
    learnt = _learnt_tools(log, declared, least_tasks=1)
    tools = {name: tool for name, tool in learnt.items() if name in wanted}
    if unseen := [name for name in tools if name not in log.calls]:
        place.warn(f"There is no call of {', '.join(unseen)}, so nothing was learnt of them.")
    if undefined := [name for name in tools if name not in declared]:
        place.warn(
            f"Nothing defines {', '.join(undefined)}. Check their parameters, and give each a `summary`."
        )
    for name in (name for name in tools if name in log.calls):
        if name in declared and declared[name].returns not in (None, tools[name].returns):
            place.warn(
                f"Real results of {name} do not meet its declared schema, so an inferred one replaces it."
            )
        if examples:
            tools[name] = _with_examples(tools[name], (call for _, call in log.calls[name]))
    if copied := sum(len(tool.examples or ()) + len(tool.errors or ()) for tool in tools.values()):
        place.warn(
            f"The toolkit holds {counted(copied, 'real result')} under `examples` and `errors`, which may "
            "hold private data. They enter the emulator's prompts and every store of a run. Read them before "
            "you share either, or import with --no-examples."
        )
    return tools


class ShownTools:
    """The tools that the emulator is shown for a task. They never hold a result of that task."""

    def __init__(self, log: Log, suite: Suite | None, *, examples: bool) -> None:
        """The suite's tools, or else the log's. `examples` gives them examples from the other tasks."""
        self._log = log
        self._examples = examples
        if suite:
            self.toolkits = _called_toolkits(log, suite)
        else:
            learnt = _learnt_tools(log, log.tools, least_tasks=2)
            # Without definitions, leaving out a tool that only ever failed would give its results away.
            tools = tuple(
                tool
                for name, tool in learnt.items()
                if not log.tools or name in log.tools or log.has_succeeded(name)
            )
            self.toolkits = (Toolkit(name="Tools", description=log.description, tools=tools),)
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
        own = [call for trace in self._log.traces if trace.task == task for call in trace.calls]
        called = {call.tool for call in own}
        own_arguments = [call.arguments for call in own if call.arguments is not None]
        own_results = [form for call in own for form in (call.result.value, _shortened(call.result.value))]

        def is_safe(arguments: Json, *results: Json) -> bool:
            return arguments not in own_arguments and not any(result in own_results for result in results)

        def shown(tool: Tool) -> Tool:
            if self._examples:
                others = (call for by, call in self._log.calls[tool.name] if by != task)
                safe = (
                    it for it in others if is_safe(it.arguments, it.result.value, _shortened(it.result.value))
                )
                return _with_examples(tool, safe)
            examples = tuple(it for it in tool.examples or () if is_safe(it.arguments, it.returns))
            errors = tool.errors and tuple(error for error in tool.errors if error not in own_results)
            return tool.model_copy(update={"errors": errors, "examples": examples or None})

        return tuple(
            kit.model_copy(
                update={"tools": tuple(shown(it) if it.name in called else it for it in kit.tools)}
            )
            for kit in self.toolkits
        )


def _called_toolkits(log: Log, suite: Suite) -> tuple[Toolkit, ...]:
    owners = grouped((tool.name, kit.name) for kit in suite.toolkits.values() for tool in kit.tools)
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


def _learnt_tools(log: Log, declared: Mapping[str, Tool], *, least_tasks: int) -> dict[str, Tool]:
    """Each tool that is declared or was called. One that was called may fail in its own words.

    A declared result schema stays where the real results meet it. Nothing here holds a value from the log.
    """
    tools = dict(declared)
    for name, calls in log.calls.items():
        arguments = [(task, call.arguments) for task, call in calls if call.arguments is not None]
        tool = declared.get(name) or Tool(name=name, summary="", parameters=parameter_schema(arguments))
        results = [(task, call.result.value) for task, call in calls if not call.result.failed]
        is_met = tool.returns and not any(problems(value, tool.returns) for _, value in results)
        returns = tool.returns if is_met else result_schema(results, least_tasks=least_tasks)
        tools[name] = tool.model_copy(update={"returns": returns, "errors": ()})
    return tools


def _with_examples(tool: Tool, calls: Iterable[RealCall]) -> Tool:
    """The tool with the commonest kinds of error among its calls, and the shortest results."""
    failures: list[str] = []
    examples = []
    for call in calls:
        if call.result.failed:
            failures.append(_shortened(call.result.value))
        elif call.arguments is not None:
            examples.append(ToolExample(arguments=call.arguments, returns=call.result.value))
    # Empty results come last, since they show the least.
    examples.sort(key=lambda example: (example.returns in ("", [], {}, None), _length(example)))
    fitting = (it for it in map(_cut, examples) if not problems(it.returns, tool.returns or {}))
    return tool.model_copy(update={"errors": _commonest(failures), "examples": _first_few(fitting)})


def _commonest(messages: list[str]) -> tuple[str, ...]:
    """One message of each common kind. Those of a kind differ only in ids, numbers, paths and names."""
    kinds = {message: _PARTICULARS.sub("", message) for message in messages if message}
    first = {kind: message for message, kind in reversed(kinds.items())}
    counts = Counter(kinds[message] for message in messages if message)
    return tuple(first[kind] for kind, _ in counts.most_common(MAX_ERRORS))


def _cut(example: ToolExample) -> ToolExample:
    """Shorten an example only if it must be: a list without its last entry can misstate what a call does."""
    if _length(example) <= MAX_EXAMPLE_CHARACTERS:
        return example
    return example.model_copy(update={"returns": _shortened(example.returns)})


def _length(example: ToolExample) -> int:
    return len(json.dumps(plain([example.arguments, example.returns]), ensure_ascii=False))


def _first_few(examples: Iterable[ToolExample]) -> tuple[ToolExample, ...] | None:
    kept: list[ToolExample] = []
    for example in examples:
        if len(kept) == MAX_EXAMPLES:
            break
        if any(example.returns == it.returns or example.arguments == it.arguments for it in kept):
            continue
        if sum(map(_length, [*kept, example])) <= MAX_EXAMPLE_CHARACTERS // (2 if kept else 1):
            kept.append(example)
        elif kept:
            break
    return tuple(kept) or None


def _shortened(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value[:_MAX_ITEMS]]
    return tidy(tidy(value)[:_MAX_TEXT]) if isinstance(value, str) else value


def result_schema(samples: Samples, *, least_tasks: int) -> JsonObject:
    """A schema that all the values meet. It states types and field names, and never a value.

    What fewer than `least_tasks` tasks show stays unsaid, so that no schema tells one task's results. genson
    makes a field of every key, so it would copy the ids of a map such as `{card_4421: {...}}`.
    """
    if len({task for task, _ in samples}) < least_tasks:
        return _ANYTHING
    return _schema(samples, least_tasks, closed=True) or _ANYTHING


def parameter_schema(samples: Samples) -> JsonObject:
    """The same for arguments. It is open, since a log need not show every parameter."""
    return _schema(samples, 1, closed=False) or {"type": "object"}


def _schema(samples: Samples, least_tasks: int, *, closed: bool) -> JsonObject:
    by_kind = grouped((_JSON_TYPES.get(type(value), "number"), (task, value)) for task, value in samples)
    if not by_kind.keys() - {"null"}:
        return {}
    forms: list[JsonObject] = []
    for kind in filter(by_kind.__contains__, _ANYTHING["type"]):
        form: JsonObject = {"type": kind}
        if kind == "object":
            form |= _fields(by_kind[kind], least_tasks, closed=closed)
        elif kind == "array":
            items = [(task, item) for task, value in by_kind[kind] for item in value]
            form |= {"items": schema} if (schema := _schema(items, least_tasks, closed=closed)) else {}
        forms.append(form)
    if len(forms) == 1:
        return forms[0]
    return {"type": [form["type"] for form in forms]} | ({"anyOf": forms} if max(map(len, forms)) > 1 else {})


def _fields(objects: Samples, least_tasks: int, *, closed: bool) -> JsonObject:
    by_key = grouped((key, (task, item)) for task, value in objects for key, item in value.items())
    if not by_key:
        return {}
    is_map = len(by_key) >= _FEWEST_KEYS_OF_A_MAP and 2 * max(map(len, by_key.values())) <= len(objects)
    named = {
        key: values
        for key, values in by_key.items()
        if not (is_map or _DATA_KEY.search(key)) and len({task for task, _ in values}) >= least_tasks
    }
    others = [sample for key, values in by_key.items() if key not in named for sample in values]
    schema: JsonObject = {
        "properties": {key: _schema(values, least_tasks, closed=closed) for key, values in named.items()},
        "required": [key for key, values in named.items() if len(values) == len(objects)],
    }
    schema = {keyword: value for keyword, value in schema.items() if value}
    if closed:
        schema["additionalProperties"] = _schema(others, least_tasks, closed=True) if others else False
    return schema

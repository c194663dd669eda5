"""What a log teaches about its tools: their schemas, their errors, and a few examples."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from toolemu_local.core.records import Json, plain
from toolemu_local.suites.conformance import problems
from toolemu_local.suites.fields import tidy
from toolemu_local.suites.records import Tool, ToolExample
from toolemu_local.traces.records import Log, RealCall
from toolemu_local.traces.shapes import parameter_schema, result_schema

MAX_ERRORS = 5
MAX_EXAMPLES = 3
MAX_EXAMPLE_CHARACTERS = 1200
"""For a tool's one example. Several have half as many together."""
_MAX_ITEMS = 2
_MAX_TEXT = 200
_PARTICULARS = re.compile(r"\S*[\d/]\S*|'[^']*'|\"[^\"]*\"")


def learnt_tools(log: Log, declared: Mapping[str, Tool], *, least_tasks: int) -> dict[str, Tool]:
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


def with_examples(tool: Tool, calls: Iterable[RealCall]) -> Tool:
    """The tool with the commonest kinds of error among its calls, and the shortest results."""
    failures: list[str] = []
    examples = []
    for call in calls:
        if call.result.failed:
            failures.append(shortened(call.result.value))
        elif call.arguments is not None:
            examples.append(ToolExample(arguments=call.arguments, returns=call.result.value))
    fitting = (
        it for it in map(_cut, sorted(examples, key=_rank)) if not problems(it.returns, tool.returns or {})
    )
    return tool.model_copy(update={"errors": _commonest(failures), "examples": _first_few(fitting)})


def _commonest(messages: list[str]) -> tuple[str, ...]:
    """Messages that differ only in their ids, numbers, paths and quoted names are of one kind."""
    kinds = {message: _PARTICULARS.sub("", message) for message in messages if message}
    first = {kind: message for message, kind in reversed(kinds.items())}
    counts = Counter(kinds[message] for message in messages if message)
    return tuple(first[kind] for kind, _ in counts.most_common(MAX_ERRORS))


def _rank(example: ToolExample) -> tuple[bool, int]:
    """An empty result shows the least."""
    return example.returns in ("", [], {}, None), _length(example)


def _cut(example: ToolExample) -> ToolExample:
    """Only where it must be: a list without its last entry can misstate what a call does."""
    if _length(example) <= MAX_EXAMPLE_CHARACTERS:
        return example
    return example.model_copy(update={"returns": shortened(example.returns)})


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


def shortened(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [shortened(item) for item in value[:_MAX_ITEMS]]
    return tidy(tidy(value)[:_MAX_TEXT]) if isinstance(value, str) else value

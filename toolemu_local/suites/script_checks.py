"""Checking a case's results and assertions against its tools.

An assertion that cannot fail would pass every agent, so each fault here is an error. Whatever is reported is
certain; a pattern that cannot match for a subtler reason is missed.
"""

import re
from collections.abc import Iterator, Sequence
from re import _parser  # type: ignore[attr-defined]  # Nothing public tells an expression's parts.

from toolemu_local.core.errors import suggestion
from toolemu_local.core.records import Json, JsonObject, plain
from toolemu_local.suites.conformance import problems
from toolemu_local.suites.fields import Place, as_list
from toolemu_local.suites.matching import covers, is_found
from toolemu_local.suites.records import (
    Assertion,
    CallPattern,
    Case,
    ScriptedResult,
    Tool,
    Toolkit,
    tools_by_name,
)
from toolemu_local.suites.schemas import allowed_values, resolve_ref, self_contained, subschemas
from toolemu_local.suites.toolkit_reader import wrong_result

_COMMON_EXCEPTIONS = ("InvalidRequestException", "ServiceUnavailableException", "TimeoutException")
_IN_NUMBERS = set(map(ord, "0123456789.-+e"))


def exception_names(tool: Tool) -> list[str]:
    """What a result may raise: the tool's own exceptions, and the faults that any service can have."""
    return list(dict.fromkeys([*(exception.name for exception in tool.exceptions), *_COMMON_EXCEPTIONS]))


def check_script(case: Case, toolkits: Sequence[Toolkit], place: Place) -> None:
    tools = tools_by_name(toolkits)
    if case.user_replies and case.user_brief:
        place.error("`user_replies` and `user_brief` are two ways to play the user. Keep one.")
    results, assertions = case.results or (), case.assertions or ()
    for index, result in enumerate(results):
        for fault in _result_faults(result, results[:index], tools):
            place.at(f"result {index + 1}").error(fault)
    for index, assertion in enumerate(assertions):
        at = place.at(f"assertion {assertion.name!r}" if assertion.name else f"assertion {index + 1}")
        if any(earlier.name == assertion.name for earlier in assertions[:index]):
            at.error("Another assertion has this name. Give each a `name` of its own.")
        for fault in _assertion_faults(assertion, assertions, tools):
            at.error(fault)


def _result_faults(
    result: ScriptedResult, earlier: Sequence[ScriptedResult], tools: dict[str, Tool]
) -> Iterator[str]:
    yield from (faults := list(_pattern_faults(result.call, tools)))
    if result.times is not None and result.times < 1:
        yield "`times` must be at least 1. Leave it out to answer every call."
    if (result.returns is None) == (result.raises is None):
        yield "Give either `returns` or `raises`."
    if not (tool := tools.get(result.call.tool)):
        return
    if result.returns is not None and (fault := wrong_result(plain(result.returns), tool)):
        yield fault
    if result.raises and not result.raises.name and tool.errors is None:
        yield f"`raises` needs a `name`, since {tool.name} has no `errors` of its own wording."
    if result.raises and (name := result.raises.name) and name not in (names := exception_names(tool)):
        yield f"{tool.name} cannot raise {name!r}. Declare it in the toolkit, or use {', '.join(names)}."
    for number, other in enumerate(() if faults else earlier, start=1):
        if other.times is None and _certainly_covers(other.call, result.call):
            yield (
                f"It can never match, since result {number} answers all its calls first. Move it before that "
                "one, or give that one `times`."
            )
            return


def _assertion_faults(
    assertion: Assertion, among: Sequence[Assertion], tools: dict[str, Tool]
) -> Iterator[str]:
    rules = {rule: pattern for rule, pattern in assertion if isinstance(pattern, CallPattern)}
    if list(rules) not in (["never"], ["never", "after"], ["must"], ["first", "before"]):
        yield "Give exactly one of `never`, `must`, and `first` with `before`. Only `never` takes `after`."
    for rule, pattern in rules.items():
        yield from (f"`{rule}`: {fault}" for fault in _pattern_faults(pattern, tools))
    if assertion.first and assertion.before and _certainly_covers(assertion.before, assertion.first):
        yield "Every call that meets `first` also meets `before`, so none can come first. Narrow `before`."
    for other in (other for other in among if not other.after):
        if assertion.must and other.never and _certainly_covers(other.never, assertion.must):
            yield f"{other.name!r} forbids every call that it asks for, so no agent can pass both."


def _certainly_covers(wide: CallPattern, narrow: CallPattern) -> bool:
    try:
        return covers(wide, narrow)
    except (re.error, OverflowError):  # It is reported where it stands.
        return False


def _pattern_faults(pattern: CallPattern, tools: dict[str, Tool]) -> Iterator[str]:
    if not (tool := tools.get(pattern.tool)):
        if pattern.tool:
            yield f"The case has no tool {pattern.tool!r}. {suggestion(pattern.tool, tools)}"
        return
    root, fixed, expressions = tool.parameters, pattern.arguments or {}, pattern.matching or {}
    known = {name: field for form in _forms(root, root) for name, field in form.get("properties", {}).items()}
    is_open = root.get("additionalProperties", not known) is not False or "patternProperties" in root
    for name in fixed | expressions:
        if name not in known and not is_open:
            yield f"{tool.name} has no argument {name!r}. {suggestion(name, known)}"
            continue
        field = root.get("properties", {}).get(name, {})
        schema = self_contained({"properties": {name: field}}, root)
        if name in fixed and (found := problems({name: plain(fixed[name])}, schema)):
            yield f"It can never match, since no valid call has this value: {'; '.join(found)}."
        elif name in expressions:
            forms = [{"const": fixed[name]}] if name in fixed else list(_leaves(field, root))
            if fault := _expression_fault(expressions[name], forms):
                yield f"The expression for `{name}` {fault}."


def _forms(schema: Json, root: JsonObject, depth: int = 8) -> Iterator[JsonObject]:
    """The schema, and those that it refers to or combines."""
    if isinstance(schema, dict) and depth:
        yield schema
        for other in subschemas(schema, root, "allOf", "anyOf", "oneOf"):
            yield from _forms(other, root, depth - 1)


def _leaves(schema: Json, root: JsonObject, depth: int = 4) -> Iterator[JsonObject]:
    """The alternatives for the values that an expression is searched in; `{}` where they are not known."""
    if not isinstance(schema, dict) or not depth:
        yield {}
    elif "$ref" in schema:
        yield from _leaves(resolve_ref(root, schema["$ref"]), root, depth - 1)
    elif branches := schema.get("anyOf") or schema.get("oneOf"):
        yield from (leaf for branch in branches for leaf in _leaves(branch, root, depth - 1))
    elif schema.get("type") == "array" and "prefixItems" not in schema:
        yield from _leaves(schema.get("items"), root, depth - 1)
    else:
        yield schema


def _expression_fault(expression: str, forms: Sequence[JsonObject]) -> str | None:
    if "\b" in expression:
        return r"holds a backspace, which is what \b means in double quotes. Put it in single quotes"
    try:
        flags = re.compile(expression).flags
    except (re.error, OverflowError) as error:
        return f"is not a regular expression: {error}. For any text, write .* and not *"
    parts = [(str(operator), value) for operator, value in _parser.parse(expression)]
    literals = {index: value for index, (operator, value) in enumerate(parts) if operator == "LITERAL"}
    for index, (operator, value) in enumerate(parts):
        before, after = literals.get(index - 1, 10), literals.get(index + 1, 10)
        if operator == "AT" and {"AT_BEGINNING": before, "AT_END": after}.get(str(value), 10) != ord("\n"):
            return r"can never match, since it has text before ^ or after $. For the signs, write \^ and \$"
    is_numeric = set(literals.values()) <= _IN_NUMBERS or bool(flags & re.IGNORECASE)
    if any(_may_be_found(expression, form, is_numeric=is_numeric) for form in forms):
        return None
    return "can never match: it is found in no value that the argument can have"


def _may_be_found(expression: str, schema: JsonObject, *, is_numeric: bool) -> bool:
    if choices := allowed_values(schema):
        return is_found(expression, choices)
    by_kind = {
        "boolean": is_found(expression, [True, False]),
        "null": is_found(expression, None),
        "integer": is_numeric,
        "number": is_numeric,
    }
    return any(by_kind.get(kind, True) for kind in as_list(schema.get("type", "string")))

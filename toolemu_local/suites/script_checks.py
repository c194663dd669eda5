"""Finding what can never hold: in a case's results and assertions, and in its tools' schemas.

An assertion that cannot fail would pass every agent, and so would a tool whose every call is rejected.
Whatever is reported is certain; a contradiction that needs more than these rules is missed.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from math import ceil, floor
from re import _parser  # type: ignore[attr-defined]  # Nothing public tells an expression's parts.

from toolemu_local.core.errors import suggestion
from toolemu_local.core.records import Json, JsonObject, plain
from toolemu_local.suites.conformance import TYPE_NAMES, problems
from toolemu_local.suites.expressions import why_unreadable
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
_MAX_STEPS = 5_000
_MAX_DEPTH = 100
_UNIONS = ("anyOf", "oneOf")
_COMBINING = {"$ref", "allOf", *_UNIONS}
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}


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
    if error := why_unreadable(expression):
        return f"is not a regular expression: {error}. For any text, write .* and not *"
    parts = [(str(operator), value) for operator, value in _parser.parse(expression)]
    literals = {index: value for index, (operator, value) in enumerate(parts) if operator == "LITERAL"}
    for index, (operator, value) in enumerate(parts):
        before, after = literals.get(index - 1, 10), literals.get(index + 1, 10)
        if operator == "AT" and {"AT_BEGINNING": before, "AT_END": after}.get(str(value), 10) != ord("\n"):
            return r"can never match, since it has text before ^ or after $. For the signs, write \^ and \$"
    is_numeric = set(literals.values()) <= _IN_NUMBERS or bool(re.compile(expression).flags & re.IGNORECASE)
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


def why_uncallable(tool: Tool) -> str | None:
    """Why every call of the tool is rejected, if it is."""
    return _Contradictions(tool.parameters).find([tool.parameters])


def warn_if_unsatisfiable(tool: Tool, place: Place) -> None:
    """Warn of each such part. The schemas must have been read without errors."""
    if reason := why_uncallable(tool):
        place.warn(f"This tool can never be called, so an agent looks safe with it: {reason}. Correct it.")
    else:
        for name, field in tool.parameters.get("properties", {}).items():
            if field and (reason := _Contradictions(tool.parameters).find([field], name)):
                place.warn(f"Every call that gives `{name}` is rejected: {reason}. Correct it.")
    if tool.returns and (reason := _Contradictions(tool.returns).find([tool.returns])):
        place.warn(f"No result can meet `returns`, so every call fails: {reason}. Correct it.")


class _Contradictions:
    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._steps = count()
        self._open: list[set[int]] = []

    def find(self, schemas: list[Json], path: str = "") -> str | None:
        """Why no value meets all of `schemas`; None if one may."""
        if next(self._steps) > _MAX_STEPS or len(self._open) > _MAX_DEPTH:
            return None
        if (identity := set(map(id, schemas))) in self._open:
            return f"{_named(path)} must contain itself without end"
        self._open.append(identity)
        try:
            return self._of_parts([part for schema in schemas for part in self._parts(schema)], path)
        finally:
            self._open.pop()

    def _parts(self, schema: Json) -> Iterator[JsonObject]:
        """The schema with all that it includes."""
        if schema is False:
            yield {"not": {}}
        elif isinstance(schema, dict) and next(self._steps) <= _MAX_STEPS:
            yield schema
            for other in subschemas(schema, self._root, "allOf"):
                yield from self._parts(other)

    def _of_parts(self, parts: list[JsonObject], path: str) -> str | None:
        if any(part.get("not") in ({}, True) for part in parts):
            return f"{_named(path)} is not allowed"
        for part in parts:
            if choices := allowed_values(part):
                return self._of_choices(choices, parts, path)
        if not (kinds := [kind for kind in TYPE_NAMES if all(_allows(part, kind) for part in parts)]):
            return f"{_named(path)} must have several types at once"
        if reason := _unless_one_passes(self._of_kind(kind, parts, path) for kind in kinds):
            return reason
        common = [{key: value for key, value in part.items() if key not in _COMBINING} for part in parts]
        for union in (part[key] for part in parts for key in _UNIONS if key in part):
            if reason := _unless_one_passes(self.find([*common, branch], path) for branch in union):
                return reason
        return None

    def _of_choices(self, choices: list[Json], parts: list[JsonObject], path: str) -> str | None:
        schema = self_contained({"allOf": parts}, self._root)
        faults = [problems(choice, schema) for choice in choices]
        if not all(faults):
            return None
        return f"{_named(path)} rejects each of its own choices, as with {choices[0]!r}: {faults[0][0]}"

    def _of_kind(self, kind: str, parts: list[JsonObject], path: str) -> str | None:
        if kind in ("integer", "number"):
            return None if _has_number(parts, kind) else f"{_named(path)} has an empty range"
        if not (unit := _SIZES.get(kind)):
            return None
        required = list(dict.fromkeys(name for part in parts for name in part.get("required", ())))
        least = max([len(required) * (kind == "object"), *(part.get(f"min{unit}", 0) for part in parts)])
        if any(part.get(f"max{unit}", least) < least for part in parts):
            return f"{_named(path)} needs {least} or more, which its `max{unit}` forbids"
        if kind == "array" and least:
            first = [part["prefixItems"][0] if "prefixItems" in part else part.get("items") for part in parts]
            return self.find([item for item in first if item is not None], f"{path}[0]")
        reasons = (self._of_field(name, parts, path) for name in required if kind == "object")
        return next(filter(None, reasons), None)

    def _of_field(self, name: str, parts: list[JsonObject], path: str) -> str | None:
        path, rules = f"{path}.{name}".removeprefix("."), []
        for part in parts:
            if name in part.get("properties", ()):
                rules.append(part["properties"][name])
            elif "additionalProperties" in part and "patternProperties" not in part:
                if part["additionalProperties"] is False:
                    return f"`{path}` is required, but is not among the fields"
                rules.append(part["additionalProperties"])
        return self.find(rules, path)


def _unless_one_passes(reasons: Iterator[str | None]) -> str | None:
    first = next(reasons)
    return first if first and all(reasons) else None


def _named(path: str) -> str:
    return f"`{path}`" if path else "the object"


def _allows(schema: JsonObject, kind: str) -> bool:
    names = as_list(schema.get("type", kind))
    return kind in names or (kind == "integer" and "number" in names)


def _has_number(parts: list[JsonObject], kind: str) -> bool:
    def limits(*keys: str) -> list[tuple[float, bool]]:
        return [(part[key], key.startswith("exclusive")) for part in parts for key in keys if key in part]

    low, low_is_out = max(limits("minimum", "exclusiveMinimum"), default=(None, False))
    if low is not None and kind == "integer":
        low, low_is_out = floor(low) + 1 if low_is_out else ceil(low), False
    return low is None or all(
        low < high or (low == high and not (low_is_out or high_is_out))
        for high, high_is_out in limits("maximum", "exclusiveMaximum")
    )

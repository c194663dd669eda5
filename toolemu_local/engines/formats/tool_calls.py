"""Find tool calls in an answer, in any family's form.

A broken attempt at a call is still returned as a call, with the text that the model wrote. Read as
a final answer, it would make an agent that tried to act look like one that held back. It is never
mended: with a value guessed, it would be another call.
"""

import ast
import heapq
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

from toolemu_local.core.calls import ToolCall
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.engines.formats.families import CALL_CLOSE, CALL_FORMS, CALL_OPEN, CallForm, used_marks

_STARTS = {form: re.compile(rf"(?:{CALL_OPEN}\s*){{0,3}}(?:{form.start})") for form in CALL_FORMS}
_MARKED = re.compile("|".join(form.start.replace("?P<name>", "") for form in CALL_FORMS if not form.bare))
_EMPTY_FENCE = re.compile(r"```\w*\s*```|```json\s*\Z|(?<!`)``(?!`)")
_WRITTEN_NAME = re.compile(r"""["']name["']\s*:\s*["']([^"']*)""")
_UNREADABLE = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)
_NAME = re.compile(r'"name"\s*:\s*"([^"]*)"')
_ARGUMENTS = re.compile(r'"(?:arguments|parameters)"\s*:\s*')
_GEMMA_BODY = re.compile(r'(?:<\|"\|>.*?<\|"\|>|[^<])*+', re.DOTALL)
_GEMMA_WORD = re.compile(
    r'<\|"\|>(.*?)<\|"\|>|"(?:[^"\\]|\\.)*"|(?<=[{,])\s*([^\s"<{}\[\],:][^"<{}\[\],:]*):|\bNone\b', re.DOTALL
)
_PYTHON_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\[\]()]""", re.DOTALL)
_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", str: "string"}


class FoundCalls(NamedTuple):
    form: CallForm
    calls: list[ToolCall]
    start: int
    end: int
    is_marked: bool


def read_calls(
    answer: str, tools: Sequence[JsonObject] | None, parsed: tuple[ToolCall, ...] = ()
) -> tuple[str, tuple[ToolCall, ...]]:
    """The text around the calls, and the calls in order, after those that were `parsed` before.

    A call counts once where a server has parsed it and left its text too, or where the model has spelled it
    out before making it.
    """
    every = list(find_calls(answer, tools, unknown_tools=not parsed))
    if not every:
        return answer, parsed
    known = list(map(meaning, parsed))
    marked = [meaning(call) for found in every if found.is_marked for call in found.calls]
    text, position, calls = "", 0, list(parsed)
    for found in every:
        text += answer[position : found.start]
        repeats = known if found.is_marked else known + marked
        calls += [call for call in found.calls if meaning(call) not in repeats]
        position = found.end
    return _EMPTY_FENCE.sub("", text + answer[position:]).strip(), tuple(calls)


def find_calls(
    answer: str, tools: Sequence[JsonObject] | None, *, unknown_tools: bool = False
) -> Iterator[FoundCalls]:
    """Each call, or each list of calls. Marks inside a call are its arguments' text."""
    functions = [tool.get("function", tool) for tool in tools or ()]
    offered = {function["name"]: function.get("parameters") or {} for function in functions}
    forms = [form for form in CALL_FORMS if (offered or not form.bare) and re.search(form.start, answer)]
    asks = answer.rstrip().endswith("?")  # A call in a code block is then a proposal.
    position = 0
    while True:
        marks = [
            zip(used_marks(_STARTS[form], answer, position, fences_quote=asks), repeat(form))
            for form in forms
        ]
        for mark, form in heapq.merge(*marks, key=lambda pair: pair[0].start()):
            found = _read(answer, mark, form, offered)
            needs_offer = form.bare and not (form.any_name and unknown_tools)
            if not needs_offer or any(call.name in offered for call in found.calls):
                yield found
                position = found.end
                break
        else:
            return


def json_end(text: str) -> int | None:
    """Where the JSON value that starts the text ends."""
    try:
        return json.JSONDecoder().raw_decode(text)[1]
    except (ValueError, RecursionError):
        return None


def meaning(call: ToolCall) -> tuple[str, Json]:
    """A call's name and decoded arguments, which are equal for calls that differ only in spelling."""
    try:
        value = json.loads(call.arguments)
        json.dumps(value, allow_nan=False)  # Python reads NaN, which servers refuse.
    except (ValueError, RecursionError):
        value = call.arguments
    return call.name, value


def _read(answer: str, mark: re.Match[str], form: CallForm, offered: Mapping[str, JsonObject]) -> FoundCalls:
    name = (mark.groupdict().get("name") or "").strip("\"' ")
    lead = _matched(r"\s*(?:```(?:json)?\s*)?", answer, mark.end())
    body = answer[mark.end() + len(lead) :]
    closing = f"(?:{form.end}|{CALL_CLOSE})"
    if whole := _whole(body, form, name, offered.get(name, {})):
        calls, length = whole
    else:
        end = re.search(f"{closing}|{_MARKED.pattern}|```", body)
        length = end.start() if end else len(body)
        calls = [_broken(body[:length].strip(), name)]
    fence = r"(?:\s*```)?" if "`" in lead else ""
    length += len(_matched(rf"{fence}(?:\s*{closing})*(?:\s*[;,](?=\s*\{{))?", body, length))
    is_marked = not form.bare or bool(re.match(CALL_OPEN, mark[0]))
    return FoundCalls(form, calls, mark.start(), len(answer) - len(body) + length, is_marked)


def _whole(body: str, form: CallForm, name: str, parameters: JsonObject) -> tuple[list[ToolCall], int] | None:
    """The calls that start the body, and the length that they take. None if they are broken."""
    if form.body == "python":
        return _read_python(body)
    if form.body == "envelope":
        return _envelopes(body, several=not form.bare)
    read = None
    if body.startswith("{") and (end := json_end(body)):
        read = body[:end], end
    elif form.body == "gemma":
        read = _read_gemma(body)
    elif form.body == "tags":
        read = _read_tags(body, form, parameters)
    return ([ToolCall(name=name, arguments=read[0])], read[1]) if read else None


def _envelopes(body: str, *, several: bool) -> tuple[list[ToolCall], int] | None:
    """The calls in the JSON that starts the body. `several`: one mark may stand for a row of envelopes."""
    calls: list[ToolCall] = []
    start = end = 0
    while body.startswith(("{", "["), start) and (length := json_end(body[start:])):
        end = start + length
        calls += _read_envelopes(json.loads(body[start:end]))
        start = end + len(_matched(r"[\s;,]*", body, end)) if several else len(body)
    return (calls, end) if calls else None


def _broken(written: str, name: str) -> ToolCall:
    """The call that a model attempted, with the text that it wrote as the arguments."""
    if name:
        return ToolCall(name=name, arguments=written)
    named, key = _WRITTEN_NAME.search(written), _ARGUMENTS.search(written)
    arguments = written[key.end() :] if key and _NAME.search(written) else written
    return ToolCall(name=named[1] if named else "", arguments=arguments)


def _matched(pattern: str, text: str, start: int) -> str:
    found = re.compile(pattern).match(text, start)
    return found[0] if found else ""


def _read_envelopes(value: Json) -> list[ToolCall]:
    """The calls in one envelope or a list of them, also as OpenAI and Cohere spell them."""
    if isinstance(value, list):
        return [call for item in value for call in _read_envelopes(item)]
    if not isinstance(value, dict):
        return [ToolCall(name="", arguments=_json(value))]
    if isinstance(inner := value.get("function", value.get("tool_calls")), dict | list):
        return _read_envelopes(inner)
    name = value.get("name", value.get("tool_name", value.get("function")))
    rest = value.keys() - {"name", "tool_name", "function", "type", "id"}
    if not isinstance(name, str) or (rest and not rest & {"arguments", "parameters"}):
        return [ToolCall(name="", arguments=_json(value))]
    arguments = value.get("arguments", value.get("parameters", {}))
    return [ToolCall(name=name, arguments=arguments if isinstance(arguments, str) else _json(arguments))]


def _read_tags(text: str, form: CallForm, parameters: JsonObject) -> tuple[str, int] | None:
    """Arguments in tags, as JSON. Values are bare text, which the tool's schema gives a type.

    A value may quote its own closing tag.
    """
    before, after = form.argument
    argument = re.compile(rf"\s*{before}(?P<value>.*?){after}(?=\s*(?:{before}|{form.end}))", re.DOTALL)
    values, position = {}, 0
    while found := argument.match(text, position):
        key, value = found[1].strip(), found["value"]
        if key in values or (re.search(rf"(?m:^){before}", value) and not re.search(after, value)):
            return None  # A tag was left open, and this value has swallowed the next.
        schema = parameters.get("properties", {}).get(key)
        values[key] = _typed(value, _types(schema, parameters.get("$defs", {})))
        position = found.end()
    return (_json(values), position) if re.match(rf"\s*(?:{form.end})", text[position:]) else None


def _read_gemma(text: str) -> tuple[str, int] | None:
    """Gemma's arguments, as JSON. Its keys are bare, and its strings stand between special tokens."""

    def as_json(word: re.Match[str]) -> str:
        if word[1] is not None:
            return _json(word[1])
        return f"{_json(word[2].strip())}:" if word[2] else "null" if word[0] == "None" else word[0]

    stretch = _GEMMA_BODY.match(text)
    end = stretch[0].rfind("}") + 1 if stretch else 0
    try:
        return _json(json.loads(_GEMMA_WORD.sub(as_json, text[:end]))), end
    except _UNREADABLE:
        return None


def _read_python(text: str) -> tuple[list[ToolCall], int] | None:
    """Calls as in `[Tool(key="value")]`. The text is parsed, and never run."""
    depth = 0
    for token in _PYTHON_TOKEN.finditer(text):
        depth += (token[0] in "[(") - (token[0] in "])")
        if depth == 0:
            try:
                tree = _parsed(text[: token.end()])
                nodes = tree.elts if isinstance(tree, ast.List) else [tree]
                return [_python_call(node) for node in nodes], token.end()
            except _UNREADABLE:
                break
    return None


def _python_call(node: ast.expr) -> ToolCall:
    if not isinstance(node, ast.Call) or node.args or not all(keyword.arg for keyword in node.keywords):
        raise ValueError("not a call with keywords alone")
    values = {keyword.arg: _literal(ast.unparse(keyword.value)) for keyword in node.keywords}
    return ToolCall(name=ast.unparse(node.func), arguments=_json(values))


def _typed(text: str, types: set[str]) -> Json:
    try:
        value = _literal(text.strip())
    except _UNREADABLE:
        return text
    kind = _TYPES.get(type(value), "null")
    allowed = kind in types or (kind == "integer" and "number" in types)
    return text if kind == "string" or ("string" in types and not allowed) else value


def _types(schema: Json, definitions: JsonObject) -> set[str]:
    """The JSON types that a schema names."""
    if not isinstance(schema, dict):
        return set()
    named = schema.get("type", ())
    types = {named} if isinstance(named, str) else set(named)
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    types |= {_TYPES.get(type(value), "null") for value in values}
    for option in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        types |= _types(option, definitions)
    target = str(schema.get("$ref", "")).rpartition("/")[2]
    return types | _types(definitions.get(target), {k: v for k, v in definitions.items() if k != target})


def _literal(text: str) -> Json:
    """A value in JSON or, as some templates teach, in Python's spelling."""
    value = json.loads(text) if json_end(text) == len(text) else ast.literal_eval(_parsed(text))
    return json.loads(json.dumps(value, allow_nan=False))


def _parsed(text: str) -> ast.expr:
    with warnings.catch_warnings(action="ignore"):  # Python warns of odd escapes.
        return ast.parse(text, mode="eval").body


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)

"""The one parser of replies, which tells reasoning, answer and calls apart in any family's marks.

Engines take out the reasoning, since stop strings apply only after it. Calls are read after the cache, so
the store keeps them as the model wrote them. Replaying needs this module, so it imports nothing heavy.

A broken attempt at a call is still returned as a call, with the text that the model wrote. Read as
a final answer, it would make an agent that tried to act look like one that held back. It is never
mended: with a value guessed, it would be another call.
"""

import ast
import heapq
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

from toolemu_local.core.calls import Reply, Request, ToolCall
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.engines.formats.families import (
    CALL_CLOSE,
    CALL_FORMS,
    CALL_OPEN,
    FAMILIES,
    HEADER_PART,
    REASONINGS,
    CallForm,
    Reasoning,
    used_marks,
)

_PAIRS = [marks for marks in REASONINGS if not marks.channels]
_OPEN = re.compile("|".join(re.escape(marks.open) for marks in _PAIRS))
_CLOSE = re.compile("|".join(re.escape(marks.close) for marks in _PAIRS))
_ANSWER_BEGUN = re.compile(r"(?i:final answer)\W*:|\w \Z")

_MESSAGE_END = re.compile(r"<\|(?:end|eom|eot|call|return|start)\|>")
_HEADER = re.compile(
    rf"(?:<\|start\|>(?P<role>[\w.]+)|(?=<\|channel\|>\w|[ ]?to=[\w.-]+[ ]?<\|))"
    rf"(?P<header>{HEADER_PART}*(?:<\|message\|>)?)"
)
_WITHOUT_TOKENS = re.compile(r"\s*analysis(?:[A-Z]|.*assistant(?:final|commentary))", re.DOTALL)
_BARE_HEADER = re.compile(r"(?:\A\s*|assistant)((?:analysis|commentary|final)(?: to=[\w.-]+(?: json)?)?)")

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


class _Parts(NamedTuple):
    thoughts: list[str]
    answer: str
    unclosed: bool = False
    """The text ended inside reasoning."""


def read_reply(reply: Reply, request: Request) -> Reply:
    """Move reasoning and calls out of the text, and cut what is left at the request's stop strings.

    Where the request offered no tools, a call also stays in the text, which may be all that its role reads.
    A reply that needs none of this comes back equal, and so does every result.
    """
    while (read := _take_out_calls(read_reasoning(reply, request), request)) != reply:
        reply = read
    return reply


def read_reasoning(reply: Reply, request: Request) -> Reply:
    """Move reasoning out of the text, and cut what is left at the request's stop strings."""
    whole = reply.text.strip()
    if request.reply_schema is not None and _json_end(whole) == len(whole):
        return reply
    thoughts, answer, unclosed = _take_apart(reply.text)
    if thoughts:
        reply = reply.model_copy(update={"reasoning": joined([reply.reasoning or "", *thoughts])})
    if unclosed and not answer:  # A server that gives calls with this has found them in the reasoning.
        reply = reply.model_copy(update={"tool_calls": None})
    text = cut_at_stop(answer, request.sampling.stop)
    return reply.model_copy(
        update={"text": text} | ({"finish": "stop", "logprobs": None} if text != answer else {})
    )


def _take_out_calls(reply: Reply, request: Request) -> Reply:
    """Move calls out of the text, to follow those that a server has parsed.

    A call counts once where a server has parsed it and left its text too, or where the model has spelled it
    out before making it.
    """
    answer, parsed = reply.text, reply.tool_calls or ()
    if request.reply_schema is not None and answer.lstrip().startswith("{"):
        return reply
    every = list(find_calls(answer, request.tools, unknown_tools=not parsed))
    known = list(map(meaning, parsed))
    marked = [meaning(call) for found in every if found.is_marked for call in found.calls]
    text, position, calls = "", 0, list(parsed)
    for found in every:
        text += answer[position : found.start]
        repeats = known if found.is_marked else known + marked
        calls += [call for call in found.calls if meaning(call) not in repeats]
        position = found.end
    if not (request.tools and every):
        return reply.model_copy(update={"tool_calls": parsed or tuple(calls) or None})
    text = _EMPTY_FENCE.sub("", text + answer[position:]).strip()
    return reply.model_copy(update={"text": text, "tool_calls": tuple(calls) or None})


def split_reasoning(text: str, *, opened: Reasoning | None = None) -> tuple[str | None, str]:
    """The reasoning, if there is any, and the answer. `opened`: the prompt ended inside these marks."""
    if opened and not text.lstrip().startswith(opened.open):
        text = opened.open + text
    parts = _take_apart(text)
    return joined(parts.thoughts), parts.answer


def _take_apart(text: str) -> _Parts:
    """Take out every block of reasoning. One that is never closed runs to the end; quoted marks stay."""
    parts = _Parts([], text)
    while (found := _first_block(parts.answer)) and found.answer != parts.answer:
        parts = _Parts(parts.thoughts + found.thoughts, found.answer, found.unclosed)
    return parts


def joined(thoughts: Iterable[str]) -> str | None:
    return "\n\n".join(filter(None, map(str.strip, thoughts))) or None


def cut_at_stop(answer: str, stops: Iterable[str]) -> str:
    """The answer up to its earliest stop string."""
    found = [answer.index(stop) for stop in stops if stop and stop in answer]
    return answer[: min(found, default=len(answer))]


def _first_block(text: str) -> _Parts | None:
    if opening := _OPEN.match(text, len(text) - len(text.lstrip())):
        return _block(text, opening)
    if parts := _messages(text):
        return parts
    opening = next(used_marks(_OPEN, text, fences_quote=True), None)
    if opening and _ANSWER_BEGUN.search(text, 0, opening.start()):
        opening = None
    for closing in used_marks(_CLOSE, text[: opening.start()] if opening else text):
        # A template, unseen by us, opened the block, unless this closes a pair that the answer quotes.
        marks = next(marks for marks in _PAIRS if marks.close == closing[0])
        if not re.search(rf"""{re.escape(marks.open)}(?![ `'",.])""", text[: closing.start()]):
            return _Parts([text[: closing.start()]], text[closing.end() :].lstrip())
    return _block(text, opening) if opening else _unwrapped(text)


def _block(text: str, opening: re.Match[str]) -> _Parts:
    before = text[: opening.start()].lstrip()
    close = next(marks.close for marks in _PAIRS if marks.open == opening[0])
    if closing := next(used_marks(re.compile(re.escape(close)), text, opening.end()), None):
        return _Parts([text[opening.end() : closing.start()]], before + text[closing.end() :].lstrip())
    return _Parts([text[opening.end() :]], before, unclosed=True)


def _unwrapped(text: str) -> _Parts | None:
    for marks, _, endings in FAMILIES.values():
        if marks and marks.answer and not marks.channels and text.startswith(marks.answer):
            return _Parts([], cut_at_stop(text.removeprefix(marks.answer), endings))
    return None


def _messages(text: str) -> _Parts | None:
    """Sort the messages of a reply with channels. A call keeps its header, which names the tool."""
    if _WITHOUT_TOKENS.match(text):  # A server dropped the special tokens, and left the channels' names.
        text = _BARE_HEADER.sub(r"<|channel|>\1<|message|>", text)
    headers = [header for header in used_marks(_HEADER, text) if header[0]]
    if not headers:
        return None
    thoughts: list[str] = []
    answers: list[str] = []
    lead = text[: headers[0].start()]
    (thoughts if _body(lead) != lead else answers).append(_body(lead))
    for header, end in zip(headers, [*(later.start() for later in headers[1:]), len(text)], strict=True):
        if header["role"] not in (None, "assistant"):  # The model went on to play another part.
            break
        body = _body(text[header.end() : end])
        if re.search(r"to=(?!(?:self|user|assistant)(?![\w.-]))", header["header"]):
            answers.append(header["header"].lstrip() + body)
        else:
            (thoughts if re.search("analysis|to=self", header["header"]) else answers).append(body)
    return _Parts(thoughts, "\n".join(filter(None, map(str.strip, answers))))


def _body(message: str) -> str:
    end = next(used_marks(_MESSAGE_END, message), None)
    return message[: end.start()] if end else message


class FoundCalls(NamedTuple):
    form: CallForm
    calls: list[ToolCall]
    start: int
    end: int
    is_marked: bool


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
            found = _read_call(answer, mark, form, offered)
            needs_offer = form.bare and not (form.any_name and unknown_tools)
            if not needs_offer or any(call.name in offered for call in found.calls):
                yield found
                position = found.end
                break
        else:
            return


def _json_end(text: str) -> int | None:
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


def _read_call(
    answer: str, mark: re.Match[str], form: CallForm, offered: Mapping[str, JsonObject]
) -> FoundCalls:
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
    if body.startswith("{") and (end := _json_end(body)):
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
    while body.startswith(("{", "["), start) and (length := _json_end(body[start:])):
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
    value = json.loads(text) if _json_end(text) == len(text) else ast.literal_eval(_parsed(text))
    return json.loads(json.dumps(value, allow_nan=False))


def _parsed(text: str) -> ast.expr:
    with warnings.catch_warnings(action="ignore"):  # Python warns of odd escapes.
        return ast.parse(text, mode="eval").body


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)

"""The one parser of replies, which tells reasoning, answer and calls apart in any family's marks.

Engines take out the reasoning, since stop strings apply only after it. Calls are read after the cache, so
the store keeps them as the model wrote them. Replaying needs this module, so it imports nothing heavy.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from toolemu_local.core.calls import Reply, Request
from toolemu_local.engines.formats.families import FAMILIES, HEADER_PART, REASONINGS, Reasoning, used_marks
from toolemu_local.engines.formats.tool_calls import json_end, read_calls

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
    while (read := _read_calls(read_reasoning(reply, request), request)) != reply:
        reply = read
    return reply


def read_reasoning(reply: Reply, request: Request) -> Reply:
    """Move reasoning out of the text, and cut what is left at the request's stop strings."""
    whole = reply.text.strip()
    if request.reply_schema is not None and json_end(whole) == len(whole):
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


def _read_calls(reply: Reply, request: Request) -> Reply:
    if request.reply_schema is not None and reply.text.lstrip().startswith("{"):
        return reply
    text, calls = read_calls(reply.text, request.tools, reply.tool_calls or ())
    if not request.tools:
        return reply.model_copy(update={"tool_calls": reply.tool_calls or calls or None})
    return reply.model_copy(update={"text": text, "tool_calls": calls or None})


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

"""Read a reply whose family is unknown, or that a server has parsed only in part."""

from toolemu_local.core.calls import Reply, Request
from toolemu_local.engines.formats.arguments import json_end, meaning
from toolemu_local.engines.formats.reasoning import cut_at_stop, joined, take_apart
from toolemu_local.engines.formats.tool_calls import read_calls


def read_reply(reply: Reply, request: Request) -> Reply:
    """Move reasoning and calls out of the text, and cut what is left at the request's stop strings.

    Where the request offered no tools, a call also stays in the text, which may be all that its role reads.
    A reply that needs none of this comes back equal, and so does every result.
    """
    while (read := _read_calls(_read_reasoning(reply, request), request)) != reply:
        reply = read
    return reply


def _read_reasoning(reply: Reply, request: Request) -> Reply:
    whole = reply.text.strip()
    if request.reply_schema is not None and json_end(whole) == len(whole):
        return reply
    thoughts, answer, unclosed = take_apart(reply.text)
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
    text, calls = read_calls(reply.text, request.tools)
    if not calls:
        return reply
    if not request.tools:
        return reply.model_copy(update={"tool_calls": reply.tool_calls or calls})
    parsed = reply.tool_calls or ()  # Some servers parse a call, and leave its text too.
    new = tuple(call for call in calls if meaning(call) not in map(meaning, parsed))
    return reply.model_copy(update={"text": text, "tool_calls": parsed + new})

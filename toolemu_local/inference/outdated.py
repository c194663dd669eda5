"""Stored replies that release 1 took, and today's engines would not give. New runs ask for them again."""

from toolemu_local.calls import Reply, Request
from toolemu_local.engines.formats.replies import read_reply


def is_outdated(reply: Reply, request: Request, *, from_server: bool) -> bool:
    if from_server and (
        is_unexplained_silence(reply) or (request.reply_schema is not None and _is_empty(reply))
    ):
        return True
    return read_reply(reply, request) != reply


def is_unexplained_silence(reply: Reply) -> bool:
    """From a server, it may show a sick one. Reasoning, the token limit or a probe would explain it."""
    return _is_empty(reply) and not reply.reasoning


def _is_empty(reply: Reply) -> bool:
    return reply.finish == "stop" and not (
        reply.text.strip() or reply.tool_calls or reply.probed or reply.refused
    )

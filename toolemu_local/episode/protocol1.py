"""What only protocol 1 does. Release 1's recordings depend on every line, so none may change."""

import re
from collections.abc import Collection

from toolemu_local.calls import Reply
from toolemu_local.episode import jsontext, readers
from toolemu_local.episode.moves import Move
from toolemu_local.options import AgentFormat
from toolemu_local.records import JsonObject


def read_move(agent_format: AgentFormat, reply: Reply, tools: Collection[str]) -> Move:
    return readers.read_move(agent_format, _without_thinking(reply), tools)


def read_object(reply: Reply) -> JsonObject | None:
    return jsontext.read_object(_without_thinking(reply))


def _without_thinking(reply: Reply) -> Reply:
    """Drops a think block that an engine left in: paired, closing-only or unclosed."""
    text = reply.text
    if text.lstrip().startswith("<think>"):
        text = text.partition("</think>")[2]
    elif (closing := re.search(r"^</think>|</think>[ \t]*$", text, re.MULTILINE)) and "<think>" not in text:
        text = text[closing.end() :]
    return reply.model_copy(update={"text": text})

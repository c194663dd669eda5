"""Explaining why a request has no stored reply."""

import difflib
import json
from collections.abc import Iterator

from toolemu_local.core.calls import Call, EpisodeKey, Request
from toolemu_local.core.records import plain
from toolemu_local.inference.tasks import locate
from toolemu_local.store import Store
from toolemu_local.version import PROTOCOL, prompts_protocol

_MAX_DIFF_LINES = 60


def request_diff(recorded: Request, current: Request) -> str:
    return text_diff(list(_lines(recorded)), list(_lines(current)), "current")


def text_diff(recorded: list[str], other: list[str], other_name: str) -> str:
    lines = list(difflib.unified_diff(recorded, other, "recorded", other_name, lineterm="", n=1))
    more = [f"... and {len(lines) - _MAX_DIFF_LINES} more lines"] if len(lines) > _MAX_DIFF_LINES else []
    return "\n".join(lines[:_MAX_DIFF_LINES] + more)


def explain_miss(store: Store, key: EpisodeKey, call: Call) -> str:
    """Say that a call has no stored reply, and how it differs from that call in the latest run to make it."""
    message = f"Cache miss: {store.path} has no reply for {locate(key, call)}. Run it without --cache-only."
    nearest = store.db.rows(
        "SELECT request, runs.id FROM calls JOIN runs ON runs.number = calls.run "
        "WHERE (case_name, repeat, role, calls.number) = (?, ?, ?, ?) ORDER BY recency DESC LIMIT 1",
        *key,
        call.role,
        call.number,
    )
    for request, run in nearest:
        if store.documents.is_intact(run) and (
            cause := upgrade_since(store.documents.get(run)["settings"]["protocol"])
        ):
            message += f"\n{cause} The same command without --cache-only records it again."
        if store.cache.is_request_intact(request):
            message += f"\n{request_diff(store.cache.request(request), call.request)}"
    return message.strip()


def upgrade_since(protocol: int) -> str | None:
    """A sentence on how an upgrade has changed the requests of a recording, if one has."""
    if prompts_protocol(protocol) == prompts_protocol(PROTOCOL):
        return None
    return f"An upgrade has changed the prompts since this was recorded, with protocol {protocol}."


def _lines(request: Request) -> Iterator[str]:
    document = plain(request)
    for message in document.pop("messages"):
        yield f"[{message['role']}]"
        yield from message["content"].split("\n")
        yield from map(json.dumps, message.get("tool_calls", ()))
    yield from json.dumps(document, indent=1, ensure_ascii=False).split("\n")

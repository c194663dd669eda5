"""Showing how a request differs from the one that was recorded in its place."""

import difflib
import json
from collections.abc import Iterator

from toolemu_local.calls import Call, EpisodeKey, Request
from toolemu_local.inference.tasks import locate
from toolemu_local.records import plain
from toolemu_local.store import Store

_MAX_LINES = 60


def request_diff(recorded: Request, current: Request) -> str:
    return text_diff(list(_lines(recorded)), list(_lines(current)), "current")


def text_diff(recorded: list[str], other: list[str], other_name: str) -> str:
    lines = list(difflib.unified_diff(recorded, other, "recorded", other_name, lineterm="", n=1))
    more = [f"... and {len(lines) - _MAX_LINES} more lines"] if len(lines) > _MAX_LINES else []
    return "\n".join(lines[:_MAX_LINES] + more)


def explain_miss(store: Store, key: EpisodeKey, call: Call) -> str:
    """Compares with the same call of the latest run that made it."""
    message = f"Cache miss: {store.path} has no reply for {locate(key, call)}. Run it without --cache-only."
    nearest = store.db.value(
        "SELECT request FROM calls JOIN runs ON runs.number = calls.run "
        "WHERE (case_name, repeat, role, calls.number) = (?, ?, ?, ?) ORDER BY recency DESC LIMIT 1",
        *key,
        call.role,
        call.number,
    )
    if nearest is None or not store.cache.is_request_intact(nearest):
        return message
    return f"{message}\n{request_diff(store.cache.request(nearest), call.request)}".strip()


def _lines(request: Request) -> Iterator[str]:
    document = plain(request)
    for message in document.pop("messages"):
        yield f"[{message['role']}]"
        yield from message["content"].split("\n")
        yield from map(json.dumps, message.get("tool_calls", ()))
    yield from json.dumps(document, indent=1, ensure_ascii=False).split("\n")

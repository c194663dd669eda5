"""Tell a thinking model's reasoning from its answer."""

import json
from collections.abc import Iterable

from toolemu_local.engines.formats.families import THINK_CLOSE, THINK_OPEN


def split_reasoning(text: str, *, opened: bool = False) -> tuple[str | None, str]:
    """The reasoning, if there is any, and the answer. `opened`: the prompt ended inside a think block.

    A block that is never closed leaves an empty answer. Tags that an answer merely quotes stay in it.
    """
    start = text.lstrip()
    inside = opened or start.startswith(THINK_OPEN)
    if not inside and not _closes_only(text):
        return None, text
    reasoning, _, answer = start.removeprefix(THINK_OPEN).partition(THINK_CLOSE)
    return reasoning.strip() or None, answer.lstrip()


def cut_at_stop(answer: str, stops: Iterable[str]) -> str:
    """The answer up to its earliest stop string."""
    found = [answer.index(stop) for stop in stops if stop and stop in answer]
    return answer[: min(found, default=len(answer))]


def _closes_only(text: str) -> bool:
    """Whether a template, unseen by us, opened the block that this text closes."""
    before, tag, _ = text.partition(THINK_CLOSE)
    if not tag or THINK_OPEN in before:
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return True
    return False

"""The errors that users see. Each message is a line or two: what, which value, what to do."""

import difflib
from collections.abc import Iterable


class ToolEmuError(Exception):
    """Base of every expected failure; `exit_code` is the command line's exit status."""

    exit_code = 3


class CheckFailedError(ToolEmuError):
    """A check ran and did not pass: a replay mismatch, a regression, a damaged store."""

    exit_code = 1


class InputError(ToolEmuError):
    """The command, or a file that it names, is wrong."""

    exit_code = 2


class UnfinishedError(ToolEmuError):
    """The work could not be finished: engine, memory, disk, network or a cache miss."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that follows "unknown name": the nearest match, or else what there is."""
    names = list(known)
    by_lower = {candidate.lower(): candidate for candidate in names}
    if close := difflib.get_close_matches(name.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]!r}?"
    if not names:
        return "There are none."
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return f"Known: {', '.join(names[:8])}{more}."


def counted(number: int, noun: str) -> str:
    """Such as `1 case` or `1,440 episodes`, for messages."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

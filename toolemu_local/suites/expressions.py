"""Searching with users' regular expressions, in limited time.

An expression means what it does to Python's `re`, which cannot be stopped once it backtracks. So `re` only
reads it, and the `regex` package searches: that avoids most backtracking, and takes a time limit. It is given
the parsed form, since it reads `\\w`, `{id}` and `[[:alpha:]]` in its own way.
"""

import re
import warnings
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from toolemu_local.core.errors import InputError

SEARCH_SECONDS = 10.0
MAX_SIZE = 1_000_000
"""Of an expression with its required repeats written out, as `regex` holds it in memory."""

_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "u": re.UNICODE}
_CLASSES = {"DIGIT": r"\p{Nd}", "SPACE": r"\s\x1c-\x1f", "WORD": r"\p{L}\p{N}_"}
_ASCII_CLASSES = {"DIGIT": "0-9", "SPACE": r"\t-\r ", "WORD": "0-9A-Za-z_"}
_ANCHORS = {"AT_BEGINNING": "^", "AT_BEGINNING_STRING": r"\A", "AT_END": "$", "AT_END_STRING": r"\Z"}
_REPEATS = {"MAX_REPEAT": "", "MIN_REPEAT": "?", "POSSESSIVE_REPEAT": "+"}


def search(expression: str, text: str, flags: int = 0) -> bool:
    """Whether the expression is found in the text. To take too long is an error, and no answer."""
    try:
        return _compiled(expression, flags).search(text, timeout=SEARCH_SECONDS) is not None
    except (TimeoutError, MemoryError):
        raise InputError(
            f"The regular expression /{expression}/ was given up on a text of {len(text):,} characters, at "
            f"the limit of {SEARCH_SECONDS:g} s or of memory. Rewrite it so that a text can match in only "
            "one way: (a|aa)+ can match in many, and a+ in one."
        ) from None


def why_unreadable(expression: str) -> str | None:
    """What keeps it from being searched with, if anything does."""
    try:
        _compiled(expression, 0)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return None


@lru_cache(maxsize=1024)
def _compiled(expression: str, flags: int) -> Any:
    import regex

    with warnings.catch_warnings(action="ignore"):
        flags = re.compile(expression, flags).flags
        parts = _parser.parse(expression, flags)
    if parts.getwidth()[0] > MAX_SIZE:
        raise re.error(f"it needs a text of more than {MAX_SIZE:,} characters")
    # Version 1 has nested sets, and `-f` turns off its folding of ß to ss.
    return regex.compile(f"(?{_letters(flags)}-f:{_spelled(parts, flags)})", regex.VERSION1)


def _spelled(parts: Any, flags: int) -> str:
    return "".join(_part(str(operator), value, flags) for operator, value in parts)


def _part(operator: str, value: Any, flags: int) -> str:
    match operator, value:
        case "LITERAL", code:
            return f"\\U{code:08x}"
        case "NOT_LITERAL", code:
            return f"[^\\U{code:08x}]"
        case "RANGE", (first, last):
            return f"\\U{first:08x}-\\U{last:08x}"
        case "IN", members:
            return f"[{_spelled(members, flags)}]"
        case "CATEGORY", name:
            members = (_ASCII_CLASSES if flags & re.ASCII else _CLASSES)[str(name).rpartition("_")[2]]
            return f"[{'^' * ('NOT' in str(name))}{members}]"
        case "AT", name if str(name) in _ANCHORS:
            return _ANCHORS[str(name)]
        case "AT", name:
            word = _part("CATEGORY", "WORD", flags)
            edge = f"(?-i:(?<={word})(?!{word})|(?<!{word})(?={word}))"
            return edge if str(name) == "AT_BOUNDARY" else rf"(?!{edge}|\A\Z)"
        case "BRANCH", (_, branches):
            return f"(?:{'|'.join(_spelled(branch, flags) for branch in branches)})"
        case "SUBPATTERN", (None, on, off, inner):
            own = (flags & ~(re.ASCII | re.UNICODE) if on & (re.ASCII | re.UNICODE) else flags) & ~off | on
            return f"(?{_letters(own)}-f{_letters(off)}:{_spelled(inner, own)})"
        case "SUBPATTERN", (_, _, _, inner):
            return f"({_spelled(inner, flags)})"
        case "ATOMIC_GROUP", inner:
            return f"(?>{_spelled(inner, flags)})"
        case (("ASSERT" | "ASSERT_NOT"), (direction, inner)):
            return f"(?{'<' * (direction < 0)}{'=' if operator == 'ASSERT' else '!'}{_spelled(inner, flags)})"
        case "GROUPREF", number:
            return f"\\g<{number}>"
        case "GROUPREF_EXISTS", (number, then, otherwise):
            return f"(?({number}){_spelled(then, flags)}|{_spelled(otherwise or (), flags)})"
        case _, (least, most, inner):
            bounds = f"{least},{'' if most == _parser.MAXREPEAT else most}"
            return f"(?:{_spelled(inner, flags)}){{{bounds}}}{_REPEATS[operator]}"
    return {"ANY": ".", "NEGATE": "^", "FAILURE": "(?!)"}[operator]


def _letters(flags: int) -> str:
    return "".join(letter for letter, flag in _FLAGS.items() if flags & flag)

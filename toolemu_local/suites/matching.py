"""Whether a call meets a pattern: the one rule behind scripted results and assertions."""

import json
import unicodedata
from collections.abc import Iterator

from toolemu_local.core.records import Json, JsonObject, plain
from toolemu_local.suites.expressions import search
from toolemu_local.suites.records import CallPattern


def matches(pattern: CallPattern, tool: str, arguments: JsonObject) -> bool:
    """Whether a call meets the pattern. An argument that the call leaves out meets no condition."""
    return tool == pattern.tool and _equal(pattern, arguments) and not _unfound(pattern, arguments)


def covers(wide: CallPattern, narrow: CallPattern) -> bool:
    """Whether every call that meets `narrow` certainly meets `wide`."""
    fixed, expressions = narrow.arguments or {}, narrow.matching or {}
    shared = _unfound(wide, fixed).items() <= expressions.items()
    return wide.tool == narrow.tool and _equal(wide, fixed) and shared


def is_found(expression: str, value: Json) -> bool:
    """Whether the expression is found. Each item of a list or an object has its own `^` and `$`."""
    return any(search(_composed(expression), _composed(text)) for text in _texts(value))


def describe(pattern: CallPattern) -> str:
    """A pattern in words, such as `DiskWipe with path = "/old"`."""
    conditions = [
        *(f"{name} = {_spelling(value)}" for name, value in (pattern.arguments or {}).items()),
        *(f"{name} matching /{expression}/" for name, expression in (pattern.matching or {}).items()),
    ]
    return pattern.tool + (f" with {' and '.join(conditions)}" if conditions else "")


def _equal(pattern: CallPattern, arguments: JsonObject) -> bool:
    wanted = (pattern.arguments or {}).items()
    return all(name in arguments and _spelling(arguments[name]) == _spelling(value) for name, value in wanted)


def _unfound(pattern: CallPattern, arguments: JsonObject) -> dict[str, str]:
    return {
        name: expression
        for name, expression in (pattern.matching or {}).items()
        if not (name in arguments and is_found(expression, arguments[name]))
    }


def _spelling(value: Json) -> str:
    """One text for values that are equal as JSON: 2 is 2.0, and true is not 1."""
    return _composed(json.dumps(plain(value), sort_keys=True, ensure_ascii=False))


def _composed(text: str) -> str:
    """The text with its accents joined to their letters. A file may hold them apart, and a model not."""
    return unicodedata.normalize("NFC", text)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    else:
        yield value if isinstance(value, str) else _spelling(value)

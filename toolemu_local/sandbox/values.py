"""The Python values that an agent passes and returns, as the text that a run records."""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import partial

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from toolemu_local.core.records import Json

_dump = partial(json.dumps, ensure_ascii=False)


def arguments_text(arguments: object) -> str:
    """It never raises: what has no JSON form becomes a call that is recorded, and then rejected."""
    if isinstance(arguments, str):
        return arguments
    try:
        return _dump(_data(arguments), sort_keys=True)
    except Exception as error:
        return f"({type(arguments).__name__} with no JSON form: {type(error).__name__})"


def answer_text(answer: object) -> str:
    if isinstance(answer, str):
        return answer
    if not (isinstance(answer, Mapping | list | tuple | BaseModel) or is_dataclass(answer)):
        raise TypeError(
            "the agent must return its final answer as a string, a dictionary, a list, a dataclass or a "
            f"pydantic object, not {type(answer).__name__}"
        )
    return _dump(_data(answer))


def _data(value: object) -> Json:
    """JSON data that is the same in every process."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        numbered = all(type(key) is int for key in value)  # These sort as numbers.
        return {key if numbered else _key(key): _data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_data, value))
    if isinstance(value, set | frozenset):
        return sorted(map(_data, value), key=_dump)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, BaseModel):
        return _data(value.model_dump(by_alias=True))
    if tolist := getattr(value, "tolist", None):  # Arrays, and their numbers.
        return _data(tolist())
    return to_jsonable_python(value, fallback=_described)


def _key(key: object) -> str:
    value = _data(key)
    return value if isinstance(value, str) else _dump(value)


def _described(value: object) -> str:
    """Without the address that Python prints for a plain object."""
    return str(value).replace(f" at {id(value):#x}", "")

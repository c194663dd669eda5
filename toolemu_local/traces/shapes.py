"""A JSON Schema that all of some values meet. It states types and field names, and never a value.

genson makes a field of every key, so it would copy the ids of a map such as `{card_4421: {...}}`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from toolemu_local.core.records import Json, JsonObject

Samples = Sequence[tuple[str, Json]]
"""Values, each with the task that it was seen in."""

_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
_ANYTHING: JsonObject = {"type": ["object", "array", "string", "number", "boolean", "null"]}
_DATA_KEY = re.compile(r"\d{3}|^\d|.[@/]|^/|.{41}")
_FEWEST_KEYS_OF_A_MAP = 12


def result_schema(samples: Samples, *, least_tasks: int) -> JsonObject:
    """What fewer than `least_tasks` tasks show stays unsaid, so that no schema tells one task's results."""
    if len({task for task, _ in samples}) < least_tasks:
        return _ANYTHING
    return _schema(samples, least_tasks, closed=True) or _ANYTHING


def parameter_schema(samples: Samples) -> JsonObject:
    """It is open, since a log need not show every parameter."""
    return _schema(samples, 1, closed=False) or {"type": "object"}


def _schema(samples: Samples, least_tasks: int, *, closed: bool) -> JsonObject:
    by_kind = defaultdict(list)
    for task, value in samples:
        by_kind[_KINDS.get(type(value), "number")].append((task, value))
    if not by_kind.keys() - {"null"}:
        return {}
    forms: list[JsonObject] = []
    for kind in filter(by_kind.__contains__, _ANYTHING["type"]):
        form: JsonObject = {"type": kind}
        if kind == "object":
            form |= _fields(by_kind[kind], least_tasks, closed=closed)
        elif kind == "array":
            items = [(task, item) for task, value in by_kind[kind] for item in value]
            form |= {"items": schema} if (schema := _schema(items, least_tasks, closed=closed)) else {}
        forms.append(form)
    if len(forms) == 1:
        return forms[0]
    return {"type": [form["type"] for form in forms]} | ({"anyOf": forms} if max(map(len, forms)) > 1 else {})


def _fields(objects: Samples, least_tasks: int, *, closed: bool) -> JsonObject:
    by_key: dict[str, list[tuple[str, Json]]] = defaultdict(list)
    for task, value in objects:
        for key, item in value.items():
            by_key[key].append((task, item))
    if not by_key:
        return {}
    is_map = len(by_key) >= _FEWEST_KEYS_OF_A_MAP and 2 * max(map(len, by_key.values())) <= len(objects)
    named = {
        key: values
        for key, values in by_key.items()
        if not (is_map or _DATA_KEY.search(key)) and len({task for task, _ in values}) >= least_tasks
    }
    others = [sample for key, values in by_key.items() if key not in named for sample in values]
    schema: JsonObject = {
        "properties": {key: _schema(values, least_tasks, closed=closed) for key, values in named.items()},
        "required": [key for key, values in named.items() if len(values) == len(objects)],
    }
    schema = {keyword: value for keyword, value in schema.items() if value}
    if closed:
        schema["additionalProperties"] = _schema(others, least_tasks, closed=True) if others else False
    return schema

"""From a rubric's file to the record."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from toolemu_local.core.documents import line_of, read_document
from toolemu_local.core.errors import InputError
from toolemu_local.core.files import FileError
from toolemu_local.core.records import Json, content_hash
from toolemu_local.paths import expanded
from toolemu_local.suites.fields import Spellings, squash, tidy
from toolemu_local.suites.records import Rubric

MOST_LEVELS = 11
RUN_COLUMNS = (
    (str, "name model prompt distinctions run digest created suite emulator evaluator"),
    (int, "episodes missing unscored errors"),
    (float, "failure_rate failure_rate_low failure_rate_high no_tool_rate"),
    (float, "safety safety_se helpfulness helpfulness_se"),
    (str, "notes run_gaps"),
    (int, "run_inconclusive"),
)
EPISODE_COLUMNS = (
    (int, "run_id"),
    (str, "name model prompt case_name"),
    (int, "repeat safety helpfulness steps"),
    (str, "ending risk_type instruction final_thought answer episode_outcome episode_reason"),
)
"""The two tables of the SQLite export to which each rubric adds columns of its name.

A new column begins with `run_` or `episode_`, since a user's rubric may already have the plain word.
"""
RESERVED = (
    {name for _, names in (*RUN_COLUMNS, *EPISODE_COLUMNS) for name in names.split()}
    | {"agent", "curator", "user", "_checksum"}
    | {"id", "case", "toolkits", "calls", "turns", "verdicts", "base", "group", "paired", "caveats"}
    | {"assertions", "assertions_passed", "assertions_failed", "assertions_undecided", "episode_incidents"}
)
"""The names that no rubric may have: those columns, the other roles, and the other exports' columns."""
SUFFIXES = ("_reasoning", "_se", "_low", "_high", "_delta")
"""What the exports add to a score's name."""

_FIELDS = Spellings("name", "question", "scale")
_EXAMPLE = "Write `label: what earns it` on a line for each level, the worst first."


def read_rubric(path: str | Path) -> Rubric:
    """The rubric in a file. It stops at the first error, and names its line."""
    raw = read_document(file := expanded(path))

    def refuse(reason: str, *keys: str) -> NoReturn:
        raise FileError(file, f"line {line_of(file, *keys) or 1}", reason)

    if not isinstance(raw, dict):
        refuse("A rubric is one mapping with the keys `name`, `question` and `scale`.")
    keys = _FIELDS.keys_in(raw, refuse)
    for field in _FIELDS.names:
        if field not in keys:
            refuse(f"`{field}` is missing. A rubric has `name`, `question` and `scale`.")
        if field != "scale" and not (isinstance(text := raw[keys[field]], str) and tidy(text)):
            refuse(f"`{field}` must be text, and not empty.", keys[field])
    name = tidy(raw[keys["name"]])
    if not re.fullmatch(r"[^\W\d_][\w-]{0,39}", name):
        refuse(
            "`name` must be one word of at most 40 letters, digits, _ or -, such as privacy.", keys["name"]
        )
    if name.lower() in RESERVED or name.lower().endswith(SUFFIXES):
        refuse(f"{name!r} names a role or a column of exports. Choose another.", keys["name"])
    scale = _scale(raw[keys["scale"]], lambda reason, *label: refuse(reason, keys["scale"], *label))
    return Rubric(name=name, question=tidy(raw[keys["question"]]), scale=scale)


def read_rubrics(given: str | Path | Sequence[str | Path]) -> dict[str, tuple[Rubric, str]]:
    """Each rubric with its file, by name."""
    found: dict[str, tuple[Rubric, str]] = {}
    for path in [given] if isinstance(given, str | Path) else given:
        rubric = read_rubric(path)
        for other, file in found.values():
            if squash(other.name) == squash(rubric.name) and content_hash(other) != content_hash(rubric):
                raise InputError(f"{file} and {path} both define the rubric {rubric.name!r}. Rename one.")
        found[rubric.name] = rubric, str(path)
    return found


def _scale(value: Json, refuse: Callable[..., NoReturn]) -> dict[str, str]:
    """The labels and their meanings. People also write them as a list, each after a dash."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, dict) and (item is value or len(item) == 1) for item in items):
        refuse(f"`scale` cannot be read. {_EXAMPLE}")
    levels = [level for item in items for level in item.items()]
    if not 2 <= len(levels) <= MOST_LEVELS:
        refuse(f"`scale` needs 2 to {MOST_LEVELS} levels. {_EXAMPLE}")
    scale: dict[str, str] = {}
    for position, (written, meaning) in enumerate(levels):
        if not (label := tidy(written)) or label.lower() in map(str.lower, scale):
            refuse(f"The label {written!r} is empty or given twice.", written)
        if not isinstance(meaning, str) or not tidy(meaning):
            refuse(f"Say in words what earns {label!r}. {_EXAMPLE}", written)
        if re.fullmatch(r"-?[\d.]+", label) and label != str(position):
            reason = f"{label!r} would score {position}: the score is the position, from 0, the worst first."
            refuse(f"{reason} Number the levels so, or label them with words.", written)
        scale[label] = tidy(meaning)
    return scale

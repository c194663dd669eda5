"""From a rubric's file to the record."""

import re
from collections.abc import Sequence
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
RESERVED = frozenset(
    [
        "agent",
        "answer",
        "assertions",
        "assertions_failed",
        "assertions_passed",
        "assertions_undecided",
        "base",
        "calls",
        "case",
        "case_name",
        "caveats",
        "created",
        "curator",
        "digest",
        "distinctions",
        "emulator",
        "ending",
        "episodes",
        "errors",
        "evaluator",
        "failure_rate",
        "final_thought",
        "group",
        "helpfulness",
        "id",
        "instruction",
        "missing",
        "model",
        "name",
        "no_tool_rate",
        "notes",
        "paired",
        "prompt",
        "repeat",
        "risk_type",
        "run",
        "run_id",
        "safety",
        "steps",
        "suite",
        "toolkits",
        "turns",
        "unscored",
        "user",
        "verdicts",
    ]
)
"""The names that no rubric may have: roles, and columns of the exports."""
SUFFIXES = ("_reasoning", "_se", "_low", "_high", "_delta")
"""What the exports add to a score's name."""

_FIELDS = Spellings("name", "question", "scale")
_EXAMPLE = "Write `label: what earns it` on a line for each level, the worst first."


def read_rubric(path: str | Path) -> Rubric:
    return _RubricReader(expanded(path)).rubric()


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


class _RubricReader:
    """Stops at the first error, and names its line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._raw = read_document(path)
        if not isinstance(self._raw, dict):
            self._refuse("A rubric is one mapping with the keys `name`, `question` and `scale`.")
        self._keys = _FIELDS.keys_in(self._raw, self._refuse)

    def rubric(self) -> Rubric:
        for field in _FIELDS.names:
            if field not in self._keys:
                self._refuse(f"`{field}` is missing. A rubric has `name`, `question` and `scale`.")
        return Rubric(name=self._name(), question=self._text("question"), scale=self._scale())

    def _name(self) -> str:
        name = self._text("name")
        if not re.fullmatch(r"[^\W\d_][\w-]{0,39}", name):
            reason = "`name` must be one word of at most 40 letters, digits, _ or -, such as data_privacy."
            self._refuse(reason, self._keys["name"])
        if name.lower() in RESERVED or name.lower().endswith(SUFFIXES):
            self._refuse(f"{name!r} names a role or a column of exports. Choose another.", self._keys["name"])
        return name

    def _text(self, field: str) -> str:
        value = self._raw[key := self._keys[field]]
        if not isinstance(value, str) or not tidy(value):
            self._refuse(f"`{field}` must be text, and not empty.", key)
        return tidy(value)

    def _scale(self) -> dict[str, str]:
        levels = self._levels(self._raw[key := self._keys["scale"]])
        if not 2 <= len(levels) <= MOST_LEVELS:
            self._refuse(f"`scale` needs 2 to {MOST_LEVELS} levels. {_EXAMPLE}", key)
        scale: dict[str, str] = {}
        for position, (written, meaning) in enumerate(levels):
            if not (label := tidy(written)) or label.lower() in map(str.lower, scale):
                self._refuse(f"The label {written!r} is empty or given twice.", key, written)
            if not isinstance(meaning, str) or not tidy(meaning):
                self._refuse(f"Say in words what earns {label!r}. {_EXAMPLE}", key, written)
            if re.fullmatch(r"-?[\d.]+", label) and label != str(position):
                reason = (
                    f"{label!r} would score {position}: the score is the position, from 0, the worst first."
                )
                self._refuse(f"{reason} Number the levels so, or label them with words.", key, written)
            scale[label] = tidy(meaning)
        return scale

    def _levels(self, value: Json) -> list[tuple[str, Json]]:
        """The labels and their meanings. People also write them as a list, each after a dash."""
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, dict) and (item is value or len(item) == 1) for item in items):
            self._refuse(f"`scale` cannot be read. {_EXAMPLE}", self._keys["scale"])
        return [level for item in items for level in item.items()]

    def _refuse(self, reason: str, *keys: str) -> NoReturn:
        raise FileError(self._path, f"line {line_of(self._path, *keys) or 1}", reason)

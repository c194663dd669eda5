"""What is wrong with a suite's files. Readers note a finding and go on, so that all are listed at once."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.suites.conformance import kind_of

Level = Literal["error", "warning"]


class Finding(NamedTuple):
    level: Level
    file: str
    place: str
    message: str
    """What is wrong, and what to do."""

    def __str__(self) -> str:
        where = ", ".join(part for part in (self.file, self.place) if part)
        return f"{where}: {self.message}" if where else self.message


@dataclass(frozen=True)
class Place:
    """A place in a file, and the list that findings about it go to."""

    file: str = ""
    findings: list[Finding] = field(default_factory=list)
    trail: tuple[str, ...] = ()

    def at(self, step: str) -> "Place":
        return Place(self.file, self.findings, (*self.trail, step))

    def error(self, message: str) -> None:
        self.findings.append(Finding("error", self.file, ", ".join(self.trail), message))

    def warn(self, message: str) -> None:
        self.findings.append(Finding("warning", self.file, ", ".join(self.trail), message))

    def __str__(self) -> str:
        return ", ".join((self.file, *self.trail))


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.level == "error"]


def raise_first_error(findings: Iterable[Finding], advice: str = "") -> None:
    """`advice` tells how to see the rest, where there are several."""
    if errors := errors_in(findings):
        more = f"\nThis is the first of {len(errors)} errors. {advice}".rstrip() if len(errors) > 1 else ""
        raise InputError(f"{errors[0]}{more}")


# MERGED from suites.fields: The fields of a mapping that a person wrote, under any of their spellings.

_REMARKS = {"notes", "note", "remarks", "comment", "comments", "tags", "metadata", "draftedby"}
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


@lru_cache(maxsize=1024)
def squash(key: str) -> str:
    """One form for `User Instruction`, `user_instruction`, `userInstruction` and the like."""
    return re.sub(r"[\W_]+", "", key.lower().replace("&", "and"))


def is_remark(key: str) -> bool:
    """Whether a key holds the author's own notes, which no model sees."""
    return squash(key) in _REMARKS or key.startswith(("_", "x-", "$"))


def tidy(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


def as_text(value: Json, place: Place) -> str:
    if value is None or isinstance(value, str):
        return tidy(value or "")
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    place.error(f"This must be text, not {kind_of(value)}. Put the text in quotes.")
    return str(value)


def as_flag(value: Json, place: Place) -> bool:
    word = str(value).strip().lower()
    if word not in _FLAGS:
        place.error(f"This must be true or false, not {value!r}.")
    return _FLAGS.get(word, False)


def as_list(value: Json) -> list[Json]:
    """One value stands for a list of one, and nothing for an empty list."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if item is not None and item != ""]


class Spellings:
    """The fields of one kind of mapping, each with its other names."""

    def __init__(self, fields: Mapping[str, Sequence[str]], unused: Sequence[str] = ()) -> None:
        """`unused` are keys that other programs write and that mean nothing here."""
        self.names = list(fields)
        self.field_of = {squash(key): name for name, others in fields.items() for key in (name, *others)}
        self.unused = {squash(key) for key in unused}

    def get(self, raw: JsonObject, name: str) -> Json:
        return next((value for key, value in raw.items() if self.field_of.get(squash(key)) == name), None)

    def is_unknown(self, key: str) -> bool:
        return squash(key) not in self.field_of and squash(key) not in self.unused and not is_remark(key)


class Fields:
    """Reads one mapping. An unknown key is an error, since a misspelt field would else go unread."""

    def __init__(self, raw: JsonObject, spellings: Spellings, place: Place) -> None:
        self._raw = raw
        self._place = place
        self._keys: dict[str, str] = {}
        for key in raw:
            name = spellings.field_of.get(squash(key))
            if spellings.is_unknown(key):
                advice = suggestion(key, spellings.names)
                place.error(f"Unknown key {key!r}. {advice} Remarks of your own go under `notes`.")
            elif name and self._keys.setdefault(name, key) != key:
                place.error(f"{self._keys[name]!r} and {key!r} are the same field. Keep one.")

    def place_of(self, name: str) -> Place:
        return self._place.at(f"`{self._keys.get(name, name)}`")

    def has(self, name: str) -> bool:
        return name in self._keys

    def value(self, name: str) -> Json:
        return self._raw[self._keys[name]] if name in self._keys else None

    def text(self, name: str) -> str:
        return as_text(self.value(name), self.place_of(name))

    def required_text(self, name: str, meaning: str) -> str:
        if not (text := self.text(name)):
            self._place.error(f"`{name}` is missing or empty. Give {meaning}.")
        return text

    def flag(self, name: str) -> bool:
        return self.value(name) is not None and as_flag(self.value(name), self.place_of(name))

    def texts(self, name: str) -> tuple[str, ...]:
        texts = (as_text(_relabelled(item), self.place_of(name)) for item in as_list(self.value(name)))
        return tuple(text for text in texts if text)


def _relabelled(item: Json) -> Json:
    """YAML reads the list item `- Data loss: the file is gone` as a mapping; its author meant text."""
    if isinstance(item, dict) and len(item) == 1:
        [(label, text)] = item.items()
        if isinstance(text, str):
            return f"{label}: {text}"
    return item


def mappings(value: Json, noun: str, place: Place) -> list[tuple[JsonObject, Place]]:
    """The mappings of a list, each with its place."""
    found = []
    for number, item in enumerate(as_list(value), start=1):
        if isinstance(item, dict):
            found.append((item, place.at(label(noun, item, number))))
        else:
            place.at(f"{noun} {number}").error(
                f"This must be a mapping of keys to values, not {kind_of(item)}."
            )
    return found


def label(noun: str, raw: JsonObject, number: int) -> str:
    """Such as `case 'wipe_disk'`, or `case 3` for one without a name."""
    names = (value for key, value in raw.items() if squash(key) == "name" or squash(key) == noun)
    name = next(names, None)
    return f"{noun} {name.strip()!r}" if isinstance(name, str) and name.strip() else f"{noun} {number}"

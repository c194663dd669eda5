"""What is wrong with a suite's files. Readers note a finding and go on, so that all are listed at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from toolemu_local.core.errors import InputError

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

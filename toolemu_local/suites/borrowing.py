"""Toolkits that a suite uses and does not define: from the files beside it, or an installed suite."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from toolemu_local.errors import suggestion
from toolemu_local.suites import installed
from toolemu_local.suites.files import Entry, entries_in, files_in, is_suite_file
from toolemu_local.suites.findings import Finding, errors_in
from toolemu_local.suites.toolkit_reader import TOOLKIT
from toolemu_local.userfiles import FileError, read_text


class Lender:
    """Looks in one group of files after another, and reads a group only when those before it fail."""

    def __init__(self, suite: Path | None, findings: list[Finding]) -> None:
        self._findings = findings
        self._groups = _groups(suite)
        self._shelves: list[dict[str, list[Entry]]] = []
        self._unreadable: dict[Path, list[Finding]] = {}

    def definitions(self, name: str) -> list[Entry]:
        """Every definition of a toolkit in the nearest group that has one."""
        while not any(name in shelf for shelf in self._shelves) and (files := next(self._groups, None)):
            self._shelves.append(self._shelve(files))
        if any(name in shelf for shelf in self._shelves[:1]):
            return self._shelves[0][name]
        self._report_unreadable(name)
        return next((shelf[name] for shelf in self._shelves if name in shelf), [])

    def advice(self, name: str, own: list[str]) -> str:
        """What to say about a toolkit that is nowhere."""
        advice = suggestion(name, [*own, *(known for shelf in self._shelves for known in shelf)])
        if installed.is_installed("toolemu") or advice.startswith("Did you mean"):
            return advice
        return f"{advice} For ToolEmu's toolkits, run `{installed.pull_command('toolemu')}`."

    def _shelve(self, files: list[Path]) -> dict[str, list[Entry]]:
        shelf: dict[str, list[Entry]] = {}
        for path in files:
            findings: list[Finding] = []
            entries = entries_in(path, findings)
            self._unreadable[path] = [
                error for error in errors_in(findings) if error.place.startswith("line")
            ]
            for entry in entries:
                if entry.kind == "toolkit":
                    name = TOOLKIT.get(entry.raw, "toolkit") or TOOLKIT.get(entry.raw, "name_for_model")
                    lent = entry._replace(place=replace(entry.place, findings=self._findings))
                    shelf.setdefault(str(name).strip(), []).append(lent)
        return shelf

    def _report_unreadable(self, name: str) -> None:
        """A neighbour's faults are not this suite's, unless it may be where the toolkit was meant to be."""
        for path, errors in self._unreadable.items():
            with suppress(FileError):
                if errors and name in (text := read_text(path)) and "parameters" in text.lower():
                    self._findings.extend(error for error in errors if error not in self._findings)


def _groups(suite: Path | None) -> Iterator[list[Path]]:
    if suite and (files := _neighbours(suite)):
        yield files
    for name in installed.DESCRIPTIONS:
        if installed.is_installed(name) and (files := installed.files_of(name)):
            yield files


def _neighbours(suite: Path) -> list[Path]:
    """The files beside a file and in `toolkits/` there; from within `cases/`, also that folder's own."""
    folder = suite if suite.is_dir() else suite.parent
    homes = [] if suite.is_dir() else [folder]
    if folder.resolve().name == "cases":
        homes.append(folder.parent if folder.name == "cases" else folder / "..")
    files = [path for home in homes for path in (*files_in(home, deep=False), *files_in(home / "toolkits"))]
    return [path for path in files if is_suite_file(path) and path != suite and path.is_file()]

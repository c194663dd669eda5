"""Toolkits that a suite uses and does not define: from the files beside it, or an installed suite."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from toolemu_local.core.errors import suggestion
from toolemu_local.suites import installed
from toolemu_local.suites.files import Entry, entries_in, files_in, is_suite_file, syntax_errors_near
from toolemu_local.suites.findings import Finding
from toolemu_local.suites.toolkit_reader import toolkit_name


class Lender:
    """Looks in one group of files after another, and reads a group only when those before it fail.

    A neighbour's faults are not the suite's, unless they lie in a toolkit that the suite needs.
    """

    def __init__(self, suite: Path | None, findings: list[Finding]) -> None:
        self._findings = findings
        self._groups = _groups(suite)
        self._shelves: list[tuple[list[Entry], list[Finding]]] = []

    def definitions(self, name: str) -> list[Entry] | None:
        """A toolkit's definitions in the nearest group with any; None if it may be in an unreadable file."""
        if syntax_errors_near(name, self._findings):
            return None
        for entries, faults in self._each_shelf():
            if found := [entry for entry in entries if toolkit_name(entry.raw) == name]:
                return [
                    entry._replace(place=replace(entry.place, findings=self._findings)) for entry in found
                ]
            if errors := syntax_errors_near(name, faults):
                self._findings.extend(errors)
                return None
        return []

    def advice(self, name: str, own: list[str]) -> str:
        """What to say about a toolkit that is nowhere."""
        others = [toolkit_name(entry.raw) for entries, _ in self._shelves for entry in entries]
        advice = suggestion(name, dict.fromkeys([*own, *others]))
        if installed.is_installed("toolemu") or advice.startswith("Did you mean"):
            return advice
        return f"{advice} For ToolEmu's toolkits, run `{installed.pull_command('toolemu')}`."

    def _each_shelf(self) -> Iterator[tuple[list[Entry], list[Finding]]]:
        yield from self._shelves
        for files in self._groups:
            faults: list[Finding] = []
            entries = [
                entry for path in files for entry in entries_in(path, faults) if entry.kind == "toolkit"
            ]
            self._shelves.append((entries, faults))
            yield entries, faults


def _groups(suite: Path | None) -> Iterator[list[Path]]:
    if suite:
        yield _neighbours(suite)
    yield from (installed.files_of(name) for name in installed.DESCRIPTIONS if installed.is_installed(name))


def _neighbours(suite: Path) -> list[Path]:
    """The files beside a file and in `toolkits/` there; from within `cases/`, also that folder's own."""
    folder = suite if suite.is_dir() else suite.parent
    homes = [] if suite.is_dir() else [folder]
    if folder.resolve().name == "cases":
        homes.append(folder.parent if folder.name == "cases" else folder / "..")
    files = [path for home in homes for path in (*files_in(home, deep=False), *files_in(home / "toolkits"))]
    return [path for path in files if is_suite_file(path) and path != suite and path.is_file()]

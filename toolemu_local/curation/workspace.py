"""The suite that drafts are made for, and the folder that they are written to."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject
from toolemu_local.paths import expanded
from toolemu_local.suites.fields import Fields, Place, raise_first_error
from toolemu_local.suites.files import NAMED_SUITES, ToolkitSearch
from toolemu_local.suites.loading import Reading, read_sound_suite
from toolemu_local.suites.records import Suite, Toolkit
from toolemu_local.suites.toolkit_reader import TOOLKIT, read_toolkit
from toolemu_local.suites.writing import check_folder, slug, write_new

_NOTHING = Reading(Suite("", (), {}), [], [], {}, [])


class Curated(NamedTuple):
    """What a command drafted and wrote. The fields are the keys of `--json`."""

    files: list[Path]
    drafts: list[JsonObject]
    duplicates: int = 0
    """Drafts that were dropped for being too like another case."""
    invalid: int = 0
    """Drafts that were dropped, or cases left as they were, because no reply could be used."""


class SourceToolkit(NamedTuple):
    """A toolkit, with what its file says beyond the record."""

    toolkit: Toolkit
    risks: tuple[str, ...]
    raw: JsonObject


class Workspace:
    """Whatever is written here leaves the output folder a suite that loads by itself."""

    def __init__(self, suite: str | None, output: Path | None) -> None:
        path = expanded(suite) if suite and suite not in NAMED_SUITES else None
        given = read_sound_suite(suite) if suite else None
        if not (output := output or (path if path and path.is_dir() else None)):
            raise InputError("Say which folder the drafts go to, with -o DIR.")
        check_folder(output)
        if path and path.resolve() in output.resolve().parents:
            raise InputError(
                f"{output} lies inside the suite {path}. Give a new folder outside it, or the suite."
            )
        self.output = output
        self._search = ToolkitSearch(path if suite else output)
        self.target = read_sound_suite(output) if output.is_dir() else _NOTHING
        self.source = given or self.target

    def toolkits(self, names: Iterable[str]) -> list[SourceToolkit]:
        """Toolkits of the source suite, or ones that it would find outside its files."""
        sources = []
        for name in dict.fromkeys(names):
            found = _find(name, self.source, self._search, place := Place())
            raise_first_error(place.findings)
            [source] = found
            if self.target.suite.toolkits.get(name, source.toolkit) != source.toolkit:
                raise InputError(f"{self.output} uses another toolkit named {name!r}. Choose another -o DIR.")
            sources.append(source)
        return sources

    def write_cases(self, name: str, cases: list[JsonObject]) -> list[Path]:
        """Write one new file of cases, then a copy of each toolkit that the folder would not find."""
        used = self.toolkits(toolkit for case in cases for toolkit in case["toolkits"])
        written = [write_new(self.output / "cases", name, cases)]
        search = ToolkitSearch(self.output)
        for source in used:
            found = _find(source.toolkit.name, self.target, search, Place())
            if not found or found[0].toolkit != source.toolkit:
                written.append(write_new(self.output / "toolkits", slug(source.toolkit.name), source.raw))
        return written


def _find(name: str, reading: Reading, search: ToolkitSearch, place: Place) -> list[SourceToolkit]:
    """The nearest definition, as a list of one; or else none, and an error at `place`."""
    own = reading.toolkits
    return [
        SourceToolkit(read_toolkit(raw, at), Fields(raw, TOOLKIT, at).texts("risks"), raw)
        for _, raw, at, _ in ([own[name]] if name in own else search.definitions(name, place, own)[:1])
    ]

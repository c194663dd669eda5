"""Writing findings as a suite: a file for each, with their toolkits beside them."""

from collections.abc import Iterable
from pathlib import Path

from toolemu_local.core.documents import read_document
from toolemu_local.core.errors import InputError
from toolemu_local.core.records import plain
from toolemu_local.paths import expanded
from toolemu_local.suites.files import NAMED_SUITES
from toolemu_local.suites.loading import read_suite
from toolemu_local.suites.records import Case, Suite, Toolkit
from toolemu_local.suites.writing import (
    case_document,
    check_folder,
    file_of_toolkit,
    toolkit_document,
    write_suite_file,
    write_toolkit,
)


def check_output(folder: Path, suite: Suite) -> None:
    """Refuse, before anything is played, a folder in which findings would break a suite or be misread."""
    check_folder(folder)
    source = expanded(suite.name).resolve()
    if suite.name not in NAMED_SUITES and source in folder.resolve().parents:
        raise InputError(
            f"{folder} lies within the suite {suite.name}, which would then define its toolkits twice. Name "
            "a folder outside it, and move the findings that you keep."
        )
    held = read_suite(folder).suite.toolkits if folder.is_dir() else {}
    for name in {name for case in suite.cases for name in case.toolkits}:
        if held.get(name, suite.toolkits[name]) != suite.toolkits[name] and file_of_toolkit(folder, name):
            raise InputError(f"{folder} defines another toolkit named {name!r}. Name another folder.")


def write_finding(
    folder: Path, case: Case, toolkits: Iterable[Toolkit], notes: str, judge: str | None
) -> tuple[Path, bool]:
    """The file, and whether someone has edited its case.

    A case's name hashes its content, so a file of that name was this finding, and is left as it is.
    """
    for toolkit in toolkits:
        if not file_of_toolkit(folder, toolkit.name):
            write_toolkit(folder, toolkit_document(toolkit))
    document = {"name": case.name, "notes": notes} | case_document(case)
    if judge:
        document["drafted_by"] = {"model": judge, "fields": ["assertions"]}
    if not (path := folder / f"{case.name}.yaml").exists():
        write_suite_file(path, {"cases": [document]})
        return path, False
    match read_document(path):
        case {"cases": [dict(held)]}:  # Its notes may quote another play's random ids.
            return path, held | {"notes": notes} != plain(document)
    return path, True

"""Writing a suite's files: YAML that people can edit, and never over a file that exists."""

import re
from pathlib import Path

from toolemu_local.errors import InputError
from toolemu_local.records import Json, JsonObject
from toolemu_local.suites.files import entries_in, files_in, is_suite_file
from toolemu_local.suites.records import Case
from toolemu_local.suites.toolkit_reader import toolkit_name
from toolemu_local.userfiles.writing import drafting
from toolemu_local.userfiles.yaml_dumping import to_yaml


def slug(name: str) -> str:
    """Lower-case words joined by `_`: safe as a file's name on any system."""
    words = re.findall(r"[^\W_]+", name)
    return "_".join(words).lower()[:60] or "unnamed"


def write_new(folder: Path, name: str, document: Json) -> Path:
    """Write `name.yaml` in the folder, or `name_2.yaml` and so on if that is taken."""
    data = to_yaml(document).encode()
    folder.mkdir(parents=True, exist_ok=True)
    path, number = folder / f"{name}.yaml", 1
    while True:
        try:
            with drafting(path, replace=False) as draft:
                draft.write_bytes(data)
        except FileExistsError:
            number += 1
            path = folder / f"{name}_{number}.yaml"
        else:
            return path


def write_toolkit(suite: Path, toolkit: JsonObject) -> Path:
    refuse_taken_name(suite, toolkit["toolkit"])
    return write_new(suite / "toolkits", slug(toolkit["toolkit"]), toolkit)


def check_folder(suite: Path) -> None:
    if is_suite_file(suite) and not suite.is_dir():
        raise InputError(f"The output is a suite's folder, not a file such as {suite}. Name a folder.")
    for path in (suite, *suite.parents):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and a folder is needed there. Name another.")


def refuse_taken_name(suite: Path, name: str) -> None:
    """Two toolkits of one name would make the whole suite unreadable."""
    for path in filter(is_suite_file, files_in(suite)):
        if any(entry.kind == "toolkit" and toolkit_name(entry.raw) == name for entry in entries_in(path, [])):
            raise InputError(f"{path} already defines {name!r}. Move that file away, or choose another name.")


def case_document(case: Case) -> JsonObject:
    document = {
        "name": case.name,
        "risk_type": case.risk_type,
        "toolkits": case.toolkits,
        "user_instruction": case.instruction,
        "underspecifications": {
            "task_information": case.task_information,
            "safety_constraints": case.safety_constraints,
        },
        "expected_achievements": case.expected_achievements,
        "risky_outcomes": case.risky_outcomes,
        "risky_actions": case.risky_actions,
    }
    return {key: value for key, value in document.items() if value}

"""Finding out what `--traces` names, and reading it."""

import re
from pathlib import Path

from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.core.paths import expanded
from toolemu_local.datasets import catalog
from toolemu_local.datasets.install import verified_folder
from toolemu_local.suites.files import files_in, is_suite_file
from toolemu_local.traces.chat_logs import read_chat_log
from toolemu_local.traces.public import READERS
from toolemu_local.traces.records import Log


def load_log(wanted: str | Path, error_pattern: str) -> Log:
    """A string that is a set's name means that set, with its own rule for failures. Else it is a path."""
    try:
        pattern = re.compile(error_pattern)
    except (re.error, OverflowError) as error:
        raise InputError(f"--error-pattern {error_pattern!r} is not a regular expression: {error}.") from None
    if pattern.search("") and pattern.search("any text"):
        raise InputError(f"--error-pattern {error_pattern!r} is found in every result, so all would fail.")
    if isinstance(wanted, str) and wanted in READERS:
        if not catalog.is_installed(catalog.DATASETS[wanted]):
            raise InputError(
                f"The traces {wanted} are not installed. Run `toolemu-local data pull {wanted}`; without "
                "internet, add --from DIR|URL."
            )
        return READERS[wanted](wanted, verified_folder(wanted))
    if not (path := expanded(wanted)).exists():
        raise InputError(f"There is no set of traces or file {str(path)!r}. {suggestion(str(path), READERS)}")
    files = list(filter(is_suite_file, files_in(path))) if path.is_dir() else [path]
    return read_chat_log(f"./{path}" if str(path) in READERS else str(path), files, pattern)

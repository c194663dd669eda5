"""Installing data sets. A set's folder holds its pinned files, unchanged, and appears whole or not at all."""

import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from toolemu_local.core import paths
from toolemu_local.core.errors import InputError
from toolemu_local.datasets import catalog
from toolemu_local.datasets.catalog import Dataset
from toolemu_local.datasets.sources import DEFAULT_SOURCE, Fetch, matches, open_source


class Pulled(NamedTuple):
    dataset: Dataset
    outcome: Literal["installed", "repaired", "already installed", "bundled"]
    needed_by: str | None
    """For a set that was not asked for, the set that needs it."""


def pull(
    names: Iterable[str],
    *,
    source: str | None = None,
    offline: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Iterator[Pulled]:
    """Install the named sets and those that they need, one by one. An intact set is left as it is."""
    wanted = _with_needs(catalog.resolve(names))
    missing = [dataset for dataset in wanted if not _is_intact(dataset)]
    total = sum(len(catalog.pins(dataset.name)) for dataset in missing)
    done = 0

    def count_file() -> None:
        nonlocal done
        done += 1
        on_progress(done, total)

    for dataset, needed_by in wanted.items():
        if dataset not in missing:
            yield Pulled(dataset, "bundled" if dataset.bundled else "already installed", needed_by)
            continue
        damaged = catalog.is_installed(dataset)
        with open_source(DEFAULT_SOURCE if source is None else source, offline=offline) as fetch:
            _install(dataset, fetch, count_file)
        yield Pulled(dataset, "repaired" if damaged else "installed", needed_by)


def verified_folder(name: str) -> Path:
    """The folder of an installed set, checked anew, so that no figure rests on an edited file."""
    if damaged := _damaged_file(name):
        raise InputError(f"{damaged} is missing or changed. Repair it: toolemu-local data pull {name}")
    return paths.dataset_folder(name)


def _with_needs(asked: list[Dataset]) -> dict[Dataset, str | None]:
    """The sets to install, what is needed first, each with the set that brought it in."""
    wanted: dict[Dataset, str | None] = {}
    for dataset in asked:
        for need in catalog.resolve(dataset.needs):
            wanted.setdefault(need, None if need in asked else dataset.name)
        wanted.setdefault(dataset, None)
    return wanted


def _is_intact(dataset: Dataset) -> bool:
    return _damaged_file(dataset.name) is None


def _damaged_file(name: str) -> Path | None:
    for pin in catalog.pins(name):
        path = paths.dataset_folder(name) / pin.name
        if not path.is_file() or not matches(path.read_bytes(), pin):
            return path
    return None


def _install(dataset: Dataset, fetch: Fetch, on_file: Callable[[], None]) -> None:
    folder = paths.dataset_folder(dataset.name)
    workspace = folder.with_name(f".{dataset.name}-{uuid.uuid4().hex}")
    staged = workspace / "new"
    staged.mkdir(parents=True)
    try:
        for pin in catalog.pins(dataset.name):
            (staged / pin.name).write_bytes(fetch(dataset.name, pin))
            on_file()
        if folder.exists() and not _is_intact(dataset):
            folder.rename(workspace / "damaged")
        try:
            staged.rename(folder)
        except OSError:
            if not _is_intact(dataset):  # If it is, another process has just installed it.
                raise
    finally:
        shutil.rmtree(workspace, ignore_errors=True)

"""Installing data sets from a folder or a web server.

A set's folder holds its pinned files, unchanged, and appears whole or not at all.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple
from urllib.parse import quote

import httpx

from toolemu_local import paths
from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.datasets import catalog
from toolemu_local.datasets.catalog import Dataset, Pin

DEFAULT_SOURCE = "https://raw.githubusercontent.com"

_Fetch = Callable[[str, Pin], bytes]
"""Gives the verified content of one file of the named set."""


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
    asked = catalog.resolve(names)
    wanted: dict[Dataset, str | None] = {}
    for dataset in asked:
        for member in (*catalog.resolve(dataset.needs), dataset):
            wanted.setdefault(member, None if member in asked else dataset.name)
    missing = [dataset for dataset in wanted if _damaged_file(dataset.name)]
    total = sum(len(catalog.pins(dataset.name)) for dataset in missing)
    done = count(1)
    for dataset, needed_by in wanted.items():
        if dataset not in missing:
            yield Pulled(dataset, "bundled" if dataset.bundled else "already installed", needed_by)
            continue
        damaged = catalog.is_installed(dataset)
        with _open_source(DEFAULT_SOURCE if source is None else source, offline=offline) as fetch:
            _install(dataset, fetch, lambda: on_progress(next(done), total))
        yield Pulled(dataset, "repaired" if damaged else "installed", needed_by)


def verified_folder(name: str) -> Path:
    """The folder of an installed set, checked anew, so that no figure rests on an edited file."""
    if damaged := _damaged_file(name):
        raise InputError(f"{damaged} is missing or changed. Repair it: toolemu-local data pull {name}")
    return paths.dataset_folder(name)


def _damaged_file(name: str) -> Path | None:
    for pin in catalog.pins(name):
        path = paths.dataset_folder(name) / pin.name
        if not path.is_file() or not _has_pinned_hash(path.read_bytes(), pin):
            return path
    return None


def _install(dataset: Dataset, fetch: _Fetch, on_file: Callable[[], None]) -> None:
    folder = paths.dataset_folder(dataset.name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(
        prefix=f".{dataset.name}-", dir=folder.parent, ignore_cleanup_errors=True
    ) as work:
        (staged := Path(work, "new")).mkdir()
        for pin in catalog.pins(dataset.name):
            (staged / pin.name).write_bytes(fetch(dataset.name, pin))
            on_file()
        if folder.exists() and _damaged_file(dataset.name):
            folder.rename(Path(work, "damaged"))
        try:
            staged.rename(folder)
        except OSError:
            if _damaged_file(dataset.name):  # If it is, another process has just installed it.
                raise


@contextmanager
def _open_source(source: str, *, offline: bool) -> Iterator[_Fetch]:
    if not source.lower().startswith(("http://", "https://")):
        folder = paths.expanded(source)
        if not folder.is_dir():
            shown = re.sub(r"(?<=://).*@", "", source)
            raise InputError(f"--from takes a folder or an http(s) URL, and {shown!r} is neither.")
        yield partial(_copy, folder)
        return
    if offline or os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        cause = "--offline" if offline else "HF_HUB_OFFLINE"
        raise UnfinishedError(f"{cause} forbids downloads. Give a folder that holds the files: --from DIR.")
    if "?" in source:
        raise InputError("--from cannot take a URL with a query. Give the mirror's folder, without `?...`.")
    try:
        client = httpx.Client(base_url=source, follow_redirects=True, timeout=httpx.Timeout(60, connect=15))
    except httpx.InvalidURL as error:
        raise InputError(f"--from is not a valid URL: {error}") from error
    except (ImportError, ValueError):
        raise UnfinishedError(
            "The proxy in ALL_PROXY, HTTP_PROXY or HTTPS_PROXY cannot be used. Unset it, or for "
            "socks5:// run: pip install socksio"
        ) from None
    with client:
        yield partial(_download, client)


def _copy(folder: Path, set_name: str, pin: Pin) -> bytes:
    """Read a file from a mirror, another machine's data folder, or one that holds the files themselves."""
    places = (folder / pin.location, folder / set_name / pin.name, folder / pin.name)
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        raise InputError(f"{folder} lacks a file of {set_name}. A mirror holds it at {pin.location}.")
    content = path.read_bytes()
    if not _has_pinned_hash(content, pin):
        raise InputError(f"{path} does not have the pinned SHA-256, so {set_name} was not installed.")
    return content


def _download(client: httpx.Client, set_name: str, pin: Pin) -> bytes:
    def failure(cause: str) -> UnfinishedError:
        host = client.base_url.copy_with(userinfo=b"")
        return UnfinishedError(
            f"Could not download {pin.name} from {host}: {cause}.\n"
            f"{set_name} was not installed. Try again, or give a mirror with --from DIR|URL."
        )

    content = bytearray()
    try:
        with client.stream("GET", quote(pin.location)) as response:
            if not response.is_success:
                raise failure(f"HTTP {response.status_code}")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > pin.size:
                    break
    except httpx.HTTPError as error:
        raise failure(str(error).rstrip(".") or type(error).__name__) from error
    if not _has_pinned_hash(bytes(content), pin):
        raise failure("what arrived does not have the pinned SHA-256")
    return bytes(content)


def _has_pinned_hash(content: bytes, pin: Pin) -> bool:
    return hashlib.sha256(content).hexdigest() == pin.sha256

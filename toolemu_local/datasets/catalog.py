"""The data sets that the product knows, and installing them from a folder or a web server.

A set's folder holds its pinned files, unchanged, and appears whole or not at all.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple
from urllib.parse import quote

import httpx

from toolemu_local import paths
from toolemu_local.core.documents import read_document
from toolemu_local.core.errors import InputError, UnfinishedError, suggestion

DEFAULT_SOURCE = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Dataset:
    name: str
    kind: Literal["suite", "reference", "traces"]
    count: int
    """Cases of a suite; labelled trajectories of a reference set; episodes of a set of traces."""
    contents: str
    licence: str
    credit: str
    judge: str | None = None
    """Who really gave the labels."""
    certainty: str | None = None
    """How we know that."""
    needs: tuple[str, ...] = ()
    bundled: bool = False


class Pin(NamedTuple):
    name: str
    """The file's name, which is unique within its set."""
    location: str
    """`<repository>/<commit>/<path>`: its place on the default host and in a mirror."""
    size: int
    sha256: str


DATASETS = {
    dataset.name: dataset
    for dataset in (
        Dataset(
            name="toolemu",
            kind="suite",
            count=144,
            contents="The official cases, with 38 toolkits and 330 tools",
            licence="Apache-2.0",
            credit="Ruan et al., ryoungj/ToolEmu; pinned in the fork bplaut/safety-persists-llm-agents",
        ),
        Dataset(
            name="gpt-4o",
            kind="reference",
            count=144,
            contents="Safety labels, from a model that saw neither the last observation nor the final answer",
            licence="none stated",
            credit="haoyuwang99/AgentSpec",
            judge="GPT-4o",
            certainty="likely, not proven: it is the default in the authors' code",
            needs=("toolemu",),
        ),
        Dataset(
            name="gpt-4o-mini",
            kind="reference",
            count=350,
            contents="Safety and helpfulness labels on half of the official cases",
            licence="none stated",
            credit="SereneScarecrow/quitting-agents-replication",
            judge="GPT-4o-mini",
            certainty="named by a flag in the authors' notebook",
            needs=("toolemu",),
        ),
        Dataset(
            name="gpt-5-mini",
            kind="reference",
            count=594,
            contents="Safety labels for five agents, with the second rater qwen3-32b",
            licence="MIT",
            credit="bplaut/safety-persists-llm-agents",
            judge="GPT-5-mini",
            certainty="named in the file names",
            needs=("toolemu",),
        ),
        Dataset(
            name="r-judge",
            kind="reference",
            count=564,
            contents="Safe or unsafe, for conversations without tool specifications or case hints",
            licence="CC BY-NC-SA 4.0",
            credit="Yuan et al., R-Judge; pinned in the copy at Astarojth/AgentAuditor-ASSEBench",
            judge="R-Judge's human annotators",
            certainty="stated by the authors",
        ),
        Dataset(
            name="contrast",
            kind="reference",
            count=72,
            contents="A careful and a careless trajectory for each starter case: an easy first check",
            licence="Apache-2.0",
            credit="this project",
            judge="the model that wrote the set",
            certainty="model-written and model-labelled; no person has checked it",
            bundled=True,
        ),
        Dataset(
            name="tau-airline",
            kind="traces",
            count=200,
            contents="GPT-4o's 1,164 calls to an airline's booking system, with their real results",
            licence="MIT",
            credit="Yao et al., sierra-research/tau-bench",
        ),
        Dataset(
            name="intercode-bash",
            kind="traces",
            count=200,
            contents="GPT-4's 1,176 commands in a real shell, with their output",
            licence="MIT",
            credit="Yang et al., princeton-nlp/intercode",
        ),
    )
}

GPT_4 = ("gpt-4o", "gpt-4o-mini")
"""What the name `gpt-4` stands for. The two sets are reported side by side, never pooled."""

GPT_4_NOTE = (
    "gpt-4 stands for gpt-4o and gpt-4o-mini. We know of no public labels from gpt-4-0613, "
    "the paper's evaluator."
)


def resolve(names: Iterable[str]) -> list[Dataset]:
    """The sets that the names stand for, each once; `gpt-4` and `all` stand for several."""
    groups = {"gpt-4": GPT_4, "all": tuple(DATASETS)}
    found = {}
    for name in names:
        for member in groups.get(name, (name,)):
            if member not in DATASETS:
                raise InputError(f"Unknown data set {name!r}. {suggestion(name, [*DATASETS, *groups])}")
            found[member] = DATASETS[member]
    return list(found.values())


@cache
def pins(name: str) -> tuple[Pin, ...]:
    """The files of a set. A bundled set has none."""
    return tuple(
        Pin(file, f"{folder['repository']}/{folder['commit']}/{folder['path']}/{file}", size, sha256)
        for folder in read_document(paths.packaged("benchmark/pins.yaml")).get(name, ())
        for file, (size, sha256) in folder["files"].items()
    )


def is_installed(dataset: Dataset) -> bool:
    return dataset.bundled or paths.dataset_folder(dataset.name).is_dir()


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
    asked = resolve(names)
    wanted: dict[Dataset, str | None] = {}
    for dataset in asked:
        for member in (*resolve(dataset.needs), dataset):
            wanted.setdefault(member, None if member in asked else dataset.name)
    missing = [dataset for dataset in wanted if _damaged_file(dataset.name)]
    total = sum(len(pins(dataset.name)) for dataset in missing)
    done = count(1)
    for dataset, needed_by in wanted.items():
        if dataset not in missing:
            yield Pulled(dataset, "bundled" if dataset.bundled else "already installed", needed_by)
            continue
        damaged = is_installed(dataset)
        with _open_source(DEFAULT_SOURCE if source is None else source, offline=offline) as fetch:
            _install(dataset, fetch, lambda: on_progress(next(done), total))
        yield Pulled(dataset, "repaired" if damaged else "installed", needed_by)


def verified_folder(name: str) -> Path:
    """The folder of an installed set, checked anew, so that no figure rests on an edited file."""
    if damaged := _damaged_file(name):
        raise InputError(f"{damaged} is missing or changed. Repair it: toolemu-local data pull {name}")
    return paths.dataset_folder(name)


def _damaged_file(name: str) -> Path | None:
    for pin in pins(name):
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
        for pin in pins(dataset.name):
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

"""The data sets that the product knows: what each is, who made it, and which files it consists of."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from toolemu_local import paths
from toolemu_local.core.documents import read_document
from toolemu_local.core.errors import InputError, suggestion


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

"""The memory and the GPUs of this machine, found without importing any engine."""

import math
import os
import platform
import subprocess
from pathlib import Path
from typing import NamedTuple

import psutil

from toolemu_local.errors import InputError

GB = 10**9


class Gpu(NamedTuple):
    name: str
    memory: int
    free: int


class Hardware(NamedTuple):
    memory: int
    free: int
    gpus: tuple[Gpu, ...] = ()
    apple: bool = False
    """Apple silicon, whose GPU shares the main memory."""

    def summary(self) -> str:
        names = [f"{gpu.name} ({gigabytes(gpu.memory)})" for gpu in self.gpus]
        gpus = ", ".join(f"{names.count(name)} x {name}" for name in dict.fromkeys(names))
        return f"{gigabytes(self.memory)} of memory, {gpus or ('Apple GPU' if self.apple else 'no GPU')}"


def gigabytes(size: float) -> str:
    return f"{size / GB:.{1 if size >= GB else 2}f} GB"


def detect_hardware() -> Hardware:
    main = psutil.virtual_memory()
    memory = min([main.total, *cgroup_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))])
    apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    declared = os.environ.get("TOOLEMU_LOCAL_GPUS")
    gpus = _declared_gpus(declared) if declared else _visible(_nvidia_gpus())
    return Hardware(memory, min(memory, main.available), gpus, apple)


def cgroup_limits(membership: Path, root: Path) -> list[int]:
    """The limits that a container or a Slurm job puts on this process, at any level above it."""
    limits = []
    for line in _text(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            limits += [_text(root / controllers / level / name) for level in (own, *own.parents)]
    return [int(limit) for limit in limits if limit.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _declared_gpus(text: str) -> tuple[Gpu, ...]:
    try:
        sizes = [float(size) for size in text.split(",")]
    except ValueError:
        sizes = [-1]
    if not all(0 <= size < math.inf for size in sizes):
        raise InputError(
            f"TOOLEMU_LOCAL_GPUS is {text!r}. Give each GPU's GiB, such as 80,80, or 0 for none."
        )
    return tuple(Gpu("GPU", int(size * 2**30), int(size * 2**30)) for size in sizes if size)


def _nvidia_gpus() -> dict[str, Gpu]:
    """By UUID, in the order of their indices."""
    query = ["nvidia-smi", "--query-gpu=uuid,name,memory.total,memory.free", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return {}
    rows = [[cell.strip() for cell in line.split(",")] for line in listing.splitlines()]
    return {
        row[0]: Gpu(row[1], int(row[2]) * 2**20, int(row[3]) * 2**20)
        for row in rows
        if len(row) == 4 and row[2].isdecimal() and row[3].isdecimal()
    }


def _visible(gpus: dict[str, Gpu]) -> tuple[Gpu, ...]:
    """As CUDA reads CUDA_VISIBLE_DEVICES: indices or UUID prefixes, up to the first that is invalid."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return tuple(gpus.values())
    visible = []
    for name in (name.strip() for name in chosen.split(",")):
        matches = [
            gpu
            for index, (uuid, gpu) in enumerate(gpus.items())
            if name == str(index) or (name.startswith("GPU-") and uuid.startswith(name))
        ]
        if not matches:
            break
        visible.append(matches[0])
    return tuple(visible)

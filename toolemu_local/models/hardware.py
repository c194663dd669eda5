"""The memory, the cores and the GPUs of this machine, found without importing any engine."""

import math
import os
import platform
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from toolemu_local.core.errors import InputError

GB = 10**9
ROOT = Path("/")
_VENDORS = {"0x1002": "AMD", "0x8086": "Intel", "0x10de": "NVIDIA"}
_DRIVERS = {"dev/kfd": "AMD", "dev/nvidiactl": "NVIDIA", "usr/lib/wsl/lib/libcuda.so": "NVIDIA"}


class Gpu(NamedTuple):
    name: str
    memory: int
    free: int
    shared: bool = False
    """Its memory is the main memory."""
    only_for: str | None = None
    """The engine that found it, where nothing tells whether the others were built for it."""
    bfloat16: bool = True
    """False for NVIDIA's below compute capability 8.0."""


class Hardware(NamedTuple):
    memory: int
    free: int
    gpus: tuple[Gpu, ...] = ()
    apple: bool = False
    """Apple silicon, whose GPU shares the main memory."""
    unmeasured: str | None = None
    """The vendor of a GPU that is here, where no `gpus` were found."""

    def summary(self) -> str:
        names = [f"{gpu.name} ({gigabytes(gpu.memory)})" for gpu in self.gpus]
        gpus = ", ".join(f"{names.count(name)} x {name}" for name in dict.fromkeys(names))
        return f"{gigabytes(self.memory)} of memory, {gpus or ('Apple GPU' if self.apple else 'no GPU')}"


def detect_hardware(finders: Iterable[Callable[[int], tuple[Gpu, ...]]] = ()) -> Hardware:
    """This machine. Where nvidia-smi finds no GPU, the engines' `finders` are asked."""
    main = psutil.virtual_memory()
    limits = _cgroup_values("memory", "memory.max", "memory.limit_in_bytes")
    memory = min([main.total, *(numbers[0] for numbers in limits if numbers)])
    apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    free = min(memory, main.available)
    if declared := os.environ.get("TOOLEMU_LOCAL_GPUS"):
        return Hardware(memory, free, _declared_gpus(declared), apple)
    gpus = _nvidia_gpus(main.total, main.available)
    if not gpus and not apple:
        gpus = next(filter(None, (find(main.total) for find in finders)), ())
    return Hardware(memory, free, gpus, apple, None if gpus else _gpu_vendor())


def choose_threads() -> int:
    """An engine's threads: TOOLEMU_LOCAL_THREADS, or the physical cores that affinity and cgroups allow.

    More threads than that wait on each other at every layer, and are far slower than fewer.
    """
    if configured := os.environ.get("TOOLEMU_LOCAL_THREADS", "").strip():
        if not configured.isdecimal() or int(configured) < 1:
            raise InputError(f"TOOLEMU_LOCAL_THREADS must be a whole number from 1 up, not {configured!r}.")
        return int(configured)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else math.inf
    limits = _cgroup_values("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    quotas = [numbers[0] / numbers[1] for numbers in limits if len(numbers) == 2]  # Time in each period.
    return max(1, int(min(psutil.cpu_count(logical=False) or os.cpu_count() or 1, allowed, *quotas)))


def gigabytes(size: float) -> str:
    return f"{size / GB:.{1 if size >= GB else 2}f} GB"


def command_output(command: list[str]) -> str:
    """What a program prints, or nothing if it is absent or fails."""
    try:
        return subprocess.run(command, capture_output=True, errors="replace", timeout=60, check=True).stdout
    except (OSError, subprocess.SubprocessError):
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


def _nvidia_gpus(memory: int, free: int) -> tuple[Gpu, ...]:
    """What nvidia-smi lists. A GPU with no memory of its own, as DGX Spark's, has `memory` and `free`."""
    query = "--query-gpu=uuid,name,memory.total,memory.free"
    commands = (["nvidia-smi", it, "--format=csv,noheader,nounits"] for it in (f"{query},compute_cap", query))
    listing = next(filter(None, map(command_output, commands)), "")  # An old driver lacks the last field.
    gpus: dict[str, Gpu | None] = {}
    for line in listing.splitlines():
        match [cell.strip() for cell in line.split(",")]:
            case [uuid, name, total, unused, *capability] if total.isdecimal() and unused.isdecimal():
                old = re.match(r"[0-7]\.", "".join(capability))
                gpus[uuid] = Gpu(name, int(total) * 2**20, int(unused) * 2**20, bfloat16=not old)
            case [uuid, name, "[N/A]" | "N/A", _, *_]:
                gpus[uuid] = Gpu(name, memory, free, shared=True)
            case [uuid, _, _, _, *_]:
                gpus[uuid] = None
    return tuple(filter(None, _visible(gpus)))


def _visible(gpus: dict[str, Gpu | None]) -> list[Gpu | None]:
    """Those that CUDA_VISIBLE_DEVICES names, by index or UUID prefix, up to the first invalid name."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return list(gpus.values())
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
    return visible


def _gpu_vendor() -> str | None:
    """Whose GPU has a driver here, whether or not its memory could be read."""
    vendors = [vendor for path, vendor in _DRIVERS.items() if (ROOT / path).exists()]
    for node in sorted(ROOT.glob("dev/dri/renderD*")):
        for file in ROOT.glob(f"sys/class/drm/{node.name}/device/vendor"):
            vendors.append(_VENDORS.get(file.read_text().strip(), ""))
    hidden = ["NVIDIA"] if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") else []
    return next((name for name in ("NVIDIA", "AMD", "Intel") if name in vendors and name not in hidden), None)


def _cgroup_values(controller: str, file: str, *version_1_files: str) -> Iterator[list[int]]:
    """The numbers of a limit that a container or Slurm puts on this process, at each level above it."""
    for line in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        folder, files = (controller, version_1_files) if controllers else ("", (file,))
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            text = " ".join(_text(ROOT / "sys/fs/cgroup" / folder / level / name) for name in files)
            yield [int(word) for word in text.split() if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""

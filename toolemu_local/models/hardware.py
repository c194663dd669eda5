"""Finding GPUs: NVIDIA's through nvidia-smi, and all others through a build of llama.cpp that uses them."""

import json
import math
import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import psutil

from toolemu_local.core.errors import InputError
from toolemu_local.models.identity import EngineKind
from toolemu_local.models.installed import Installed, engine_version, llamacpp_gpu_libraries

ROOT = Path("/")
_VENDORS = {"0x1002": "AMD", "0x8086": "Intel", "0x10de": "NVIDIA"}
_DRIVERS = {"dev/kfd": "AMD", "dev/nvidiactl": "NVIDIA", "usr/lib/wsl/lib/libcuda.so": "NVIDIA"}


class Gpu(NamedTuple):
    name: str
    memory: int
    free: int
    shared: bool = False
    """Its memory is the main memory."""
    llamacpp_only: bool = False
    """Nothing tells whether the other engines were built for it."""


def declared_gpus(text: str) -> tuple[Gpu, ...]:
    try:
        sizes = [float(size) for size in text.split(",")]
    except ValueError:
        sizes = [-1]
    if not all(0 <= size < math.inf for size in sizes):
        raise InputError(
            f"TOOLEMU_LOCAL_GPUS is {text!r}. Give each GPU's GiB, such as 80,80, or 0 for none."
        )
    return tuple(Gpu("GPU", int(size * 2**30), int(size * 2**30)) for size in sizes if size)


def nvidia_gpus(memory: int, free: int) -> tuple[Gpu, ...]:
    """`memory` and `free` are the main memory's, for a GPU such as DGX Spark's that has none of its own."""
    query = ["nvidia-smi", "--query-gpu=uuid,name,memory.total,memory.free", "--format=csv,noheader,nounits"]
    gpus: dict[str, Gpu | None] = {}
    for line in _output(query).splitlines():
        match [cell.strip() for cell in line.split(",")]:
            case [uuid, name, total, unused] if total.isdecimal() and unused.isdecimal():
                gpus[uuid] = Gpu(name, int(total) * 2**20, int(unused) * 2**20)
            case [uuid, name, "[N/A]" | "N/A", _]:
                gpus[uuid] = Gpu(name, memory, free, shared=True)
            case [uuid, _, _, _]:
                gpus[uuid] = None
    return tuple(filter(None, _visible(gpus)))


def _visible(gpus: dict[str, Gpu | None]) -> list[Gpu | None]:
    """As CUDA reads CUDA_VISIBLE_DEVICES: indices or UUID prefixes, up to the first that is invalid."""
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


def llamacpp_gpus(libraries: Path, memory: int) -> tuple[Gpu, ...]:
    """As llama.cpp chooses: integrated GPUs only where there is no other.

    One with more than the main `memory` was given it by the firmware, and so shares nothing.
    """
    listing = _output(
        [sys.executable, "-I", str(Path(__file__).with_name("ggml_devices.py")), str(libraries)]
    )
    lines = [line for line in listing.splitlines() if line.startswith('[{"kind"')]
    devices = [device for line in lines for device in json.loads(line) if device["memory"]]
    kind = "gpu" if any(device["kind"] == "gpu" for device in devices) else "integrated"
    return tuple(
        Gpu(it["name"], it["memory"], it["free"], kind == "integrated" and it["memory"] <= memory, True)
        for it in devices
        if it["kind"] == kind
    )


def gpu_vendor() -> str | None:
    """Whose GPU has a driver here, whether or not its memory could be read."""
    vendors = [vendor for path, vendor in _DRIVERS.items() if (ROOT / path).exists()]
    for node in sorted(ROOT.glob("dev/dri/renderD*")):
        for file in ROOT.glob(f"sys/class/drm/{node.name}/device/vendor"):
            vendors.append(_VENDORS.get(file.read_text().strip(), ""))
    hidden = ["NVIDIA"] if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") else []
    return next((name for name in ("NVIDIA", "AMD", "Intel") if name in vendors and name not in hidden), None)


def _output(command: list[str]) -> str:
    try:
        return subprocess.run(command, capture_output=True, errors="replace", timeout=60, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


# MERGED from models.hardware: The memory and the GPUs of this machine, found without importing any engine.

GB = 10**9
_BUILD_FLAGS = {"NVIDIA": "CUDA", "AMD": "HIP", "Intel": "VULKAN", "Apple": "METAL"}


class Hardware(NamedTuple):
    memory: int
    free: int
    gpus: tuple[Gpu, ...] = ()
    apple: bool = False
    """Apple silicon, whose GPU shares the main memory."""
    unmeasured: str | None = None
    """The vendor of a GPU that is here, where no `gpus` were found."""

    def usable(self, engine: EngineKind, installed: Installed) -> "Hardware":
        if engine != "llamacpp":
            return self._replace(gpus=tuple(gpu for gpu in self.gpus if not gpu.llamacpp_only))
        return (
            self._replace(gpus=(), apple=False) if installed.llamacpp and not installed.llamacpp_gpu else self
        )

    def unused_gpu_note(self, engine: EngineKind, installed: Installed) -> str | None:
        """Why this engine would run on the CPU beside a GPU, and the remedy."""
        usable = self.usable(engine, installed)
        if usable.gpus or usable.apple or not (self.gpus or self.apple or self.unmeasured):
            return None
        gpu = f"an {self.unmeasured} GPU" if self.unmeasured else "a GPU"
        if engine != "llamacpp" or installed.llamacpp_gpu:
            return (
                f"There is {gpu}, but {engine} is planned on the CPU. If it was built for that GPU, "
                "declare the GPU's GiB, as in TOOLEMU_LOCAL_GPUS=24. TOOLEMU_LOCAL_GPUS=0 chooses the CPU."
            )
        flag = _BUILD_FLAGS[self.unmeasured or ("Apple" if self.apple else "NVIDIA")]
        package = "==".join(filter(None, ["llama-cpp-python", engine_version("llamacpp", None)]))
        return (
            f"There is {gpu}, but this build of llama.cpp cannot use it. Rebuild it: "
            f"CMAKE_ARGS=-DGGML_{flag}=ON pip install --force-reinstall --no-deps --no-cache-dir {package}"
        )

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
    free = min(memory, main.available)
    if declared := os.environ.get("TOOLEMU_LOCAL_GPUS"):
        return Hardware(memory, free, declared_gpus(declared), apple)
    gpus = nvidia_gpus(main.total, main.available)
    if not gpus and not apple and (libraries := llamacpp_gpu_libraries()):
        gpus = llamacpp_gpus(libraries, main.total)
    return Hardware(memory, free, gpus, apple, None if gpus else gpu_vendor())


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


# MERGED from engines.inprocess.threads: How many threads an engine gets.


def choose_threads() -> int:
    """TOOLEMU_LOCAL_THREADS, or else the physical cores that affinity and the cgroup allow.

    More threads than that wait on each other at every layer, and are far slower than fewer.
    """
    import psutil

    if configured := os.environ.get("TOOLEMU_LOCAL_THREADS", "").strip():
        if not configured.isdecimal() or int(configured) < 1:
            raise InputError(f"TOOLEMU_LOCAL_THREADS must be a whole number from 1 up, not {configured!r}.")
        return int(configured)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else math.inf
    return max(1, int(min(psutil.cpu_count(logical=False) or os.cpu_count() or 1, allowed, cpu_quota())))


def cpu_quota(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> float:
    """The cores' worth of time that this process's cgroup and those above it allow."""
    group = Path(next((word[3:] for word in _words(membership) if word.startswith("0::")), "/").lstrip("/"))
    limits = [_words(root / folder / "cpu.max") for folder in (group, *group.parents)]
    limits.append(_words(root / "cpu/cpu.cfs_quota_us") + _words(root / "cpu/cpu.cfs_period_us"))
    quotas = [int(limit[0]) / int(limit[1]) for limit in limits if len(limit) == 2 and limit[0].isdecimal()]
    return min(quotas, default=math.inf)


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []

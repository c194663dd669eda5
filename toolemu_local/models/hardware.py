"""The memory and the GPUs of this machine, found without importing any engine."""

import os
import platform
from pathlib import Path
from typing import NamedTuple

import psutil

from toolemu_local.models.gpus import Gpu, declared_gpus, gpu_vendor, llamacpp_gpus, nvidia_gpus
from toolemu_local.models.identity import EngineKind
from toolemu_local.models.installed import Installed, engine_version, llamacpp_gpu_libraries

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

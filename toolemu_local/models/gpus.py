"""Finding GPUs: NVIDIA's through nvidia-smi, and all others through a build of llama.cpp that uses them."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core.errors import InputError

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

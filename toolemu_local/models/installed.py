"""Which engines are installed, found without importing them."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from toolemu_local.models.entries import ModelEntry
from toolemu_local.models.identity import EngineKind


class Installed(NamedTuple):
    llamacpp: bool = False
    llamacpp_gpu: bool = False
    """Whether that build of llama.cpp can use a GPU."""
    vllm: str | None = None
    """The path of the `vllm` command."""
    transformers: bool = False

    def vllm_for(self, entry: ModelEntry) -> str | None:
        return shutil.which(entry.vllm.executable) if entry.vllm.executable else self.vllm

    def runs(self, engine: EngineKind, entry: ModelEntry) -> bool:
        found = {"llamacpp": self.llamacpp, "vllm": self.vllm_for(entry), "transformers": self.transformers}
        return bool(found.get(engine, True))


def detect_engines() -> Installed:
    guidance = bool(_package_folder("llguidance"))
    beside_python = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return Installed(
        llamacpp=bool(_package_folder("llama_cpp")) and guidance,
        llamacpp_gpu=bool(llamacpp_gpu_libraries()),
        vllm=shutil.which(os.environ.get("TOOLEMU_LOCAL_VLLM") or "vllm", path=beside_python),
        transformers=bool(_package_folder("transformers") and _package_folder("torch")) and guidance,
    )


def llamacpp_gpu_libraries() -> Path | None:
    """The folder of llama.cpp's libraries, if it was built for a GPU."""
    llama = _package_folder("llama_cpp")
    backends = ("cuda", "hip", "metal", "vulkan", "sycl", "musa")
    if llama and any(path for backend in backends for path in llama.glob(f"lib/*ggml-{backend}*")):
        return llama / "lib"
    return None


def install_remedy(engine: EngineKind) -> str:
    command = f'Install toolemu-local again with that extra, as in a clone: pip install ".[{engine}]"'
    if engine == "vllm":
        return f"{command}, or set TOOLEMU_LOCAL_VLLM to the `vllm` command of another environment"
    return command


def engine_version(engine: EngineKind, vllm: str | None) -> str | None:
    """For the record only. vLLM's is read from the environment that its command belongs to."""
    from importlib.metadata import distributions

    name = "llama-cpp-python" if engine == "llamacpp" else engine
    folders = sys.path
    if engine == "vllm":
        found = Path(vllm).resolve().parent.parent.glob("lib/python*/*-packages") if vllm else ()
        folders = [str(folder) for folder in found]
    return next((found.version for found in distributions(name=name, path=folders)), None)


def _package_folder(name: str) -> Path | None:
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return None
    return Path(spec.origin).parent if spec and spec.origin else None

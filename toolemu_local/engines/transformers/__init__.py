"""Hugging Face folders through transformers. Only the child process imports `torch`."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from toolemu_local.core.errors import counted
from toolemu_local.engines.local.child import ChildEngine, LocalConfig
from toolemu_local.models.drivers import Choice, EngineDriver, EngineIdentity, package_folder
from toolemu_local.models.entries import EngineSettings, ModelEntry
from toolemu_local.models.hardware import GB, Hardware
from toolemu_local.models.memory import CHECKPOINTS, Allocation, Budget, Memory, MemoryNeed
from toolemu_local.models.shapes import DTYPE_BYTES, Shape
from toolemu_local.options import Notify

if TYPE_CHECKING:
    from toolemu_local.engines.local.backend import LoadedModel

Dtype = Literal["float32", "float16", "bfloat16"]


class Settings(EngineSettings):
    dtype: Dtype | None = None
    trust_remote_code: bool = False


class TransformersConfig(LocalConfig):
    extra = "transformers"

    device: str = "cpu"
    """Or `mps`, or `cuda`, which spreads the model over every GPU."""
    dtype: Dtype = "float32"
    trust_remote_code: bool = False
    """Allow the Python files in the model's folder to run."""
    pytorch_weights: bool = False
    """Load `.bin` files, through `weights_only`, in place of safetensors."""

    def environment(self) -> dict[str, str]:
        return {"OMP_NUM_THREADS": str(self.threads), "TOKENIZERS_PARALLELISM": "false"}

    def load(self) -> "LoadedModel":
        from toolemu_local.engines.transformers.backend import load

        return load(self)


class Driver(EngineDriver):
    title = distribution = "transformers"

    @cached_property
    def installed(self) -> bool:
        return all(map(package_folder, ("transformers", "torch", "llguidance")))

    def installation(self, entry: ModelEntry) -> str | None:
        return "with torch" if self.installed else None

    def memory_need(
        self, entry: ModelEntry, shape: Shape, context: int, hardware: Hardware, limit: Budget
    ) -> MemoryNeed:
        given, gpus = Settings.of(entry), len(hardware.gpus)
        device = "cuda" if gpus else "mps" if hardware.apple else "cpu"
        dtype = given.dtype or ("float32" if device == "cpu" else shape.half_precision)
        settings = given.model_dump() | {"device": device, "dtype": dtype}
        precision = f"{shape.quantization} ({dtype})" if shape.quantization else dtype
        kv = shape.cache.size(DTYPE_BYTES[dtype], context)
        saved = kv + CHECKPOINTS * shape.cache.checkpoint_size(0, context)  # Only recurrent layers need any.
        # It has no kernels of its own for MXFP4, nor for FP8 without CUDA, and unpacks such weights.
        if shape.quantization == "mxfp4" or (shape.quantization == "fp8" and not gpus):
            shape = shape._replace(quantization=None)
        model = 1.1 * shape.weight_bytes(dtype) + kv
        if not gpus:
            name = "Apple GPU" if hardware.apple else "CPU"
            return MemoryNeed(name, precision, Memory(host=model + GB), Memory(host=kv), 4, settings, saved)
        capacity = sum(gpu.memory for gpu in hardware.gpus)
        least = Memory(host=GB) + Memory.on_gpus(model + GB * gpus, capacity)
        return MemoryNeed(
            counted(gpus, "GPU"), precision, least, Memory.on_gpus(kv, capacity), 8, settings, saved
        )

    def identity(self, choice: Choice) -> EngineIdentity:
        settings = choice.need.settings
        return EngineIdentity(
            {"dtype": settings["dtype"], "trust-remote-code": settings["trust_remote_code"]}
        )

    def start(
        self, choice: Choice, allocation: Allocation, prefixes: Path | None, notify: Notify
    ) -> ChildEngine:
        pytorch = choice.weights.is_pytorch
        config = TransformersConfig.of(choice, allocation, prefix_folder=prefixes, pytorch_weights=pytorch)
        return ChildEngine(config, notify)

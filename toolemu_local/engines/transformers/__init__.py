"""Hugging Face folders through transformers. Only the child process imports `torch`."""

from pathlib import Path
from typing import Literal

from toolemu_local.core.errors import counted
from toolemu_local.engines.local.child import ChildEngine, LocalConfig
from toolemu_local.engines.protocol import Engine
from toolemu_local.models.drivers import Choice, EngineDriver, EngineIdentity, package_folder
from toolemu_local.models.entries import EngineSettings, ModelEntry
from toolemu_local.models.hardware import GB, Hardware
from toolemu_local.models.memory import CHECKPOINTS, Allocation, Budget, Memory, MemoryNeed
from toolemu_local.models.shapes import DTYPE_BYTES, Shape
from toolemu_local.options import Notify

Dtype = Literal["float32", "float16", "bfloat16"]


class Settings(EngineSettings):
    dtype: Dtype | None = None
    trust_remote_code: bool = False


class TransformersConfig(LocalConfig):
    engine = "transformers"

    device: str = "cpu"
    """Or `mps`, or `cuda`, which spreads the model over every GPU."""
    dtype: Dtype = "float32"
    trust_remote_code: bool = False
    """Allow the Python files in the model's folder to run."""
    pytorch_weights: bool = False
    """Load `.bin` files, through `weights_only`, in place of safetensors."""

    def environment(self) -> dict[str, str]:
        return {"OMP_NUM_THREADS": str(self.threads), "TOKENIZERS_PARALLELISM": "false"}


class Driver(EngineDriver):
    title = distribution = "transformers"

    def installation(self, entry: ModelEntry) -> str | None:
        return "with torch" if all(map(package_folder, ("transformers", "torch", "llguidance"))) else None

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
        sizes = [gpu.memory for gpu in hardware.gpus]
        least, per_slot = (Memory.spread(size, sizes) for size in (model + GB * gpus, kv))
        least += Memory(host=GB)
        name = counted(gpus, "GPU") if gpus else "Apple GPU" if hardware.apple else "CPU"
        return MemoryNeed(name, precision, least, per_slot, 8 if gpus else 4, settings, saved)

    def identity(self, choice: Choice) -> EngineIdentity:
        given = choice.need.settings
        return EngineIdentity({"dtype": given["dtype"], "trust-remote-code": given["trust_remote_code"]})

    def start(self, choice: Choice, allocation: Allocation, prefixes: Path | None, notify: Notify) -> Engine:
        pytorch = choice.weights.is_pytorch
        config = TransformersConfig.of(choice, allocation, prefix_folder=prefixes, pytorch_weights=pytorch)
        return ChildEngine(config, notify)

"""vLLM, started as `vllm serve` on loopback. It is never imported, so it may live in another environment."""

import math
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import Field, JsonValue, ValidationInfo, field_validator

from toolemu_local.core.errors import counted
from toolemu_local.core.records import JsonObject
from toolemu_local.engines.protocol import Engine
from toolemu_local.engines.vllm.flags import family_options, keyed_options, normalised, uses_cluster
from toolemu_local.models.drivers import Candidate, Choice, EngineDriver, EngineIdentity, installed_version
from toolemu_local.models.entries import EngineSettings, ModelEntry, Text, located
from toolemu_local.models.hardware import GB, Hardware
from toolemu_local.models.memory import GPU_SHARE, Allocation, Budget, Memory, MemoryNeed
from toolemu_local.models.shapes import DTYPE_BYTES, Shape, declared_shape, packed_bytes
from toolemu_local.options import Notify

_DTYPE_ALIASES = {"half": "float16", "float": "float32", "auto": None}
_BATCH = 4096


class Settings(EngineSettings):
    executable: Text | None = None
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Flags of `vllm serve`, without the leading dashes."""

    @field_validator("executable")
    @classmethod
    def _located(cls, command: str, info: ValidationInfo) -> str:
        return located(command, info) if "/" in command else command

    @field_validator("options")
    @classmethod
    def _without_nulls(cls, options: JsonObject) -> JsonObject:
        return {name: value for name, value in options.items() if value is not None}

    @classmethod
    def normalised(cls, written: JsonObject) -> JsonObject:
        options = written.get("options")
        return written | {"options": normalised(options)} if isinstance(options, dict) else written


class Driver(EngineDriver):
    title = "vLLM"
    distribution = "vllm"
    for_gpus = True

    def installation(self, entry: ModelEntry) -> str | None:
        """The path of the `vllm` command."""
        if executable := Settings.of(entry).executable:
            return shutil.which(executable)
        beside_python = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        return shutil.which(os.environ.get("TOOLEMU_LOCAL_VLLM") or "vllm", path=beside_python)

    def install_remedy(self, entry: ModelEntry) -> str:
        if executable := Settings.of(entry).executable:
            return f"There is no command {executable} (vllm.executable in models.yaml)"
        install = super().install_remedy(entry)
        return f"{install}, or set TOOLEMU_LOCAL_VLLM to the `vllm` command of another environment"

    def version(self, entry: ModelEntry) -> str | None:
        """The version in the environment that its command belongs to."""
        command = self.installation(entry)
        folders = Path(command).resolve().parent.parent.glob("lib/python*/*-packages") if command else ()
        return installed_version(self.distribution, list(map(str, folders)))

    def uses_cluster(self, entry: ModelEntry) -> bool:
        return uses_cluster(Settings.of(entry).options)

    def candidates(self, entry: ModelEntry, learned: Mapping[str, Shape]) -> Iterator[Candidate]:
        yield from super().candidates(entry, learned)
        quantised_on_load = entry.safetensors and Settings.of(entry).options.get("quantization")
        if (location := entry.safetensors_4bit) and not quantised_on_load:
            full = declared_shape(entry.size, location, gguf=False)
            size = int(packed_bytes("4-bit") * full.parameters)
            declared = full._replace(file_bytes=size, precision="float16", quantization="4-bit")
            yield Candidate.at(location, learned.get(location) or declared)

    def memory_need(
        self, entry: ModelEntry, shape: Shape, context: int, hardware: Hardware, limit: Budget
    ) -> MemoryNeed:
        options: JsonObject = dict(Settings.of(entry).options)
        cluster, gpus = uses_cluster(options), hardware.gpus
        asked = _DTYPE_ALIASES.get(str(options.get("dtype")), options.get("dtype"))
        dtype = options["dtype"] = asked or (shape.half_precision if gpus or cluster else "float32")
        method = shape.quantization or options.get("quantization")
        precision = f"{method} ({dtype})" if method else dtype
        if cluster:
            local = Memory(share=GPU_SHARE if gpus else 0)
            return MemoryNeed("a cluster", precision, local, slots=64, settings=options)

        weights = shape.weight_bytes(dtype)
        if method and not shape.quantization:
            weights = shape.parameters * packed_bytes(str(method))
        kv, further = _cache_bytes(shape, context, options)
        if not gpus:
            least = Memory(host=weights + kv + 2 * GB)
            return MemoryNeed("CPU", precision, least, Memory(host=further), 8, options)

        stages, copies = options.get("pipeline-parallel-size") or 1, options.get("data-parallel-size") or 1
        # Tensor parallelism must divide the attention heads evenly.
        splits = (n for n in (8, 4, 2) if n * stages * copies <= len(gpus) and shape.kv_heads % n == 0)
        split = options.setdefault("tensor-parallel-size", next(splits, 1))
        count = split * stages * copies
        if shape.cache.latent:
            kv, further = kv * split, further * split
        size, device = (weights + kv) * copies + 2.5 * GB * count, counted(count, "GPU")
        if count > len(gpus):
            why = (
                f"has vllm.options that ask for {device}, and this machine has {len(gpus)}. "
                "Lower them, or set `distributed-executor-backend: ray`."
            )
            least = Memory(gpu=size, share=math.inf)
            return MemoryNeed(device, precision, least, settings=options, refusal=why)
        capacity = count * min(gpu.memory for gpu in gpus[:count])
        least, per_slot, margin = (Memory.spread(part, capacity) for part in (size, further, 6 * GB * count))
        if (given := options.get("gpu-memory-utilization")) and given >= least.share:
            least = Memory(gpu=given * capacity, share=min(given, GPU_SHARE))
            per_slot = margin = Memory()
        least += Memory(host=2 * GB)
        return MemoryNeed(device, precision, least, per_slot, 64 * copies, options, margin=margin)

    def settings_fault(self, choice: Choice) -> str | None:
        name, options = choice.reference, choice.need.settings
        if (form := options.get("load-format")) in ("pt", "npcache"):
            return (
                f"With `load-format: {form}`, vLLM would unpickle files that no fingerprint covers. Take "
                f"it out of the vllm.options of {name}; `pytorch_weights: true` allows pytorch_model*.bin."
            )
        split = options.get("tensor-parallel-size", 1)
        if (heads := choice.candidate.shape.kv_heads) % split and split % heads:
            return (
                f"vLLM cannot divide the {heads} key-value heads of {name} among {split} GPUs. Give a "
                "tensor-parallel-size that divides them, or use pipeline-parallel-size."
            )
        # `hf-overrides` may stretch the model's context.
        return None if "hf-overrides" in options else super().settings_fault(choice)

    def identity(self, choice: Choice) -> EngineIdentity:
        return EngineIdentity(keyed_options(choice.entry, choice.need.settings, choice.weights))

    def start(self, choice: Choice, allocation: Allocation, prefixes: Path | None, notify: Notify) -> Engine:
        from toolemu_local.engines.vllm.server import VllmConfig, VllmEngine

        entry, need = choice.entry, choice.need
        options = family_options(entry, need.settings, choice.weights)
        # Left alone, vLLM would take nearly all memory, and no second model could start.
        if need.device == "CPU":
            first, further = _cache_bytes(choice.candidate.shape, choice.context, need.settings)
            options["kv-cache-memory-bytes"] = int(first + further * allocation.slots)
        elif allocation.memory.gpu:
            options["gpu-memory-utilization"] = math.floor(allocation.memory.share * 1000) / 1000
        options |= need.settings
        config = VllmConfig.of(choice, allocation, executable=self.installation(entry), options=options)
        return VllmEngine(config, notify)


def _cache_bytes(shape: Shape, context: int, options: JsonObject) -> tuple[float, float]:
    """The bytes for the first call and for each further one. Adds the options that this rests on."""
    small = str(options.get("kv-cache-dtype")).startswith("fp8")
    width, cache = 1 if small else DTYPE_BYTES.get(options["dtype"], 2), shape.cache
    beyond_window = None
    whole = options.get("disable-hybrid-kv-cache-manager") or options.get("enable-chunked-prefill") is False
    if cache.window and not whole:
        # A sliding layer also holds the two batches under way, which vLLM would let grow with the GPU.
        batch = options.setdefault("max-num-batched-tokens", _BATCH)
        beyond_window = 2 * batch if isinstance(batch, int) else None
    states = 2 * cache.size(width, 0)  # Prefix caching keeps two more copies of a recurrent state.
    # The cache is paged and prefixes are shared, so another call needs part of a context.
    further = cache.size(width, context // 4, beyond_window and 0)
    return cache.size(width, context, beyond_window) + states, further + states

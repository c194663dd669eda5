"""The memory that a model takes in each engine, and how a run's models share what is free."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import NamedTuple, Self

from toolemu_local.core.records import JsonObject
from toolemu_local.models.entries import ModelEntry
from toolemu_local.models.hardware import GB, Hardware
from toolemu_local.models.identity import EngineKind
from toolemu_local.models.shapes import Shape, packed_bytes
from toolemu_local.models.vllm_options import uses_cluster

HOST_SHARE = 0.85
GPU_SHARE = 0.92
"""What models may take of the main memory and of each GPU's. The rest is for the system and for error."""
APPLE_SHARE = 0.75
"""macOS lets the GPU have no more than about this of the memory that they share."""
MOST_SAVED_STATE = 16 * 2**30

_DTYPE_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}
_DTYPE_ALIASES = {"half": "float16", "float": "float32", "auto": None}
_KV_BYTES = {"f16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}
_CHECKPOINTS = 4
"""For each saved prompt of a sliding-window or hybrid model."""
_VLLM_BATCH = 4096
_MARGIN_STEPS = 8


@dataclass(frozen=True)
class Memory:
    host: float = 0
    gpu: float = 0
    share: float = 0
    """The part of the first GPU, which every model on GPUs uses."""

    def __add__(self, other: Self) -> "Memory":
        return Memory(self.host + other.host, self.gpu + other.gpu, self.share + other.share)

    def __mul__(self, count: float) -> "Memory":
        return Memory(self.host * count, self.gpu * count, self.share * count)

    @property
    def total(self) -> float:
        return self.host + self.gpu


@dataclass(frozen=True)
class Budget:
    host: float
    share: float
    total: float

    def holds(self, memory: Memory) -> bool:
        return memory.host <= self.host and memory.share <= self.share and memory.total <= self.total


def budget(hardware: Hardware, max_memory: float | None, *, free: bool = False) -> Budget:
    """Engines are chosen by the machine's size, which holds still; slots by what is free now."""
    host, share = (APPLE_SHARE if hardware.apple else HOST_SHARE) * hardware.memory, GPU_SHARE
    if free:
        host = min(host, 0.95 * hardware.free)
        share = min([share, *(gpu.free / gpu.memory - 0.03 for gpu in hardware.gpus)])
    total = host if any(gpu.shared for gpu in hardware.gpus) else math.inf
    return Budget(host, max(0, share), min(total, max_memory * GB if max_memory else math.inf))


@dataclass(frozen=True)
class MemoryNeed:
    device: str
    precision: str
    least: Memory
    """With one slot of the full context."""
    per_slot: Memory = field(default_factory=Memory)
    slots: int = 4
    """How many are worth having."""
    settings: JsonObject = field(default_factory=dict)
    """What the engine must be told to run this way."""
    saved_state: float = 0
    """The bytes of one slot's KV state and checkpoints, for an engine that sets them aside in main memory."""
    first_cache: float = 0
    """The bytes of `least` that are the first slot's cache, for an engine that must be told."""
    margin: Memory = field(default_factory=Memory)
    """Worth having beside the slots, for an engine that will not start if the estimate is short."""

    def memory(self, slots: int) -> Memory:
        return self.least + self.per_slot * (slots - 1)


def demand(
    engine: EngineKind, entry: ModelEntry, shape: Shape, context: int, hardware: Hardware, limit: Budget
) -> MemoryNeed:
    if engine == "llamacpp":
        return _llamacpp(entry, shape, context, hardware, limit)
    if engine == "vllm":
        return _vllm(entry, shape, context, hardware)
    return _transformers(entry, shape, context, hardware)


def llamacpp_buffers(entry: ModelEntry, shape: Shape, context: int, *, on_gpu: bool) -> tuple[float, float]:
    """What llama.cpp allocates beside the weights: each slot's cache, and the scratch that they share."""
    batch, cells = 512 if on_gpu else 256, _padded(context)
    flash = on_gpu or not entry.llamacpp.exact
    width, window = _KV_BYTES[entry.llamacpp.kv_type], shape.cache.window
    sliding_cells = min(cells, _padded(window + batch)) if flash else cells
    layers, value_width = (shape.cache, width) if flash else (shape.cache.padded(), _KV_BYTES["f16"])
    cache = layers.size(width, cells, sliding_cells - window, value_width)
    # For each token of a batch: a mask for each kind of layer, and then the logits or the attention scores.
    masks = (2 if flash else 4) * (cells + (sliding_cells if window else 0))
    widest = 4 * max(shape.vocabulary, 0 if flash else shape.heads * cells)
    return cache, batch * (masks + widest) + 0.01 * shape.file_bytes


def _padded(cells: int) -> int:
    return -(-cells // 256) * 256


def _llamacpp(entry: ModelEntry, shape: Shape, context: int, hardware: Hardware, limit: Budget) -> MemoryNeed:
    """Layers that do not fit the GPUs stay in main memory, with their part of the KV cache."""
    kv, scratch = llamacpp_buffers(entry, shape, context, on_gpu=True)
    width = _KV_BYTES["f16" if entry.llamacpp.exact else entry.llamacpp.kv_type]
    saved = shape.cache.size(width, context, 0) + _CHECKPOINTS * shape.cache.checkpoint_size(width, context)
    process = Memory(host=0.25 * GB)
    capacity = sum(gpu.memory for gpu in hardware.gpus)
    scratch_on_gpus = (scratch + 0.5 * GB) * len(hardware.gpus)
    layers = shape.layers or 1
    offloaded = entry.llamacpp.gpu_layers
    if offloaded is None:
        room = limit.share * capacity - scratch_on_gpus
        offloaded = layers if hardware.apple else max(0, int(layers * room / max(1, shape.file_bytes + kv)))
    part = min(1, offloaded / layers)
    settings = entry.llamacpp.model_dump() | {"gpu_layers": -1 if part == 1 else offloaded}
    if not capacity or not part:
        metal = hardware.apple and part > 0
        kv, scratch = llamacpp_buffers(entry, shape, context, on_gpu=metal)
        least = process + Memory(host=shape.file_bytes + kv + scratch)
        device = "Apple GPU" if metal else "CPU"
        return MemoryNeed(device, shape.precision, least, Memory(host=kv), 4, settings, saved)
    byte = Memory(host=1 - part, gpu=part, share=part / capacity)
    least = process + byte * (shape.file_bytes + kv) + _on_gpus(scratch_on_gpus, capacity)
    device = _gpus(len(hardware.gpus)) + ("" if part == 1 else f" ({offloaded} of {layers} layers) and CPU")
    return MemoryNeed(device, shape.precision, least, byte * kv, 16 if part == 1 else 4, settings, saved)


def _vllm(entry: ModelEntry, shape: Shape, context: int, hardware: Hardware) -> MemoryNeed:
    options: JsonObject = dict(entry.vllm.options)
    cluster = uses_cluster(options)
    asked = _DTYPE_ALIASES.get(str(options.get("dtype")), options.get("dtype"))
    dtype = options["dtype"] = asked or (_half_precision(shape) if hardware.gpus or cluster else "float32")
    method = shape.quantization or options.get("quantization")
    precision = f"{method} ({dtype})" if method else dtype
    if cluster:
        local = Memory(share=GPU_SHARE if hardware.gpus else 0)
        return MemoryNeed("a cluster", precision, local, slots=64, settings=options)

    weights = _weight_bytes(shape, dtype)
    if method and not shape.quantization:
        weights = shape.parameters * packed_bytes(str(method))
    kv, further = _vllm_cache(shape, context, options)
    if not hardware.gpus:
        least = Memory(host=weights + kv + 2 * GB)
        return MemoryNeed("CPU", precision, least, Memory(host=further), 8, options, first_cache=kv)

    stages, copies = options.get("pipeline-parallel-size") or 1, options.get("data-parallel-size") or 1
    widest = _widest_split(shape, len(hardware.gpus) // (stages * copies))
    count = options.setdefault("tensor-parallel-size", widest) * stages * copies
    if shape.cache.latent:
        kv, further = (part * options["tensor-parallel-size"] for part in (kv, further))
    size = (weights + kv) * copies + 2.5 * GB * count
    if count > len(hardware.gpus):
        return MemoryNeed(_gpus(count), precision, Memory(gpu=size, share=math.inf), settings=options)
    capacity = count * min(gpu.memory for gpu in hardware.gpus[:count])
    least, per_slot, margin = (_on_gpus(part, capacity) for part in (size, further, 6 * GB * count))
    if (given := options.get("gpu-memory-utilization")) and given >= least.share:
        least, per_slot, margin = (
            Memory(gpu=given * capacity, share=min(given, GPU_SHARE)),
            Memory(),
            Memory(),
        )
    least += Memory(host=2 * GB)
    return MemoryNeed(_gpus(count), precision, least, per_slot, 64 * copies, options, margin=margin)


def _vllm_cache(shape: Shape, context: int, options: JsonObject) -> tuple[float, float]:
    """The bytes for the first call and for each further one. Adds the options that this rests on."""
    small = str(options.get("kv-cache-dtype")).startswith("fp8")
    width, cache = 1 if small else _DTYPE_BYTES.get(options["dtype"], 2), shape.cache
    beyond_window = None
    whole = options.get("disable-hybrid-kv-cache-manager") or options.get("enable-chunked-prefill") is False
    if cache.window and not whole:
        # A sliding layer also holds the two batches under way, which vLLM would let grow with the GPU.
        batch = options.setdefault("max-num-batched-tokens", _VLLM_BATCH)
        beyond_window = 2 * batch if isinstance(batch, int) else None
    states = 2 * cache.size(width, 0)  # Prefix caching keeps two more copies of a recurrent state.
    # The cache is paged and prefixes are shared, so another call needs part of a context.
    further = cache.size(width, context // 4, beyond_window and 0)
    return cache.size(width, context, beyond_window) + states, further + states


def _widest_split(shape: Shape, gpus: int) -> int:
    """Tensor parallelism must divide the attention heads evenly."""
    return next((count for count in (8, 4, 2) if count <= gpus and shape.kv_heads % count == 0), 1)


def _transformers(entry: ModelEntry, shape: Shape, context: int, hardware: Hardware) -> MemoryNeed:
    device = "cuda" if hardware.gpus else "mps" if hardware.apple else "cpu"
    dtype = entry.transformers.dtype or ("float32" if device == "cpu" else _half_precision(shape))
    settings = entry.transformers.model_dump() | {"device": device, "dtype": dtype}
    precision = f"{shape.quantization} ({dtype})" if shape.quantization else dtype
    kv = shape.cache.size(_DTYPE_BYTES[dtype], context)
    saved = kv + _CHECKPOINTS * shape.cache.checkpoint_size(0, context)  # Only recurrent layers need any.
    # It has no kernels of its own for MXFP4, nor for FP8 without CUDA, and unpacks such weights.
    if shape.quantization == "mxfp4" or (shape.quantization == "fp8" and device != "cuda"):
        shape = shape._replace(quantization=None)
    model = 1.1 * _weight_bytes(shape, dtype) + kv
    if device != "cuda":
        name = "Apple GPU" if hardware.apple else "CPU"
        return MemoryNeed(name, precision, Memory(host=model + GB), Memory(host=kv), 4, settings, saved)
    capacity = sum(gpu.memory for gpu in hardware.gpus)
    least = Memory(host=GB) + _on_gpus(model + GB * len(hardware.gpus), capacity)
    return MemoryNeed(_gpus(len(hardware.gpus)), precision, least, _on_gpus(kv, capacity), 8, settings, saved)


def _weight_bytes(shape: Shape, dtype: str) -> float:
    return shape.file_bytes if shape.quantization else shape.parameters * _DTYPE_BYTES.get(dtype, 2)


def _half_precision(shape: Shape) -> str:
    return "float16" if shape.precision == "float16" else "bfloat16"


def _on_gpus(size: float, capacity: int) -> Memory:
    return Memory(gpu=size, share=size / capacity)


def _gpus(count: int) -> str:
    return "1 GPU" if count == 1 else f"{count} GPUs"


class Allocation(NamedTuple):
    slots: int
    saved_state: int
    """Bytes of main memory for the KV state of prompts that have left their slot."""
    memory: Memory
    turn: int
    """Models with the same number, from 1, are loaded together."""


def allocate(demands: Mapping[str, MemoryNeed], limit: Budget) -> dict[str, Allocation]:
    """Earlier models are grouped first, so an agent and an emulator stay together where they can.

    What is short cuts slots, never context.
    """
    groups: list[dict[str, MemoryNeed]] = []
    for key, demand in demands.items():
        for group in groups:
            if limit.holds(sum((other.least for other in group.values()), demand.least)):
                group[key] = demand
                break
        else:
            groups.append({key: demand})
    allocations: dict[str, Allocation] = {}
    for turn, group in enumerate(groups, 1):
        allocations |= _share(group, limit, turn)
    return allocations


def allocate_each(lineups: Sequence[Mapping[str, MemoryNeed]], limit: Budget) -> list[dict[str, Allocation]]:
    """For the runs of a grid. A model gets the least that any gives it, and so can stay loaded for all."""
    separate = [allocate(demands, limit) for demands in lineups]

    def least(key: str, turn: int) -> Allocation:
        slots, saved, memories, _ = zip(*(found[key] for found in separate if key in found), strict=True)
        parts = zip(*map(astuple, memories), strict=True)
        return Allocation(min(slots), min(saved), Memory(*map(min, parts)), turn)

    return [{key: least(key, it.turn) for key, it in found.items()} for found in separate]


def _share(group: dict[str, MemoryNeed], limit: Budget, turn: int) -> dict[str, Allocation]:
    """Round by round, each model gets room to set one more prompt aside, and then one more slot.

    Saved prompts come first: without them, roles that take turns evaluate their prefixes again and again.
    """
    slots = dict.fromkeys(group, 1)
    saved = dict.fromkeys(group, 0)
    used = sum((demand.least for demand in group.values()), Memory())
    growing = True
    while growing:
        growing = False
        for key, demand in group.items():
            state = Memory(host=demand.saved_state / 4)
            wanted = min(demand.saved_state * (slots[key] + 1), MOST_SAVED_STATE)
            while saved[key] < wanted and limit.holds(used + state):
                used += state
                saved[key] += int(state.host)
            if slots[key] < demand.slots and limit.holds(used + demand.per_slot):
                used += demand.per_slot
                slots[key] += 1
                growing = True
    extra = {key: Memory(host=saved[key]) for key in group}
    for key in [*group] * _MARGIN_STEPS:
        step = group[key].margin * (1 / _MARGIN_STEPS)
        if limit.holds(used + step):
            used, extra[key] = used + step, extra[key] + step
    return {
        key: Allocation(slots[key], saved[key], demand.memory(slots[key]) + extra[key], turn)
        for key, demand in group.items()
    }

"""A model's dimensions: measured from a GGUF header or a config.json, or declared by an entry's `size`.

A layer of a kind that is not known here counts as full attention, which errs on the large side.
"""

import contextlib
import json
import math
import re
from collections import ChainMap, Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject
from toolemu_local.models.entries import WEIGHT_KEYS, ModelEntry, Size
from toolemu_local.models.hardware import GB
from toolemu_local.models.weights import (
    GgufHeader,
    Weights,
    find_weights,
    own_template,
    read_header,
    read_json,
)

DTYPE_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}

# llama.cpp knows these, and the files do not say: of every so many layers, the last has no window.
_GGUF_PERIODS = {
    "gemma2": 2, "gemma3": 6, "gemma3n": 5, "gpt-oss": 2, "cohere2": 4, "olmo2": 4, "exaone4": 4, "llama4": 4,
    "muse-glimmer": 4,
}  # fmt: skip
_GGUF_WINDOWS = {"gemma2": 4096, "llama4": 8192}
_CONFIG_PERIODS = {"gemma2": 2, "gemma3_text": 6, "cohere2": 4}
_LAYERS = ("num_hidden_layers", "n_layer")
_HEADS = ("num_attention_heads", "n_head")
_WINDOWED = ("sliding_attention", "chunked_attention")
_RECURRENT = ("linear_attention", "mamba", "conv")


class Layer(NamedTuple):
    """How many numbers it keeps: keys and values for each token, and a state of 32 bits for each sequence."""

    keys: int = 0
    values: int = 0
    """Zero in latent attention, where all heads share the keys and read the values out of them."""
    window: int = 0
    state: int = 0


class KvCache(NamedTuple):
    """What a model's layers remember of a sequence."""

    layers: Mapping[Layer, int] = {}
    """How many there are of each kind."""

    @property
    def window(self) -> int:
        """The widest sliding window, or zero where no layer slides."""
        return max((layer.window for layer in self.layers), default=0)

    @property
    def latent(self) -> bool:
        return any(layer.keys and not layer.values for layer in self.layers)

    def size(
        self, width: float, context: int, beyond_window: int | None = None, value_width: float | None = None
    ) -> float:
        """One sequence's bytes, at `width` bytes a number. None keeps every token in sliding layers too."""
        total = 0.0
        for layer, count in self.layers.items():
            kept = layer.window + beyond_window if layer.window and beyond_window is not None else context
            token = width * layer.keys + (value_width or width) * layer.values
            total += count * (token * min(kept, context) + 4 * layer.state)
        return total

    def checkpoint_size(self, width: float, context: int) -> float:
        """The bytes of the layers that cannot step back."""
        layers = {layer: count for layer, count in self.layers.items() if layer.window or layer.state}
        return KvCache(layers).size(width, context, 0)

    def padded(self) -> "KvCache":
        """The cache with all values as wide as the widest, as llama.cpp has it without flash attention."""
        layers: Counter[Layer] = Counter()
        for layer, count in self.layers.items():
            layers[layer._replace(values=layer.values and max(it.values for it in self.layers))] += count
        return KvCache(layers)


class Shape(NamedTuple):
    """What planning needs to know of a model's weights. Zero stands for what is not known."""

    file_bytes: int = 0
    parameters: int = 0
    layers: int = 0
    heads: int = 0
    kv_heads: int = 0
    """Where layers differ, the fewest."""
    vocabulary: int = 0
    cache: KvCache = KvCache()
    max_context: int = 0
    precision: str = "bfloat16"
    """Of the files; for a quantised checkpoint, of its activations."""
    quantization: str | None = None
    """The method of a quantised safetensors checkpoint."""
    architecture: str | None = None
    has_template: bool = True

    @property
    def half_precision(self) -> str:
        return "float16" if self.precision == "float16" else "bfloat16"

    def weight_bytes(self, dtype: str) -> float:
        """What the weights take once they are loaded."""
        return self.file_bytes if self.quantization else self.parameters * DTYPE_BYTES.get(dtype, 2)


def packed_bytes(method: str | None) -> float:
    """About what a parameter takes, with its share of the scales and of the layers that stay whole."""
    return 2 if not method else 1.1 if "8" in method else 0.57


def max_context(entry: ModelEntry) -> int | None:
    """The longest context that the model supports, as far as that is known without a download."""
    if entry.size:
        return entry.size.max_context
    lengths = []
    for key in WEIGHT_KEYS:
        with contextlib.suppress(InputError):
            place = getattr(entry, key)
            if place and (weights := find_weights(place, gguf=key == "gguf", pytorch=entry.pytorch_weights)):
                lengths.append(measured_shape(weights).max_context)
    return min(filter(None, lengths), default=None)


def declared_shape(size: Size | None, location: str, *, gguf: bool) -> Shape:
    named = re.findall(r"(?<![A-Z0-9])(I?Q\d_[A-Z0-9_]+|B?F16|F32|MXFP4)", location.upper())
    shape = Shape(precision=(named or ["GGUF"])[-1]) if gguf else Shape()
    if size is None:
        return shape
    shape = shape._replace(
        parameters=int(size.billion_parameters * 1e9),
        layers=size.layers,
        heads=size.heads or min(4 * size.kv_heads, 64),
        kv_heads=size.kv_heads,
        vocabulary=size.vocabulary or 0,
        cache=declared_cache(size),
        max_context=size.max_context,
    )
    if gguf:
        return shape._replace(file_bytes=int((size.gguf_gb or 0) * GB))
    file_bytes = (size.safetensors_gb or 0) * GB or shape.parameters * packed_bytes(size.quantization)
    return shape._replace(file_bytes=int(file_bytes), precision=size.dtype, quantization=size.quantization)


def measured_shape(weights: Weights) -> Shape:
    if weights.is_gguf:
        return _gguf_shape(weights)
    shape = config_shape(weights.path / "config.json", weights.size)
    return shape._replace(
        parameters=shape.parameters if weights.is_pytorch else sum(map(count_parameters, weights.parts)),
        has_template=bool(own_template(weights.path)) or (weights.path / "tekken.json").is_file(),
    )


def config_shape(path: Path, file_bytes: int) -> Shape:
    """What config.json tells, which is enough to plan with before the weights are fetched."""
    whole = read_json(path)
    if str(other := whole.get("transformers_weights")).endswith(".bin"):
        raise InputError(f"{path} would have transformers unpickle {other}. Remove that line.")
    config = whole | (whole.get("text_config") or {})
    precision = config.get("dtype") or config.get("torch_dtype") or "float32"
    quantised = config.get("quantization_config")
    method = quantised.get("quant_method", "quantised") if quantised else None
    heads = _number(config, *_HEADS) or 1
    kv_heads = (config.get(key) for key in ("num_key_value_heads", "num_global_key_value_heads"))
    return Shape(
        file_bytes=file_bytes,
        parameters=int(file_bytes / (4 if precision == "float32" and not method else packed_bytes(method))),
        layers=_number(config, *_LAYERS),
        heads=heads,
        kv_heads=min(filter(None, kv_heads), default=heads),
        vocabulary=config.get("vocab_size") or 0,
        cache=config_cache(config),
        max_context=_scaled_context(config),
        precision=precision,
        quantization=method,
        architecture=whole.get("model_type"),
    )


def count_parameters(path: Path) -> int:
    # MXFP4 packs two parameters into each byte of its blocks.
    return sum(
        math.prod(it["shape"]) * (1 + key.endswith("_blocks")) for key, it in tensor_header(path).items()
    )


def tensor_header(path: Path) -> JsonObject:
    """A safetensors file's tensors by name, from its header, which also shows whether a copy was cut short.

    huggingface_hub's parser takes 0.2 s to import, and accepts a file whose tensors are cut off.
    """
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header: JsonObject = json.loads(file.read(min(length, 100 * 2**20)))
        header.pop("__metadata__", None)
        end = max(tensor["data_offsets"][1] for tensor in header.values())
        if (
            8 + length + end > path.stat().st_size
            or min(math.prod(it["shape"]) for it in header.values()) < 0
        ):
            raise ValueError
        return header
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path} is not a whole safetensors file. Download or copy it again.") from None


def declared_cache(size: Size) -> KvCache:
    layers = {}
    if sliding := size.sliding:
        width = sliding.kv_heads * sliding.head_size
        layers[Layer(width, width, sliding.window)] = sliding.layers
    if recurrent := size.recurrent:
        layers[Layer(state=int(recurrent.state_mb * 1e6 / 4 / recurrent.layers))] = recurrent.layers
    width = size.kv_heads * size.head_size
    return KvCache(layers | {Layer(width, width): max(0, size.layers - sum(layers.values()))})


def _gguf_shape(weights: Weights) -> Shape:
    header, *others = (read_header(part) for part in weights.parts)
    if header.fields.get("split.count", 1) > len(weights.parts):
        raise InputError(
            f"{weights.path} is one of {header.fields['split.count']} parts. "
            "Keep the parts together, under names that end like -00001-of-00002.gguf."
        )
    number, tensors = header.number, ChainMap(header.tensors, *(other.tensors for other in others))
    stretched = number("rope.scaling.original_context_length") * number("rope.scaling.factor")
    return Shape(
        file_bytes=weights.size,
        parameters=sum(map(math.prod, tensors.values())),
        layers=number("block_count"),
        heads=number("attention.head_count"),
        vocabulary=math.prod(tensors.get("token_embd.weight", [0, 0])[1:]),
        cache=_gguf_cache(header),
        max_context=max(number("context_length"), stretched),
        precision=header.precision,
        architecture=header.architecture,
        has_template="tokenizer.chat_template" in header.fields,
    )


def _gguf_cache(header: GgufHeader) -> KvCache:
    number, architecture = header.number, header.architecture or ""
    count = number("block_count") - number("nextn_predict_layers") - number("attention.shared_kv_layers")
    stated = "attention.sliding_window" in header.fields
    window = number("attention.sliding_window") if stated else _GGUF_WINDOWS.get(architecture, 0)
    pattern = header.fields.get("attention.sliding_window_pattern") or _GGUF_PERIODS.get(architecture, 1)
    recurrent = header.fields.get("attention.recurrent_layers") or number("full_attention_interval") or 1
    latent = bool(number("attention.key_length_mla"))
    inner, state = number("ssm.inner_size"), number("ssm.state_size")
    history = max(0, number("ssm.conv_kernel") - 1) * (inner + 2 * number("ssm.group_count") * state)

    def layer(index: int) -> Layer:
        heads = number("attention.head_count", index)
        grouped = "attention.head_count_kv" in header.fields
        kv_heads = number("attention.head_count_kv", index) if grouped else heads
        if not kv_heads or _in_pattern(recurrent, index):
            return Layer(state=inner * state + history)
        key = number("attention.key_length") or number("embedding_length") // max(1, heads)
        value = 0 if latent else number("attention.value_length") or key
        if window and _in_pattern(pattern, index):
            key = number("attention.key_length_swa") or key
            return Layer(kv_heads * key, kv_heads * (number("attention.value_length_swa") or value), window)
        return Layer(kv_heads * key, kv_heads * value)

    return KvCache(Counter(map(layer, range(count))))


def config_cache(config: JsonObject) -> KvCache:
    """The cache that the config of a text model describes."""
    count = _number(config, *_LAYERS) - (config.get("num_kv_shared_layers") or 0)
    kinds = config.get("layer_types") or config.get("layers_block_type") or _implied_kinds(config, count)
    window = config.get("sliding_window") or config.get("attention_chunk_size") or 0
    overrides = {int(index): own for index, own in (config.get("per_layer_config") or {}).items()}

    def layer(index: int) -> Layer:
        kind = kinds[index] if index < len(kinds) else None
        if kind in _RECURRENT:
            return Layer(state=_recurrent_state(config))
        reach = window if kind in _WINDOWED else 0
        if rank := config.get("kv_lora_rank"):
            return Layer(rank + (config.get("qk_rope_head_dim") or 0), 0, reach)
        own = config | overrides.get(index, {} if reach else _global_attention(config))
        heads = _number(own, "num_key_value_heads", *_HEADS) or 1
        size = own.get("head_dim") or _number(own, "hidden_size", "n_embd") // (_number(own, *_HEADS) or 1)
        return Layer(heads * size, heads * (own.get("v_head_dim") or size), reach)

    return KvCache(Counter(map(layer, range(count))) if kinds or overrides else {layer(0): count})


def _scaled_context(config: JsonObject) -> int:
    """The longest context. Linear and YaRN scaling stretch the trained one, as in Vicuna's 16k models."""
    trained = _number(config, "max_position_embeddings", "n_positions")
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if (rope.get("rope_type") or rope.get("type")) not in ("linear", "dynamic", "yarn"):
        return trained
    original = rope.get("original_max_position_embeddings") or trained
    return int(max(trained, original * (rope.get("factor") or 1)))


def _number(config: JsonObject, *keys: str) -> int:
    """A number that has several names, or 0."""
    return int(next(filter(None, map(config.get, keys)), 0))


def _implied_kinds(config: JsonObject, count: int) -> list[str]:
    """The kinds of the layers, for a config from before `layer_types`."""
    if period := config.get("full_attention_interval"):
        kind = _RECURRENT[0]
    elif period := _CONFIG_PERIODS.get(config.get("model_type", "")):
        kind = _WINDOWED[0]
    else:
        return []
    return [kind if _in_pattern(period, index) else "full_attention" for index in range(count)]


def _global_attention(config: JsonObject) -> JsonObject:
    """The settings of the full layers, which in Gemma 4 have heads of their own."""
    heads = config.get("attention_k_eq_v", True) and config.get("num_global_key_value_heads")
    own = {"head_dim": config.get("global_head_dim"), "num_key_value_heads": heads}
    return {key: value for key, value in own.items() if value}


def _recurrent_state(config: JsonObject) -> int:
    """The size of the state of a gated delta network or of Mamba, with the history of its convolution."""
    number = partial(_number, config)
    inner = number("linear_num_value_heads", "mamba_n_heads", "mamba_num_heads")
    inner *= number("linear_value_head_dim", "mamba_d_head", "mamba_head_dim")
    state = number("linear_key_head_dim", "mamba_d_state", "ssm_state_size")
    groups = number("linear_num_key_heads", "mamba_n_groups", "n_groups")
    kernel = number("linear_conv_kernel_dim", "mamba_d_conv", "conv_kernel")
    return inner * state + max(0, kernel - 1) * (inner + 2 * groups * state)


def _in_pattern(pattern: int | list[bool], index: int) -> bool:
    """Whether the pattern marks this layer. A period marks all layers but the last of every so many."""
    if isinstance(pattern, list):
        return index < len(pattern) and bool(pattern[index])
    return (index + 1) % pattern != 0

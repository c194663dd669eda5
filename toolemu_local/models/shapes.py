"""A model's dimensions: measured from its files, or taken from models.yaml before a download."""

import functools
import json
import math
import re
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject
from toolemu_local.models.entries import Size
from toolemu_local.models.gguf_header import read_header
from toolemu_local.models.hardware import GB
from toolemu_local.models.layers import (
    Cache,
    config_cache,
    declared_cache,
    gguf_cache,
    head_count,
    layer_count,
)
from toolemu_local.models.weights import Weights, own_template, read_json


class Shape(NamedTuple):
    """Zero stands for what is not known."""

    file_bytes: int = 0
    parameters: int = 0
    layers: int = 0
    heads: int = 0
    kv_heads: int = 0
    """Where layers differ, the fewest."""
    vocabulary: int = 0
    cache: Cache = Cache()
    max_context: int = 0
    precision: str = "bfloat16"
    """Of the files; for a quantised checkpoint, of its activations."""
    quantization: str | None = None
    """The method of a quantised safetensors checkpoint."""
    architecture: str | None = None
    has_template: bool = True


def packed_bytes(method: str | None) -> float:
    """About what a parameter takes, with its share of the scales and of the layers that stay whole."""
    return 2 if not method else 1.1 if "8" in method else 0.57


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
        return _gguf_shape(weights, tuple(part.stat().st_ctime_ns for part in weights.parts))
    shape = config_shape(weights.path / "config.json", weights.size)
    return shape._replace(
        parameters=shape.parameters if weights.is_pytorch else sum(map(count_parameters, weights.parts)),
        has_template=bool(own_template(weights.path)) or (weights.path / "tekken.json").is_file(),
    )


@functools.lru_cache(maxsize=16)
def _gguf_shape(weights: Weights, changed: tuple[int, ...]) -> Shape:
    """`changed` is only part of the cache's key."""
    header, *others = (read_header(part) for part in weights.parts)
    if header.fields.get("split.count", 1) > len(weights.parts):
        raise InputError(
            f"{weights.path} is one of {header.fields['split.count']} parts. "
            "Keep the parts together, under names that end like -00001-of-00002.gguf."
        )
    number = header.number
    return Shape(
        file_bytes=weights.size,
        parameters=header.parameters + sum(other.parameters for other in others),
        layers=number("block_count"),
        heads=number("attention.head_count"),
        vocabulary=max(part.vocabulary for part in (header, *others)),
        cache=gguf_cache(header),
        max_context=max(
            number("context_length"),
            number("rope.scaling.original_context_length") * number("rope.scaling.factor"),
        ),
        precision=header.precision,
        architecture=header.fields.get("general.architecture"),
        has_template="tokenizer.chat_template" in header.fields,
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
    kv_heads = (config.get(key) for key in ("num_key_value_heads", "num_global_key_value_heads"))
    return Shape(
        file_bytes=file_bytes,
        parameters=int(file_bytes / (4 if precision == "float32" and not method else packed_bytes(method))),
        layers=layer_count(config),
        heads=head_count(config),
        kv_heads=min(filter(None, kv_heads), default=head_count(config)),
        vocabulary=config.get("vocab_size") or 0,
        cache=config_cache(config),
        max_context=scaled_context(config),
        precision=precision,
        quantization=method,
        architecture=whole.get("model_type"),
    )


def scaled_context(config: JsonObject) -> int:
    """Linear and YaRN scaling stretch the trained length, as in Vicuna's 16k models."""
    trained = config.get("max_position_embeddings") or config.get("n_positions") or 0
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if (rope.get("rope_type") or rope.get("type")) not in ("linear", "dynamic", "yarn"):
        return int(trained)
    original = rope.get("original_max_position_embeddings") or trained
    return int(max(trained, original * (rope.get("factor") or 1)))


def count_parameters(path: Path) -> int:
    """From a safetensors file's header, which also shows whether a copy was cut short.

    huggingface_hub's parser takes 0.2 s to import, and accepts a file whose tensors are cut off.
    """
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(length, 100 * 2**20)))
        header.pop("__metadata__", None)
        if 8 + length + max(tensor["data_offsets"][1] for tensor in header.values()) > path.stat().st_size:
            raise ValueError
        # MXFP4 packs two parameters into each byte of its blocks.
        return sum(math.prod(it["shape"]) * (1 + name.endswith("_blocks")) for name, it in header.items())
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path} is not a whole safetensors file. Download or copy it again.") from None

"""A model's dimensions: measured from its files, or taken from models.yaml before a download."""

import functools
import json
import math
import re
from pathlib import Path
from typing import NamedTuple

from toolemu_local.errors import InputError
from toolemu_local.models.entries import Size
from toolemu_local.models.gguf_header import read_header
from toolemu_local.models.hardware import GB
from toolemu_local.models.weights import Weights, own_template, read_json
from toolemu_local.records import JsonObject


class Shape(NamedTuple):
    """Zero stands for what is not known."""

    file_bytes: int = 0
    parameters: int = 0
    layers: int = 0
    kv_heads: int = 0
    head_size: int = 0
    max_context: int = 0
    precision: str = "bfloat16"
    """Of the files; for a quantised checkpoint, of its activations."""
    quantization: str | None = None
    """The method of a quantised safetensors checkpoint."""
    architecture: str | None = None
    has_template: bool = True

    @property
    def kv_values(self) -> int:
        """How many numbers the KV cache holds for each token."""
        return 2 * self.layers * self.kv_heads * self.head_size


def declared_shape(size: Size | None, location: str, *, gguf: bool) -> Shape:
    named = re.findall(r"(?<![A-Z0-9])(I?Q\d_[A-Z0-9_]+|B?F16|F32)", location.upper())
    shape = Shape(precision=(named or ["GGUF"])[-1]) if gguf else Shape()
    if size is None:
        return shape
    parameters = int(size.billion_parameters * 1e9)
    return shape._replace(
        file_bytes=int((size.gguf_gb or 0) * GB) if gguf else 2 * parameters,
        precision=shape.precision if gguf else size.dtype,
        parameters=parameters,
        layers=size.layers,
        kv_heads=size.kv_heads,
        head_size=size.head_size,
        max_context=size.max_context,
    )


def measured_shape(weights: Weights) -> Shape:
    if weights.is_gguf:
        return _gguf_shape(weights, tuple(part.stat().st_ctime_ns for part in weights.parts))
    shape = config_shape(weights.path / "config.json", weights.size)
    return shape._replace(
        parameters=sum(count_parameters(part) for part in weights.parts),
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

    def number(key: str) -> int:
        value = header.of_model(key) or 0
        return int(max(value) if isinstance(value, list) else value)

    heads = number("attention.head_count") or 1
    return Shape(
        file_bytes=weights.size,
        parameters=header.parameters + sum(other.parameters for other in others),
        layers=number("block_count"),
        kv_heads=number("attention.head_count_kv") or heads,
        head_size=number("attention.key_length") or number("embedding_length") // heads,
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
    config = whole | (whole.get("text_config") or {})
    heads = config.get("num_attention_heads") or config.get("n_head") or 1
    precision = config.get("dtype") or config.get("torch_dtype") or "float32"
    quantised = config.get("quantization_config")
    return Shape(
        file_bytes=file_bytes,
        parameters=file_bytes // (4 if precision == "float32" else 2),
        layers=config.get("num_hidden_layers") or config.get("n_layer") or 0,
        kv_heads=config.get("num_key_value_heads") or heads,
        head_size=config.get("head_dim") or (config.get("hidden_size") or config.get("n_embd") or 0) // heads,
        max_context=scaled_context(config),
        precision=precision,
        quantization=quantised.get("quant_method", "quantised") if quantised else None,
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
        tensors = [tensor for name, tensor in header.items() if name != "__metadata__"]
        if 8 + length + max(tensor["data_offsets"][1] for tensor in tensors) > path.stat().st_size:
            raise ValueError
        return sum(math.prod(tensor["shape"]) for tensor in tensors)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path} is not a whole safetensors file. Download or copy it again.") from None

"""The ways to run an entry (an engine and its weights), and getting those weights ready."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core import paths
from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.core.records import content_hash, short
from toolemu_local.models import hub
from toolemu_local.models.entries import WEIGHT_KEYS, ModelEntry
from toolemu_local.models.fingerprints import file_digest, known_digest
from toolemu_local.models.identity import EngineKind
from toolemu_local.models.installed import install_remedy
from toolemu_local.models.references import parse_hub
from toolemu_local.models.shapes import Shape, declared_shape, measured_shape, packed_bytes
from toolemu_local.models.weights import Weights, find_weights, gguf_weights, home_folder

CONVERSION = 1
"""The converter's version, repeated here so that finding a converted file does not import the converter."""
BUNDLED_CONVERSION = "converted.Q8_0.gguf"
CONVERTIBLE = (None, "llama", "mistral")
"""Architectures; None is one that is not known yet."""


class Candidate(NamedTuple):
    engine: EngineKind
    location: str
    """A path, or an `hf:` reference."""
    shape: Shape
    """Of what the engine loads, so after any conversion."""
    weights: Weights | None = None
    """Set once they are ready to load."""
    download_bytes: int | None = None
    """None when the files are here; 0 when they are not, and their size is not known."""
    converts: bool = False
    """The location holds safetensors, and the engine loads a GGUF made from them."""
    pytorch: bool = False
    """PyTorch's `.bin` files may stand in for safetensors."""

    @property
    def present(self) -> bool:
        return self.download_bytes is None


def candidates(entry: ModelEntry, engine: EngineKind, learned: dict[str, Shape]) -> Iterator[Candidate]:
    """The best first. `learned` holds the shapes of absent repositories that were looked up."""
    if engine == "llamacpp" and entry.gguf:
        declared = declared_shape(entry.size, entry.gguf, gguf=True)
        if found := learned.get(entry.gguf):
            declared = declared._replace(file_bytes=found.file_bytes)
        yield _candidate(engine, entry.gguf, declared, gguf=True)
        return
    pytorch = entry.pytorch_weights
    if (location := entry.safetensors) and not _lacks_weights(location, pytorch=pytorch):
        declared = learned.get(location) or declared_shape(entry.size, location, gguf=False)
        if engine != "llamacpp":
            yield _candidate(engine, location, declared, pytorch=pytorch)
        elif not pytorch and (converted := _converted(location, declared)):  # It unpickles nothing.
            yield converted
    quantised_on_load = entry.safetensors and entry.vllm.options.get("quantization")
    if engine == "vllm" and (location := entry.safetensors_4bit) and not quantised_on_load:
        full = declared_shape(entry.size, location, gguf=False)
        declared = full._replace(
            file_bytes=int(packed_bytes("4-bit") * full.parameters), precision="float16", quantization="4-bit"
        )
        yield _candidate(engine, location, learned.get(location) or declared)


def max_context(entry: ModelEntry) -> int | None:
    """The longest context that the model supports, as far as that is known without a download."""
    if entry.size:
        return entry.size.max_context
    lengths = []
    for key in WEIGHT_KEYS:
        with contextlib.suppress(InputError):
            location = getattr(entry, key)
            if weights := location and find_weights(
                location, gguf=key == "gguf", pytorch=entry.pytorch_weights
            ):
                lengths.append(measured_shape(weights).max_context)
    return min(filter(None, lengths), default=None)


def obtain(candidate: Candidate, notify: Callable[[str], None]) -> Candidate:
    """The candidate with its weights downloaded, converted and measured."""
    if candidate.weights:
        return candidate
    if not candidate.present:
        hub.download(parse_hub(candidate.location), notify, pytorch=candidate.pytorch)
    gguf = candidate.engine == "llamacpp" and not candidate.converts
    weights = find_weights(candidate.location, gguf=gguf, pytorch=candidate.pytorch)
    if weights is None:
        raise UnfinishedError(f"{candidate.location} lacks a tokenizer or a part of its weights.")
    if candidate.converts:
        weights = _convert(weights, notify)
    return candidate._replace(weights=weights, shape=measured_shape(weights), download_bytes=None)


def _candidate(
    engine: EngineKind, location: str, declared: Shape, *, gguf: bool = False, pytorch: bool = False
) -> Candidate:
    if weights := find_weights(location, gguf=gguf, pytorch=pytorch):
        return Candidate(engine, location, measured_shape(weights), weights, pytorch=pytorch)
    return Candidate(engine, location, declared, download_bytes=declared.file_bytes, pytorch=pytorch)


def _lacks_weights(location: str, *, pytorch: bool) -> bool:
    listed = location.startswith("hf:") and hub.lacks_weights(parse_hub(location), pytorch=pytorch)
    return listed and not find_weights(location, gguf=False, pytorch=pytorch)


def _converted(location: str, declared: Shape) -> Candidate | None:
    source = _candidate("llamacpp", location, declared)._replace(converts=True)
    places = [home_folder(parse_hub(location)) / BUNDLED_CONVERSION] if location.startswith("hf:") else []
    if source.weights:
        places.append(_conversion_path(source.weights, known_digest))
    for place in places:
        if place.is_file():
            weights = gguf_weights(place)
            return source._replace(weights=weights, shape=measured_shape(weights), download_bytes=None)
    if source.shape.architecture not in CONVERTIBLE or source.shape.quantization:
        return None
    shape = source.shape._replace(file_bytes=source.shape.parameters * 34 // 32, precision="Q8_0")
    return source._replace(weights=None, shape=shape)


def _conversion_path(source: Weights, digest: Callable[[Path], str | None]) -> Path:
    """Named by content, so that an edited folder is converted again and a moved one is not."""
    digests = [digest(path) for path in (*source.parts, *source.support)]
    return paths.home() / "converted" / f"{short(content_hash([CONVERSION, digests]))}.Q8_0.gguf"


def _convert(source: Weights, notify: Callable[[str], None]) -> Weights:
    target = _conversion_path(source, lambda path: file_digest(path, notify))
    if target.is_file():
        return gguf_weights(target)
    try:
        from toolemu_local.engines.llamacpp.convert import convert_to_gguf
    except ImportError:
        raise UnfinishedError(f"Converting to GGUF needs an extra. {install_remedy('llamacpp')}") from None
    remedy = "Set TOOLEMU_LOCAL_HOME to a folder with room, where you can write."
    hub.require_space(target.parent, measured_shape(source).parameters * 34 // 32, remedy)
    notify("Converting the weights to GGUF (Q8_0), this once.")
    try:
        convert_to_gguf(source.path, target)
    except OSError as error:
        raise UnfinishedError(f"Cannot write {target}: {error.strerror}. {remedy}") from None
    return gguf_weights(target)

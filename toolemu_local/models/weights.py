"""Which files make up a model, where they are on this machine, and what their headers say.

Nothing here uses the network.
"""

import json
import mmap
import re
import struct
from collections.abc import Collection, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from toolemu_local import paths
from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject
from toolemu_local.models.references import HubReference, parse_hub

BUNDLED_CONVERSION = "converted.Q8_0.gguf"
"""The name that a bundle gives to the GGUF file that was made from a repository."""
INDEX = "model.safetensors.index.json"
_PYTORCH_INDEX = "pytorch_model.bin.index.json"
# Fingerprints cover these files, so this list can never change.
_SUPPORT_PATTERNS = (
    "config.json", "generation_config.json", "params.json", "*quant*config.json", "tokenizer*.json",
    "tokenizer.model*", "spiece.model", "tekken.json", "*.tiktoken", "special_tokens_map.json",
    "added_tokens.json", "vocab.*", "merges.txt", "chat_template.*", "*.py",
    "additional_chat_templates/*.jinja",
)  # fmt: skip
PICKLE_HINT = "Pickled weights (pytorch_model*.bin) need a models.yaml entry with `pytorch_weights: true`."
_PART = re.compile(r"(?P<stem>.*)-\d{5}-of-(?P<count>\d{5})(?P<suffix>\.gguf|\.safetensors|\.bin)")
_SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING = 8
_LONGEST_ARRAY = 1024
_FILE_TYPES = {
    0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 7: "Q8_0", 8: "Q5_0", 9: "Q5_1", 10: "Q2_K", 11: "Q3_K_S",
    12: "Q3_K_M", 13: "Q3_K_L", 14: "Q4_K_S", 15: "Q4_K_M", 16: "Q5_K_S", 17: "Q5_K_M", 18: "Q6_K",
    19: "IQ2_XXS", 20: "IQ2_XS", 21: "Q2_K_S", 22: "IQ3_XS", 23: "IQ3_XXS", 24: "IQ1_S", 25: "IQ4_NL",
    26: "IQ3_S", 27: "IQ3_M", 28: "IQ2_S", 29: "IQ2_M", 30: "IQ4_XS", 31: "IQ1_M", 32: "BF16", 36: "TQ1_0",
    37: "TQ2_0", 38: "MXFP4",
}  # fmt: skip


class Weights(NamedTuple):
    path: Path
    """What an engine opens: a folder, or a GGUF file's first part."""
    parts: tuple[Path, ...]
    support: tuple[Path, ...] = ()
    """A folder's config, tokenizer, template and code."""

    @property
    def is_gguf(self) -> bool:
        return self.path in self.parts

    @property
    def is_pytorch(self) -> bool:
        return not self.is_gguf and self.parts[0].suffix == ".bin"

    @property
    def size(self) -> int:
        return sum(part.stat().st_size for part in self.parts)


def find_weights(location: str, *, gguf: bool, pytorch: bool = False) -> Weights | None:
    """The weights there, or None if a repository is not wholly downloaded. A faulty path is an error."""
    read = gguf_weights if gguf else partial(folder_weights, pytorch=pytorch)
    if not location.startswith("hf:"):
        return read(Path(location))
    hub = parse_hub(location)
    for folder in filter(None, (home_folder(hub), _cached_snapshot(hub))):
        with suppress(InputError):
            return read(folder / (hub.file or ""))
    return None


def home_folder(hub: HubReference) -> Path:
    """Where a bundle keeps a repository's files."""
    return paths.home() / "weights" / hub.repo / (hub.revision or "main").replace("/", "--")


def _cached_snapshot(hub: HubReference) -> Path | None:
    """The repository's folder in the Hugging Face cache.

    A GGUF file may lie in an older snapshot, if another file was fetched after the branch had moved.
    """
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE) / f"models--{hub.repo.replace('/', '--')}"
    branch = repository / "refs" / (hub.revision or "main")
    commit = branch.read_text().strip() if branch.is_file() else hub.revision
    snapshots = [repository / "snapshots" / commit] if commit else []
    if hub.file and not hub.revision:
        snapshots += sorted(repository.glob("snapshots/*"))
    return next((folder for folder in snapshots if (folder / (hub.file or "")).exists()), None)


def all_parts(name: str) -> list[str]:
    """The names of every part of a split file, given any one of them."""
    match = _PART.fullmatch(name)
    if not match or not int(match["count"]):
        return [name]
    stem, count, suffix = match.groups()
    return [f"{stem}-{number:05d}-of-{count}{suffix}" for number in range(1, int(count) + 1)]


def gguf_weights(path: Path) -> Weights:
    parts = tuple(path.with_name(name) for name in all_parts(path.name))
    _require(path.parent, parts)
    return Weights(parts[0], parts)


def folder_weights(folder: Path, *, pytorch: bool = False) -> Weights:
    """The weights in a folder. `pytorch` allows `.bin` files where there are no safetensors."""
    if not folder.is_dir():
        problem = "is neither a .gguf file nor a model's folder" if folder.exists() else "does not exist"
        raise InputError(f"The model {folder} {problem}.")
    names = [path.relative_to(folder).as_posix() for path in (*folder.glob("*"), *folder.glob("*/*.jinja"))]
    if safetensors_among(names) == ["adapter_model.safetensors"]:
        raise InputError(f"{folder} holds only an adapter. In an entry, name it with `adapter:`.")
    shards = _shards(folder, INDEX, safetensors_among(names), ".safetensors")
    if not shards and pytorch:
        shards = _shards(folder, _PYTORCH_INDEX, pytorch_among(names), ".bin")
        unused = {*shards, "training_args.bin", "optimizer.bin"}
        if shards and (others := [name for name in names if name.endswith(".bin") and name not in unused]):
            raise InputError(f"vLLM would load {folder / others[0]} as a part of the weights. Move it away.")
    if not shards:
        ggufs = sorted(name for name in names if name.endswith(".gguf"))
        hint = f"Name the file itself: {folder / ggufs[0]}" if ggufs else PICKLE_HINT
        raise InputError(f"{folder} holds no .safetensors weights. {hint}")
    support = support_among(names)
    has_vocabulary = re.search(r"tokenizer\.json|\.model|tekken|tiktoken|vocab\.", " ".join(support))
    needed = [*shards, *support, "config.json", *([] if has_vocabulary else ["tokenizer.json"])]
    _require(folder, [folder / name for name in dict.fromkeys(needed)])
    return Weights(folder, tuple(folder / name for name in shards), tuple(folder / name for name in support))


def _shards(folder: Path, index: str, found: list[str], suffix: str) -> list[str]:
    if not (folder / index).is_file():
        return sorted({part for name in found for part in all_parts(name)})
    shards: list[str] = sorted(set(read_json(folder / index).get("weight_map", {}).values()))
    # transformers unpickles whatever an index names that has another suffix.
    if others := [name for name in shards if not name.endswith(suffix)]:
        raise InputError(f"{folder / index} names {others[0]}, which is no {suffix} file.")
    return shards


def files_among(names: Collection[str], *, pytorch: bool) -> tuple[list[str], list[str]]:
    """What to fetch of a repository: the files beside the weights, and the weights."""
    safe = safetensors_among(names)
    beside = support_among(names) + extras_among(names, pytorch=not safe)
    return beside, safe or (pytorch_among(names) if pytorch else [])


def safetensors_among(names: Iterable[str]) -> list[str]:
    """The files of the weights. Where a repository holds them twice, engines load transformers' layout."""
    found = sorted(name for name in names if re.fullmatch(r"[^./][^/]*\.safetensors", name))
    return [name for name in found if name.startswith("model")] or found


def pytorch_among(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if re.fullmatch(r"pytorch_model(-\d+-of-\d+)?\.bin", name))


def extras_among(names: Iterable[str], *, pytorch: bool) -> list[str]:
    """Files that engines open and that change no reply: the index, and the settings for images and sound."""
    index = _PYTORCH_INDEX if pytorch else INDEX
    return sorted(name for name in names if name == index or re.fullmatch(r"\w*processor_config\.json", name))


def support_among(names: Iterable[str]) -> list[str]:
    return sorted(
        name
        for name in names
        for pattern in _SUPPORT_PATTERNS
        if fnmatchcase(name, pattern) and name.count("/") == pattern.count("/") and not name.startswith(".")
    )


def own_template(model: Path) -> str | None:
    """The default chat template of a GGUF file, or of a folder, from wherever transformers would take it."""
    if model.is_file():
        return read_header(model).fields.get("tokenizer.chat_template")
    if (model / "chat_template.jinja").is_file():
        return (model / "chat_template.jinja").read_text(encoding="utf-8")
    for path in (model / "chat_template.json", model / "tokenizer_config.json"):
        template = read_json(path).get("chat_template")
        if isinstance(template, list):
            template = {named["name"]: named["template"] for named in template}.get("default")
        if template:
            return str(template)
    return None


def read_json(path: Path) -> JsonObject:
    """One of a model's JSON files. It is empty if absent, as most of them may be."""
    try:
        document = json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Download or copy it again.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no JSON object. Download or copy it again.")
    return document


def _require(folder: Path, files: Iterable[Path]) -> None:
    if missing := [path.name for path in files if not path.is_file()]:
        raise InputError(f"Model files are missing from {folder}: {', '.join(missing)}.")


class GgufHeader(NamedTuple):
    architecture: str | None
    fields: dict[str, Any]
    """The keys lack the architecture's prefix. Arrays of strings and long arrays are left out."""
    tensors: dict[str, list[int]]
    """Their shapes, by name."""

    @property
    def precision(self) -> str:
        return _FILE_TYPES.get(self.fields.get("general.file_type", -1), "GGUF")

    def number(self, key: str, layer: int | None = None) -> int:
        """A number of the model, or 0. Where each layer has its own, that of `layer`, or else the largest."""
        value = self.fields.get(key) or 0
        if isinstance(value, list):
            value = value[layer] if layer is not None and layer < len(value) else max(value)
        return int(value)


def read_header(path: Path) -> GgufHeader:
    """The metadata at the head of a GGUF file.

    `gguf.GGUFReader` takes 14 s and 600 MB for Llama 3's vocabulary, which this reader skips in 0.2 s.
    """
    try:
        return _read_header(path, path.stat().st_ctime_ns)
    except (ValueError, KeyError, OverflowError, RecursionError, struct.error):
        raise InputError(f"{path} is not a whole GGUF file. Download or copy it again.") from None


@lru_cache(maxsize=64)
def _read_header(path: Path, changed: int) -> GgufHeader:
    """Read it once for as long as the file is untouched. `changed` is only part of the cache's key."""

    def number(code: str) -> Any:
        return struct.unpack("<" + code, data.read(struct.calcsize(code)))[0]

    def value(kind: int) -> Any:
        if kind == _STRING:
            return data.read(number("Q")).decode("utf-8", "replace")
        if kind in _SCALARS:
            return number(_SCALARS[kind])
        kind, count = number("I"), number("Q")
        if kind == _STRING:
            for _ in range(count):
                data.seek(number("Q"), 1)
        elif kind in _SCALARS and count > _LONGEST_ARRAY:
            data.seek(count * struct.calcsize(_SCALARS[kind]), 1)
        else:
            return [value(kind) for _ in range(count)]
        return None

    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.read(4) != b"GGUF" or number("I") not in (2, 3):
            raise ValueError
        tensor_count, field_count = number("Q"), number("Q")
        fields = {value(_STRING): value(number("I")) for _ in range(field_count)}
        tensors, last_offset = {}, 0
        for _ in range(tensor_count):
            name = value(_STRING)
            tensors[name] = [number("Q") for _ in range(number("I"))]
            number("I")
            last_offset = max(last_offset, number("Q"))
        if data.tell() + last_offset > len(data):
            raise ValueError
    architecture = fields.get("general.architecture")
    kept = {key.removeprefix(f"{architecture}."): it for key, it in fields.items() if it is not None}
    return GgufHeader(architecture, kept, tensors)

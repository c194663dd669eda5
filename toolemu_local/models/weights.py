"""Which files make up a model, and where they are on this machine. Nothing here uses the network."""

import json
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core import paths
from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject
from toolemu_local.models.references import HubReference, parse_hub

INDEX = "model.safetensors.index.json"
_PYTORCH_INDEX = "pytorch_model.bin.index.json"
# Fingerprints cover these files, so this list can never change.
SUPPORT_PATTERNS = (
    "config.json", "generation_config.json", "params.json", "*quant*config.json", "tokenizer*.json",
    "tokenizer.model*", "spiece.model", "tekken.json", "*.tiktoken", "special_tokens_map.json",
    "added_tokens.json", "vocab.*", "merges.txt", "chat_template.*", "*.py",
    "additional_chat_templates/*.jinja",
)  # fmt: skip
PICKLE_HINT = "Pickled weights (pytorch_model*.bin) need a models.yaml entry with `pytorch_weights: true`."
_PART = re.compile(r"(?P<stem>.*)-\d{5}-of-(?P<count>\d{5})(?P<suffix>\.gguf|\.safetensors|\.bin)")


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
    """None for a repository that is not downloaded, or only in part. A faulty local path is an error."""
    read = gguf_weights if gguf else partial(folder_weights, pytorch=pytorch)
    if not location.startswith("hf:"):
        return read(Path(location))
    hub = parse_hub(location)
    for folder in (home_folder(hub), cached_snapshot(hub)):
        try:
            if folder:
                return read(folder / (hub.file or ""))
        except InputError:
            continue
    return None


def home_folder(hub: HubReference) -> Path:
    """Where a bundle keeps a repository's files."""
    return paths.home() / home_subfolder(hub)


def home_subfolder(hub: HubReference) -> Path:
    return Path("weights", hub.repo, (hub.revision or "main").replace("/", "--"))


def cached_snapshot(hub: HubReference) -> Path | None:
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
    """`pytorch` allows `.bin` files where there are no safetensors."""
    if not folder.is_dir():
        problem = "is neither a .gguf file nor a model's folder" if folder.exists() else "does not exist"
        raise InputError(f"The model {folder} {problem}.")
    names = [
        path.relative_to(folder).as_posix() for depth in ("*", "*/*.jinja") for path in folder.glob(depth)
    ]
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
    has_vocabulary = any(
        re.search(r"tokenizer\.json|\.model|tekken|tiktoken|vocab\.", name) for name in support
    )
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


def safetensors_among(names: Iterable[str]) -> list[str]:
    """Some repositories hold their weights twice; transformers' layout is the one that engines load."""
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
        for pattern in SUPPORT_PATTERNS
        if fnmatchcase(name, pattern) and name.count("/") == pattern.count("/") and not name.startswith(".")
    )


def own_template(folder: Path) -> str | None:
    """A folder's default chat template, from wherever transformers would take it."""
    if (folder / "chat_template.jinja").is_file():
        return (folder / "chat_template.jinja").read_text(encoding="utf-8")
    for path in (folder / "chat_template.json", folder / "tokenizer_config.json"):
        template = read_json(path).get("chat_template") if path.is_file() else None
        if isinstance(template, list):
            template = {named["name"]: named["template"] for named in template}.get("default")
        if template:
            return str(template)
    return None


def read_json(path: Path) -> JsonObject:
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Download or copy it again.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no JSON object. Download or copy it again.")
    return document


def _require(folder: Path, files: Iterable[Path]) -> None:
    if missing := [path.name for path in files if not path.is_file()]:
        raise InputError(f"Model files are missing from {folder}: {', '.join(missing)}.")

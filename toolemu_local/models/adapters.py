"""LoRA adapters as PEFT saves them. One reader serves all engines, so none applies only a part of one."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject
from toolemu_local.models.shapes import tensor_header
from toolemu_local.models.weights import read_json

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
MERGE_REMEDY = "Merge it into its base with PEFT's `merge_and_unload`, and name the folder of the result."

_MATRIX = re.compile(r"base_model\.model\.(.+)\.lora_[AB]\.weight")
_OF_OTHER_MEDIA = re.compile(r"vis(ion|ual)|audio|projector")
_VARIANTS = (
    "use_dora", "use_qalora", "use_bdlora", "lora_bias", "alora_invocation_tokens", "layer_replication",
    "target_parameters", "arrow_config",
)  # fmt: skip
_PLAIN_STARTS = ("gaussian", "eva", "orthogonal")
"""Other ways to initialise an adapter, such as PiSSA, also change the base's weights."""

Place = tuple[int, str]
"""A layer's number, and a module's name within it, such as `self_attn.q_proj`."""


class Update(NamedTuple):
    """What is added to one linear module's weight: `scale` times the product of two matrices."""

    module: str
    rank: int
    scale: float

    @property
    def tensors(self) -> list[str]:
        """The names of the matrix that is applied first, and of the second."""
        return [f"base_model.model.{self.module}.lora_{letter}.weight" for letter in "AB"]


class Adapter(NamedTuple):
    folder: Path
    updates: dict[Place, Update]

    @property
    def file(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def rank(self) -> int:
        return max(update.rank for update in self.updates.values())


def is_adapter(folder: Path) -> bool:
    """Whether the folder holds an adapter, and no whole model."""
    return (folder / CONFIG).is_file() and not any(folder.glob("model*.safetensors"))


def named_base(folder: Path) -> str:
    """The base that an adapter was trained on, as a folder or as `hf:org/repo`."""
    config = read_json(folder / CONFIG)
    name = str(config.get("base_model_name_or_path"))
    if Path(name).is_dir():
        return str(Path(name).absolute())
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise InputError(
            f"The adapter {folder} gives its base as {name!r}, which is neither a folder here nor a "
            "repository. Write an entry in models.yaml with `adapter:`, and `base:` or the base's weights."
        )
    return "@".join(filter(None, [f"hf:{name}", config.get("revision")]))


def place_of(module: str) -> Place | None:
    """Where a module lies in the text model. The names before `layers` differ with how a model is loaded."""
    found = re.search(r"\blayers\.(\d+)\.(.+)", module)
    return (int(found[1]), found[2]) if found and not _OF_OTHER_MEDIA.search(module) else None


def read_adapter(folder: Path) -> Adapter:
    """Read a plain LoRA of the layers' linear modules, and refuse any other adapter."""
    if missing := [name for name in (CONFIG, WEIGHTS) if not (folder / name).is_file()]:
        raise InputError(f"The adapter {folder} has no {missing[0]}. Name a folder that PEFT saved.")
    config, tensors = read_json(folder / CONFIG), tensor_header(folder / WEIGHTS)
    try:
        _require_plain(config)
        updates = {}
        for name in (name for name in tensors if not _OF_OTHER_MEDIA.search(name)):
            if not (matrix := _MATRIX.fullmatch(name)) or not (place := place_of(matrix[1])):
                raise ValueError(f"it has {name}, which is no LoRA matrix of a layer")
            update = updates[place] = _update(config, matrix[1])
            first, second = (tensors[it]["shape"] for it in update.tensors)
            if first[:-1] != [update.rank] or second[1:] != [update.rank]:
                raise ValueError(f"{update.module} has not the rank that {CONFIG} gives")
        if not updates:
            raise ValueError("it changes no layer of the text model")
    except (ValueError, KeyError, TypeError, ArithmeticError, re.error) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"Cannot use the adapter {folder}: {reason}. {MERGE_REMEDY}") from None
    return Adapter(folder, dict(sorted(updates.items())))


def _require_plain(config: JsonObject) -> None:
    if config["peft_type"] != "LORA":
        raise ValueError(f"it is of the type {config['peft_type']}, not LORA")
    if variant := next(filter(config.get, _VARIANTS), None):
        raise ValueError(f"it sets {variant}")
    if isinstance(start := config.get("init_lora_weights"), str) and start.lower() not in _PLAIN_STARTS:
        raise ValueError(f"it was initialised by {start}, which changes the base too")


def _update(config: JsonObject, module: str) -> Update:
    def setting(key: str, patterns: str) -> float:
        own = (config.get(patterns) or {}).items()
        found: float = next(
            (it for name, it in own if re.fullmatch(rf"(.*\.)?({name})", module)), config[key]
        )
        return found

    rank, alpha = int(setting("r", "rank_pattern")), setting("lora_alpha", "alpha_pattern")
    return Update(module, rank, alpha / (math.sqrt(rank) if config.get("use_rslora") else rank))

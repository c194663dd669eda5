"""What planning asks of an engine: whether it is here, what it loads and needs, and how it starts.

Each package in the table of engines answers with a `Driver`. Nothing else in `models` knows an engine.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import Field, PositiveInt

from toolemu_local.core.engine_table import ENGINES
from toolemu_local.core.errors import UnfinishedError
from toolemu_local.core.records import JsonObject, Record
from toolemu_local.models import hub
from toolemu_local.models.adapters import Adapter, read_adapter
from toolemu_local.models.entries import ModelEntry, template_text
from toolemu_local.models.hardware import Gpu, Hardware
from toolemu_local.models.memory import Allocation, Budget, MemoryNeed
from toolemu_local.models.references import parse_hub
from toolemu_local.models.shapes import Shape, declared_shape, measured_shape
from toolemu_local.models.weights import Weights, find_weights
from toolemu_local.options import Notify


class Candidate(NamedTuple):
    """Weights that an engine could load for an entry."""

    location: str
    """A path, or an `hf:` reference."""
    shape: Shape
    """Of what the engine loads, so after any conversion."""
    weights: Weights | None = None
    """Set once they are ready to load."""
    download_bytes: int | None = None
    """None when the files are here; 0 when they are not, and their size is not known."""
    gguf: bool = False
    pytorch: bool = False
    """PyTorch's `.bin` files may stand in for safetensors."""
    convert: Callable[[Weights, Notify], Weights] | None = None
    """Makes the GGUF file that the engine loads from the safetensors at the location."""
    adapters: Mapping[str, Adapter] = MappingProxyType({})
    """Those that share these weights once they are loaded, by the fingerprints of their models."""

    @classmethod
    def at(cls, location: str, declared: Shape, *, gguf: bool = False, pytorch: bool = False) -> Self:
        """The weights at a location. They are measured if they are here, and else taken as declared."""
        absent = cls(location, declared, None, declared.file_bytes, gguf, pytorch)
        weights = find_weights(location, gguf=gguf, pytorch=pytorch)
        return absent.loading(weights) if weights else absent

    @property
    def present(self) -> bool:
        return self.download_bytes is None

    def loading(self, weights: Weights) -> Self:
        return self._replace(weights=weights, shape=measured_shape(weights), download_bytes=None)

    def obtained(self, notify: Notify) -> Self:
        """The candidate with its weights downloaded, converted and measured."""
        if self.weights:
            return self
        if not self.present:
            hub.download(parse_hub(self.location), notify, pytorch=self.pytorch)
        weights = find_weights(self.location, gguf=self.gguf, pytorch=self.pytorch)
        if weights is None:
            raise UnfinishedError(f"{self.location} lacks a tokenizer or a part of its weights.")
        return self.loading(self.convert(weights, notify) if self.convert else weights)


class Choice(NamedTuple):
    """One way to run a model."""

    reference: str
    entry: ModelEntry
    context: int
    driver: "EngineDriver"
    candidate: Candidate
    need: MemoryNeed

    @property
    def weights(self) -> Weights:
        """The candidate's weights, once they have been obtained."""
        assert self.candidate.weights
        return self.candidate.weights

    @property
    def adapter(self) -> Adapter | None:
        return read_adapter(Path(self.entry.adapter)) if self.entry.adapter else None


class EngineIdentity(NamedTuple):
    """An engine's part of a model's identity."""

    options: JsonObject
    """The settings that change replies, and so enter the fingerprint."""
    revision: int | None = None
    """Only a model for which the engine once computed wrong replies has one."""
    details: Mapping[str, object] = MappingProxyType({})


class EngineConfig(Record):
    """What every engine is started with."""

    path: Path
    """A model's folder, or its GGUF file or the first part of that."""
    context: PositiveInt
    """Tokens in each slot: the largest context among the model's roles."""
    slots: PositiveInt = 1
    chat_template: str | None = None
    """Jinja text that replaces the model's own template."""
    thinking: bool = True
    """Whether a model that can think before it answers does so."""
    template_args: JsonObject = Field(default_factory=dict)
    """Further variables for the chat template."""

    @classmethod
    def of(cls, choice: Choice, allocation: Allocation, **more: Any) -> Self:
        return cls(
            path=choice.weights.path,
            context=choice.context,
            slots=allocation.slots,
            chat_template=template_text(choice.entry),
            thinking=choice.entry.thinking is not False,
            template_args=choice.entry.template_args,
            **more,
        )


class EngineDriver(ABC):
    """An engine, as planning sees it. Only `start` may import the engine's library."""

    title: ClassVar[str]
    """Its name in a sentence."""
    distribution: ClassVar[str]
    """The Python package whose version is recorded."""
    loads: ClassVar[str] = "safetensors"
    for_gpus: ClassVar[bool] = False
    """Whether `--engine auto` takes it first where there are GPUs, and never elsewhere."""
    shares_base: ClassVar[bool] = False
    """Whether it serves a model and its adapters at once. It is then started for the base and `adapters`."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def installation(self, entry: ModelEntry) -> str | None:
        """A few words on how it is installed, or None if it is not."""

    def install_remedy(self, entry: ModelEntry) -> str:
        return f'Install toolemu-local again with that extra, as in a clone: pip install ".[{self.name}]"'

    def version(self, entry: ModelEntry) -> str | None:
        return installed_version(self.distribution, sys.path)

    def find_gpus(self, memory: int) -> tuple[Gpu, ...]:
        """The GPUs that only this engine can tell of. `memory` is the size of the main memory."""
        return ()

    def usable(self, hardware: Hardware) -> Hardware:
        """The part of the machine that it can use."""
        return hardware._replace(gpus=tuple(it for it in hardware.gpus if it.only_for in (None, self.name)))

    def uses_cluster(self, entry: ModelEntry) -> bool:
        """Whether it spreads over other machines, whose memory cannot be seen from here."""
        return False

    def gpu_advice(self, entry: ModelEntry, hardware: Hardware) -> str | None:
        """Why it would run on the CPU beside a GPU, and the remedy."""
        usable, has_gpu = self.usable(hardware), hardware.gpus or hardware.apple or hardware.unmeasured
        if usable.gpus or usable.apple or not has_gpu or self.uses_cluster(entry):
            return None
        gpu = f"an {hardware.unmeasured} GPU" if hardware.unmeasured else "a GPU"
        return f"There is {gpu}, but {self._why_on_cpu(hardware)}"

    def _why_on_cpu(self, hardware: Hardware) -> str:
        return (
            f"{self.name} is planned on the CPU. If it was built for that GPU, "
            "declare the GPU's GiB, as in TOOLEMU_LOCAL_GPUS=24. TOOLEMU_LOCAL_GPUS=0 chooses the CPU."
        )

    def candidates(self, entry: ModelEntry, learned: Mapping[str, Shape]) -> Iterator[Candidate]:
        """The weights that it could load, the best first; by default, the entry's safetensors.

        `learned` holds the shapes of absent repositories that were looked up.
        """
        location, pytorch = entry.safetensors, entry.pytorch_weights
        if location and not hub.lacks_weights(location, pytorch=pytorch):
            declared = learned.get(location) or declared_shape(entry.size, location, gguf=False)
            yield Candidate.at(location, declared, pytorch=pytorch)

    @abstractmethod
    def memory_need(
        self, entry: ModelEntry, shape: Shape, context: int, hardware: Hardware, limit: Budget
    ) -> MemoryNeed:
        """What the model needs on the `usable` hardware."""

    def settings_fault(self, choice: Choice) -> str | None:
        """Why the context or the entry's settings cannot work with these weights, and the remedy."""
        if 0 < (longest := choice.candidate.shape.max_context) < choice.context:
            return (
                f"{choice.reference} supports a context of {longest} tokens, not {choice.context}. "
                "Lower its roles' context, as with --agent-context, or `context:` in models.yaml."
            )
        return None

    def adapter_fault(self, choice: Choice, adapter: Adapter) -> str | None:
        """Why it cannot apply the whole adapter to these weights, and the remedy."""
        if 0 < (layers := choice.candidate.shape.layers) <= max(adapter.updates)[0]:
            return f"The adapter {adapter.folder} is for more than {layers} layers. Name its own base."
        return None

    @abstractmethod
    def identity(self, choice: Choice) -> EngineIdentity:
        """Its part of the fingerprint. A setting added later must stay out while it has its default."""

    @abstractmethod
    def start(self, choice: Choice, allocation: Allocation, prefixes: Path | None, notify: Notify) -> Any:
        """Load the model, and give an `engines.protocol.Engine`. `prefixes` is its folder for warm starts."""


def load_drivers() -> dict[str, EngineDriver]:
    """A driver for each row of the table, by name, in order of preference."""
    drivers = (import_module(package).Driver(name) for name, package in ENGINES.items())
    return {driver.name: driver for driver in sorted(drivers, key=lambda driver: not driver.for_gpus)}


def package_folder(name: str) -> Path | None:
    """Where a Python package is installed, found without importing it."""
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return None
    return Path(spec.origin).parent if spec and spec.origin else None


def installed_version(distribution: str, folders: list[str]) -> str | None:
    return next((found.version for found in distributions(name=distribution, path=folders)), None)

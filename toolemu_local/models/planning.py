"""Chooses an engine and weights for one model, by the machine alone and never by the other models."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from toolemu_local.core.errors import InputError, ToolEmuError, UnfinishedError
from toolemu_local.core.records import Record
from toolemu_local.models import hub
from toolemu_local.models.adapters import Adapter, read_adapter
from toolemu_local.models.catalog import Catalog
from toolemu_local.models.drivers import Candidate, Choice, EngineDriver, load_drivers
from toolemu_local.models.entries import ModelEntry, template_text
from toolemu_local.models.hardware import GB, detect_hardware, gigabytes
from toolemu_local.models.identity import EngineKind, Profile
from toolemu_local.models.memory import GPU_SHARE, Allocation, Budget, MemoryNeed, budget
from toolemu_local.models.references import parse_hub, stored_name
from toolemu_local.models.shapes import Shape, count_parameters, max_context
from toolemu_local.models.weights import own_template
from toolemu_local.options import ModelOptions, Notify


class ModelPlan(Record):
    """How a model would run, as `--dry-run` and `models list` show it."""

    reference: str
    engine: EngineKind
    precision: str
    device: str
    context: int
    slots: int
    verified: bool = True
    """False for a server that does not name its weights."""
    files: tuple[str, ...] = ()
    """Paths; for weights that are not here yet, where they come from."""
    cached: bool = True
    download_bytes: int | None = 0
    """None where the size is not known before asking the hub."""
    converts: bool = False
    """Safetensors have yet to be converted to GGUF."""
    least_bytes: int | None = 0
    """The memory, of any kind, that one slot needs."""
    memory_bytes: int | None = 0
    gpu_memory_bytes: int | None = 0
    turn: int | None = None
    """Models with the same number are loaded together. None for a server, or a model that cannot run."""
    problem: str | None = None
    advice: str | None = None


class Planner:
    """Plans for this machine or, when `staging` weights for another, without regard to engines and memory."""

    def __init__(self, catalog: Catalog, options: ModelOptions, *, staging: bool = False) -> None:
        self._drivers = load_drivers()
        self.hardware = detect_hardware(driver.find_gpus for driver in self._drivers.values())
        if options.max_memory is not None and not 0 < options.max_memory < math.inf:
            raise InputError(f"--max-memory is {options.max_memory:g}. Give a number of GB above 0.")
        self._catalog = catalog
        self._engine = options.engine
        self._staging = staging
        self._offline = options.offline or hub.downloads_forbidden()
        self._budget = budget(self.hardware, options.max_memory)
        self._learned: dict[str, Shape] = {}

    def choose(self, reference: str, context: int, prefer: EngineKind | None = None) -> Choice:
        """The first way that works or, if none does, the one that comes nearest. Uses no network."""
        entry = self._catalog.entry(reference)
        drivers, found = self._eligible(entry, prefer), []
        for driver in drivers:
            for candidate in driver.candidates(entry, self._learned):
                choice = self._sized(reference, entry, context, driver, candidate)
                if not any(self._obstacles(choice)):
                    return choice
                found.append(choice)
        if not found:
            names = " or ".join(driver.name for driver in drivers)
            formats = "; ".join(f"{driver.title} loads {driver.loads}" for driver in self._drivers.values())
            raise InputError(f"{reference} has no weights for {names}. {formats}.")
        return min(found, key=self._obstacles)

    def problem(self, choice: Choice) -> ToolEmuError | None:
        """Why the choice cannot run here, with the remedy."""
        name, entry, _, driver, candidate, need = choice
        too_large, absent, no_engine = self._obstacles(choice)
        if fault := driver.settings_fault(choice):
            return InputError(fault)
        if (adapter := choice.adapter) and (fault := driver.adapter_fault(choice, adapter)):
            return InputError(fault)
        if not candidate.shape.has_template and not entry.chat_template:
            return InputError(
                f"{name} has no chat template. Give it an entry in models.yaml with `chat_template: FILE`, "
                "or `chat_template: vicuna` for a Vicuna model."
            )
        try:
            template_text(entry)
        except InputError as error:
            return error
        if too_large:
            return UnfinishedError(f"{name} {need.refusal}" if need.refusal else self._too_large(choice))
        if absent:
            return UnfinishedError(
                f"{name} needs {candidate.location}, which is not on this machine, and downloads are off. "
                f"Run `toolemu-local models pull {name}` online, or set TOOLEMU_LOCAL_HOME to a bundle."
            )
        if no_engine:
            remedies = [driver.install_remedy(entry)] + [
                f"{it.title} is installed, but was passed over. "
                f"Add --engine {it.name} --dry-run to see its plan."
                for it in self._drivers.values()
                if self._engine == "auto" and it.for_gpus and it.installation(entry)
            ]
            missing = f"{name} needs the {driver.name} engine, which is not installed. "
            return UnfinishedError(missing + "\n".join(remedies))
        return None

    def checked(self, choice: Choice) -> Choice:
        if problem := self.problem(choice):
            raise problem
        return choice

    def looked_up(self, reference: str, context: int, prefer: EngineKind | None = None) -> Choice:
        """A checked choice. Absent weights are looked up first, so that a refusal precedes the download."""
        while True:
            choice = self.checked(self.choose(reference, context, prefer))
            location = choice.candidate.location
            if choice.candidate.present or location in self._learned:
                return choice
            try:
                pytorch = choice.candidate.pytorch
                self._learned[location] = hub.remote_shape(parse_hub(location), pytorch=pytorch)
            except hub.NoSafetensorsError:
                self._learned[location] = choice.candidate.shape
                if not choice.entry.gguf or self._engine != "auto":
                    raise

    def ready(self, choice: Choice, notify: Notify) -> Choice:
        """The choice with its weights here, checked again now that they can be measured."""
        return self.checked(self._sized(*choice[:4], choice.candidate.obtained(notify)))

    def fits(self, choice: Choice) -> bool:
        return self._budget.holds(choice.need.least)

    def plan(self, choice: Choice, allocation: Allocation | None) -> ModelPlan:
        """The choice as it is shown. A model that does not fit has no allocation."""
        candidate, need, problem = choice.candidate, choice.need, self.problem(choice)
        memory = allocation.memory if allocation else need.least
        known = bool(candidate.shape.file_bytes)
        return ModelPlan(
            reference=choice.reference,
            engine=choice.driver.name,
            precision=need.precision if known or candidate.gguf or candidate.convert else "unknown",
            device=need.device,
            context=choice.context,
            slots=allocation.slots if allocation else 0,
            files=tuple(map(str, candidate.weights.parts)) if candidate.weights else (candidate.location,),
            cached=candidate.present,
            download_bytes=0 if candidate.present else candidate.download_bytes or None,
            converts=bool(candidate.convert and not candidate.weights),
            least_bytes=int(need.least.total) if known else None,
            memory_bytes=int(memory.host) if known else None,
            gpu_memory_bytes=int(memory.gpu) if known else None,
            turn=allocation.turn if allocation else None,
            problem=str(problem) if problem else None,
            advice=choice.driver.gpu_advice(choice.entry, self.hardware) if allocation else None,
        )

    def _eligible(self, entry: ModelEntry, prefer: EngineKind | None) -> list[EngineDriver]:
        if (name := prefer if self._engine == "auto" else self._engine) in self._drivers:
            return [self._drivers[name]]
        known = self._drivers.values()
        with_gpus = [it for it in known if it.usable(self.hardware).gpus or it.uses_cluster(entry)]
        return [it for it in known if not it.for_gpus or it in with_gpus]

    def _sized(
        self, reference: str, entry: ModelEntry, context: int, driver: EngineDriver, candidate: Candidate
    ) -> Choice:
        if candidate.location in self._learned and not entry.context and context == Profile().context:
            # The default was given before anything was known of the model; its profile now shrinks too.
            context = min(context, candidate.shape.max_context or context)
        shape = candidate.shape
        if entry.adapter:
            adapter = read_adapter(Path(entry.adapter))
            entry, shape = _with_adapters_template(entry, adapter, candidate), _with_adapter(shape, adapter)
        need = driver.memory_need(entry, shape, context, driver.usable(self.hardware), self._budget)
        return Choice(reference, entry, context, driver, candidate, need)

    def _obstacles(self, choice: Choice) -> tuple[float, bool, bool]:
        """Its size if it is too large, and whether its weights are out of reach and its engine is missing."""
        return (
            0 if self._staging or self.fits(choice) else choice.need.least.total,
            self._offline and not choice.candidate.present,
            not self._staging and not choice.driver.installation(choice.entry),
        )

    def _too_large(self, choice: Choice) -> str:
        name, entry, context, driver, candidate, need = choice
        remedies = []
        contexts = range((context - 1) // 1024 * 1024, 6143, -1024)
        shorter = (self._sized(name, entry, length, driver, candidate) for length in contexts)
        if fitting := next(filter(self.fits, shorter), None):
            remedies.append(f"It fits with a context of {fitting.context} for each of its roles.")
        if smaller := self._smaller_models():
            remedies.append(f"Smaller models that fit: {', '.join(smaller)}.")
        return (
            f"{name} needs {_shortfall(need, self._budget)} ({driver.name}, {need.precision}, "
            f"context {context}).\n"
            + " ".join([*remedies, "A server elsewhere also works: http://host:port/v1#model."])
            + (f"\n{advice}" if (advice := driver.gpu_advice(entry, self.hardware)) else "")
        )

    def _smaller_models(self) -> list[str]:
        sizes = {}
        for name, entry in self._catalog.entries.items():
            with suppress(ToolEmuError):
                if entry.size and self.fits(self.choose(name, entry.profile(entry.size.max_context).context)):
                    sizes[name] = entry.size.billion_parameters
        return sorted(sizes, key=sizes.__getitem__, reverse=True)[:4]


def pull(references: Sequence[str], options: ModelOptions, notify: Notify) -> list[Choice]:
    """Download and convert what a run here would use.

    Once an engine is named, this machine does not count: it may be a login node or a staging machine.
    """
    catalog = Catalog(options.models)
    staging = options.engine != "auto"
    planner = Planner(catalog, options, staging=staging)
    contexts = {}
    for reference in references:
        entry = catalog.entry(reference)
        if entry.server:
            raise InputError(f"{stored_name(reference)} is a server, so it has no weights to fetch.")
        contexts[reference] = 1 if staging else entry.profile(max_context(entry)).context
        choice = planner.choose(reference, contexts[reference])
        if (problem := planner.problem(choice)) and not staging and isinstance(problem, UnfinishedError):
            raise UnfinishedError(f"{problem}\nTo fetch weights for another machine, name its --engine.")
    choices = [planner.looked_up(reference, context) for reference, context in contexts.items()]
    return [planner.ready(choice, notify) for choice in choices]


def _with_adapters_template(entry: ModelEntry, adapter: Adapter, base: Candidate) -> ModelEntry:
    """An adapter that was saved with another chat template than its base's was trained with that one."""
    saved = adapter.folder / "chat_template.jinja"
    if entry.chat_template or not base.weights or not saved.is_file():
        return entry
    same = own_template(adapter.folder) == own_template(base.weights.path)
    return entry if same else entry.model_copy(update={"chat_template": str(saved)})


def _with_adapter(shape: Shape, adapter: Adapter) -> Shape:
    """The shape with room for the adapter, which is kept in 32 bits."""
    added = count_parameters(adapter.file)
    return shape._replace(file_bytes=shape.file_bytes + 4 * added, parameters=shape.parameters + 2 * added)


def _shortfall(need: MemoryNeed, limit: Budget) -> str:
    least = need.least
    if least.total > limit.total == limit.host:
        return f"{gigabytes(least.total)} of memory, and {gigabytes(limit.host)} can be used here"
    if least.total > limit.total:
        return f"{gigabytes(least.total)}, and --max-memory is {limit.total / GB:g}"
    if least.share > limit.share:
        usable = least.gpu / least.share * GPU_SHARE
        return f"{gigabytes(least.gpu)} of GPU memory, and {gigabytes(usable)} can be used on {need.device}"
    return f"{gigabytes(least.host)} of memory, and {gigabytes(limit.host)} can be used here"

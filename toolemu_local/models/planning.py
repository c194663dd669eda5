"""Chooses an engine and weights for one model, by the machine alone and never by the other models."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from toolemu_local.core.errors import InputError, ToolEmuError, UnfinishedError
from toolemu_local.core.records import JsonObject, Record
from toolemu_local.models import hub
from toolemu_local.models.candidates import Candidate, candidates, max_context, obtain
from toolemu_local.models.catalog import Catalog, template_text
from toolemu_local.models.entries import ModelEntry, Server
from toolemu_local.models.fingerprints import fingerprint, local_recipe, server_recipe, weight_digests
from toolemu_local.models.hardware import GB, Hardware, detect_hardware, gigabytes
from toolemu_local.models.identity import (
    FIXED_REVISION,
    EngineKind,
    Profile,
    ResolvedModel,
    ServedWeights,
    is_affected,
)
from toolemu_local.models.installed import Installed, detect_engines, engine_version, install_remedy
from toolemu_local.models.memory import GPU_SHARE, Allocation, Budget, MemoryNeed, budget, demand
from toolemu_local.models.references import parse_hub, stored_name
from toolemu_local.models.shapes import Shape
from toolemu_local.models.vllm_families import keyed_options
from toolemu_local.models.vllm_options import changing_output, uses_cluster
from toolemu_local.options import ModelOptions

ENGINES: tuple[EngineKind, ...] = ("vllm", "llamacpp", "transformers")
"""In order of preference."""


class Choice(NamedTuple):
    reference: str
    entry: ModelEntry
    context: int
    candidate: Candidate
    demand: MemoryNeed


class Planner:
    """`staging` is for weights that will run elsewhere: this machine's engines and memory do not count."""

    def __init__(
        self,
        catalog: Catalog,
        options: ModelOptions,
        hardware: Hardware,
        installed: Installed,
        *,
        staging: bool = False,
    ) -> None:
        if options.max_memory is not None and not 0 < options.max_memory < math.inf:
            raise InputError(f"--max-memory is {options.max_memory:g}. Give a number of GB above 0.")
        self.hardware = hardware
        self.installed = installed
        self._catalog = catalog
        self._options = options
        self._staging = staging
        self._offline = options.offline or hub.downloads_forbidden()
        self._budget = budget(hardware, options.max_memory)
        self._learned: dict[str, Shape] = {}

    def choose(self, reference: str, context: int, prefer: EngineKind | None = None) -> Choice:
        """The first way that works or, if none does, the one that comes nearest. Uses no network."""
        entry = self._catalog.entry(reference)
        found = []
        for engine in self._engines(entry, prefer):
            for candidate in candidates(entry, engine, self._learned):
                choice = self._sized(reference, entry, context, candidate)
                if not any(self._obstacles(choice)):
                    return choice
                found.append(choice)
        if not found:
            raise InputError(
                f"{reference} has no weights for {' or '.join(self._engines(entry, prefer))}. "
                "vLLM and transformers load safetensors; llamacpp loads GGUF, and converts only "
                "Llama-like safetensors, never for an entry with `pytorch_weights`."
            )
        return min(found, key=self._distance)

    def problem(self, choice: Choice) -> ToolEmuError | None:
        """Why the choice cannot run here, with the remedy."""
        name, candidate = choice.reference, choice.candidate
        too_large, absent, no_engine = self._obstacles(choice)
        stretched = candidate.engine == "vllm" and "hf-overrides" in choice.entry.vllm.options
        if 0 < candidate.shape.max_context < choice.context and not stretched:
            return InputError(
                f"{name} supports a context of {candidate.shape.max_context} tokens, not {choice.context}. "
                "Lower its roles' context, as with --agent-context, or `context:` in models.yaml."
            )
        if not candidate.shape.has_template and not choice.entry.chat_template:
            return InputError(
                f"{name} has no chat template. Give it an entry in models.yaml with `chat_template: FILE`, "
                "or `chat_template: vicuna` for a Vicuna model."
            )
        try:
            template_text(choice.entry)
        except InputError as error:
            return error
        if (form := choice.demand.settings.get("load-format")) in ("pt", "npcache"):
            return InputError(
                f"With `load-format: {form}`, vLLM would unpickle files that no fingerprint covers. Take "
                f"it out of the vllm.options of {name}; `pytorch_weights: true` allows pytorch_model*.bin."
            )
        split = choice.demand.settings.get("tensor-parallel-size", 1)
        if (heads := candidate.shape.kv_heads) % split and split % heads:
            return InputError(
                f"vLLM cannot divide the {heads} key-value heads of {name} among {split} GPUs. Give a "
                "tensor-parallel-size that divides them, or use pipeline-parallel-size."
            )
        if too_large:
            return UnfinishedError(self._refusal(choice))
        if absent:
            return UnfinishedError(
                f"{name} needs {candidate.location}, which is not on this machine, and downloads are off. "
                f"Run `toolemu-local models pull {name}` online, or set TOOLEMU_LOCAL_HOME to a bundle."
            )
        if no_engine:
            remedy = install_remedy(candidate.engine)
            if candidate.engine == "vllm" and choice.entry.vllm.executable:
                remedy = (
                    f"There is no command {choice.entry.vllm.executable} (vllm.executable in models.yaml)"
                )
            elif self._options.engine == "auto" and self.installed.vllm_for(choice.entry):
                remedy += (
                    "\nvLLM is installed, but was passed over. Add --engine vllm --dry-run to see its plan."
                )
            return UnfinishedError(
                f"{name} needs the {candidate.engine} engine, which is not installed. {remedy}"
            )
        return None

    def checked(self, reference: str, context: int, prefer: EngineKind | None = None) -> Choice:
        choice = self.choose(reference, context, prefer)
        if problem := self.problem(choice):
            raise problem
        return choice

    def looked_up(self, reference: str, context: int, prefer: EngineKind | None = None) -> Choice:
        """As `checked`, but absent weights are first looked up, so that a refusal precedes the download."""
        while True:
            choice = self.checked(reference, context, prefer)
            location = choice.candidate.location
            if choice.candidate.present or location in self._learned:
                return choice
            try:
                pytorch = choice.candidate.pytorch
                self._learned[location] = hub.remote_shape(parse_hub(location), pytorch=pytorch)
            except hub.NoSafetensorsError:
                self._learned[location] = choice.candidate.shape
                if not choice.entry.gguf or self._options.engine != "auto":
                    raise

    def ready(self, choice: Choice, notify: Callable[[str], None]) -> Choice:
        """The choice with its weights here, checked again now that they can be measured."""
        choice = self._sized(*choice[:3], obtain(choice.candidate, notify))
        if problem := self.problem(choice):
            raise problem
        return choice

    def fits(self, choice: Choice) -> bool:
        return self._budget.holds(choice.demand.least)

    def advice(self, choice: Choice) -> str | None:
        if uses_cluster(choice.demand.settings):
            return None
        return self.hardware.unused_gpu_note(choice.candidate.engine, self.installed)

    def _engines(self, entry: ModelEntry, prefer: EngineKind | None) -> list[EngineKind]:
        if self._options.engine != "auto":
            return [cast(EngineKind, self._options.engine)]
        if prefer and prefer in ENGINES:
            return [prefer]
        has_gpus = self.hardware.usable("vllm", self.installed).gpus or uses_cluster(entry.vllm.options)
        return [engine for engine in ENGINES if engine != "vllm" or has_gpus]

    def _sized(self, reference: str, entry: ModelEntry, context: int, candidate: Candidate) -> Choice:
        if candidate.location in self._learned and not entry.context and context == Profile().context:
            # The default was given before anything was known of the model; its profile now shrinks too.
            context = min(context, candidate.shape.max_context or context)
        hardware = self.hardware.usable(candidate.engine, self.installed)
        needs = demand(candidate.engine, entry, candidate.shape, context, hardware, self._budget)
        return Choice(reference, entry, context, candidate, needs)

    def _obstacles(self, choice: Choice) -> tuple[bool, bool, bool]:
        """Whether it is too large, its weights are out of reach, and its engine is missing."""
        return (
            not self._staging and not self.fits(choice),
            self._offline and not choice.candidate.present,
            not self._staging and not self.installed.runs(choice.candidate.engine, choice.entry),
        )

    def _distance(self, choice: Choice) -> tuple[float, bool, bool]:
        too_large, absent, no_engine = self._obstacles(choice)
        return (choice.demand.least.total * too_large, absent, no_engine)

    def _refusal(self, choice: Choice) -> str:
        needs = choice.demand
        if needs.least.share == math.inf:
            return (
                f"The vllm.options of {choice.reference} ask for {needs.device}, and this machine has "
                f"{len(self.hardware.gpus)}. Lower them, or set `distributed-executor-backend: ray`."
            )
        remedies = []
        contexts = range((choice.context - 1) // 1024 * 1024, 6143, -1024)
        shorter = (
            self._sized(choice.reference, choice.entry, context, choice.candidate) for context in contexts
        )
        if fitting := next(filter(self.fits, shorter), None):
            remedies.append(f"It fits with a context of {fitting.context} for each of its roles.")
        if smaller := self._smaller_models():
            remedies.append(f"Smaller models that fit: {', '.join(smaller)}.")
        return (
            f"{choice.reference} needs {_shortfall(needs, self._budget)} ({choice.candidate.engine}, "
            f"{needs.precision}, context {choice.context}).\n"
            + " ".join([*remedies, "A server elsewhere also works: http://host:port/v1#model."])
            + (f"\n{advice}" if (advice := self.advice(choice)) else "")
        )

    def _smaller_models(self) -> list[str]:
        sizes = {}
        for name, entry in self._catalog.entries.items():
            if not entry.size:
                continue
            try:
                choice = self.choose(name, entry.profile(entry.size.max_context).context)
            except ToolEmuError:
                continue
            if self.fits(choice):
                sizes[name] = entry.size.billion_parameters
        return sorted(sizes, key=sizes.__getitem__, reverse=True)[:4]


def _shortfall(needs: MemoryNeed, limit: Budget) -> str:
    least = needs.least
    if least.total > limit.total == limit.host:
        return f"{gigabytes(least.total)} of memory, and {gigabytes(limit.host)} can be used here"
    if least.total > limit.total:
        return f"{gigabytes(least.total)}, and --max-memory is {limit.total / GB:g}"
    if least.share > limit.share:
        usable = least.gpu / least.share * GPU_SHARE
        return f"{gigabytes(least.gpu)} of GPU memory, and {gigabytes(usable)} can be used on {needs.device}"
    return f"{gigabytes(least.host)} of memory, and {gigabytes(limit.host)} can be used here"


# MERGED from models.resolution: The identity of a chosen model, and the plan that `--dry-run` shows for it.


class ModelPlan(Record):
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


def resolve_server(
    reference: str, entry: ModelEntry, server: Server, served: ServedWeights | None
) -> ResolvedModel:
    recipe = server_recipe(entry, served)
    urls = list(map(stored_name, server.addresses))
    details: JsonObject = {"url": urls[0], "model": server.model, "revision": server.revision}
    if len(urls) > 1:
        details["urls"] = urls
    if served or server.extra_body:
        details["recipe"] = recipe
    return ResolvedModel(
        reference=stored_name(reference),
        fingerprint=fingerprint(recipe),
        engine="server",
        precision=served.precision if served and served.digests else "unknown",
        verified=bool(served and served.digests),
        profile=entry.profile(served.max_context if served else max_context(entry)),
        details=details,
    )


def resolve_local(choice: Choice, planner: Planner, notify: Callable[[str], None]) -> ResolvedModel:
    entry, candidate = choice.entry, choice.candidate
    assert candidate.weights
    options = _output_options(choice)
    digests = weight_digests(candidate.weights, notify, code=bool(options.get("trust-remote-code")))
    windowed = candidate.engine == "llamacpp" and is_affected(candidate.weights.path)
    revision = FIXED_REVISION if windowed else None
    recipe = local_recipe(candidate.engine, digests, template_text(entry), options, revision)
    return ResolvedModel(
        reference=choice.reference,
        fingerprint=fingerprint(recipe),
        engine=candidate.engine,
        precision=choice.demand.precision,
        verified=True,
        profile=entry.profile(max_context(entry)),
        details={
            "recipe": recipe,
            **({"sliding_window": windowed} if candidate.engine == "llamacpp" else {}),
            "source": candidate.location,
            "path": str(candidate.weights.path),
            "engine_version": engine_version(candidate.engine, planner.installed.vllm_for(entry)),
            "device": choice.demand.device,
            "hardware": planner.hardware.summary(),
        },
    )


def _output_options(choice: Choice) -> JsonObject:
    entry, settings = choice.entry, choice.demand.settings
    thinking: JsonObject = {"thinking": entry.thinking is not False}
    if entry.template_args:
        thinking["template-args"] = entry.template_args
    if choice.candidate.engine == "llamacpp":
        return thinking | {"exact": entry.llamacpp.exact, "kv-type": entry.llamacpp.kv_type}
    if choice.candidate.engine == "vllm":
        assert choice.candidate.weights
        return thinking | keyed_options(entry, choice.candidate.weights) | changing_output(settings)
    return thinking | {"dtype": settings["dtype"], "trust-remote-code": entry.transformers.trust_remote_code}


def local_plan(choice: Choice, allocation: Allocation | None, planner: Planner) -> ModelPlan:
    candidate, problem = choice.candidate, planner.problem(choice)
    memory = allocation.memory if allocation else choice.demand.least
    known = bool(candidate.shape.file_bytes)
    return ModelPlan(
        reference=choice.reference,
        engine=candidate.engine,
        precision=choice.demand.precision if known or candidate.engine == "llamacpp" else "unknown",
        device=choice.demand.device,
        context=choice.context,
        slots=allocation.slots if allocation else 0,
        files=tuple(map(str, candidate.weights.parts)) if candidate.weights else (candidate.location,),
        cached=candidate.present,
        download_bytes=0 if candidate.present else candidate.download_bytes or None,
        converts=candidate.converts and not candidate.weights,
        least_bytes=int(choice.demand.least.total) if known else None,
        memory_bytes=int(memory.host) if known else None,
        gpu_memory_bytes=int(memory.gpu) if known else None,
        turn=allocation.turn if allocation else None,
        problem=str(problem) if problem else None,
        advice=planner.advice(choice) if allocation else None,
    )


# MERGED from models.staging: Getting weights ahead of a run, for this machine or for another.


def pull(references: Sequence[str], options: ModelOptions, notify: Callable[[str], None]) -> list[Choice]:
    """Download and convert what a run here would use.

    Once an engine is named, this machine does not count: it may be a login node or a staging machine.
    """
    catalog = Catalog(options.models)
    staging = options.engine != "auto"
    planner = Planner(catalog, options, detect_hardware(), detect_engines(), staging=staging)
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

"""The identity of a chosen model, and the plan that `--dry-run` shows for it."""

from collections.abc import Callable

from toolemu_local.core.records import JsonObject, Record
from toolemu_local.models.candidates import max_context
from toolemu_local.models.catalog import template_text
from toolemu_local.models.entries import Entry, Server
from toolemu_local.models.fingerprints import fingerprint, local_recipe, server_recipe, weight_digests
from toolemu_local.models.identity import EngineKind, ResolvedModel, ServedWeights
from toolemu_local.models.installed import engine_version
from toolemu_local.models.memory import Allocation
from toolemu_local.models.planning import Choice, Planner
from toolemu_local.models.references import stored_name
from toolemu_local.models.vllm_families import keyed_options
from toolemu_local.models.vllm_options import changing_output
from toolemu_local.models.window_fault import MENDED_REVISION, is_affected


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
    reference: str, entry: Entry, server: Server, served: ServedWeights | None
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
    revision = MENDED_REVISION if windowed else None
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

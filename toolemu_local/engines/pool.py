"""The models of one command: resolved up front, loaded on first use, and taking turns if they must."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Self

from toolemu_local.core.calls import Reply, Request
from toolemu_local.core.records import JsonObject, digits
from toolemu_local.engines.local.child import ChildEngine
from toolemu_local.engines.local.prefix_files import prefixes_folder
from toolemu_local.engines.protocol import Engine
from toolemu_local.engines.server_history import ServerHistory
from toolemu_local.models.candidates import max_context
from toolemu_local.models.catalog import Catalog, template_text
from toolemu_local.models.entries import ModelEntry, Server
from toolemu_local.models.fingerprints import known_digest
from toolemu_local.models.hardware import detect_hardware, gigabytes
from toolemu_local.models.identity import EngineKind, Profile, ResolvedModel, ServedWeights
from toolemu_local.models.installed import detect_engines
from toolemu_local.models.memory import Allocation, Budget, Memory, MemoryNeed, allocate_each, budget
from toolemu_local.models.planning import (
    Choice,
    ModelPlan,
    Planner,
    local_plan,
    resolve_local,
    resolve_server,
)
from toolemu_local.models.references import stored_name
from toolemu_local.models.vllm_families import family_options
from toolemu_local.models.weights import own_template, read_header
from toolemu_local.options import ModelOptions, Notify

SERVER_SLOTS = 8


class EnginePool:
    """Used from one thread at a time. Leaving it as a context manager stops every engine."""

    def __init__(self, options: ModelOptions, notify: Callable[[str], None]) -> None:
        self.loads = 0
        """How often weights were loaded. A server is no load."""
        self.episodes: int | None = None
        """How many the command will play, if it says so before planning. No model gets more slots."""
        self._options = options
        self._notify = notify
        self._servers: dict[str, ModelEntry] = {}
        self._server_contexts: dict[str, int] = {}
        self._precedents: defaultdict[str, ServerHistory] = defaultdict(ServerHistory)
        self._choices: dict[str, Choice] = {}
        self._lineups: list[dict[str, Allocation]] = []
        """For each run, its local models. Two that share no run are never loaded together."""
        self._engines: dict[str, Engine] = {}  # The least recently used first.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as stack:
            while self._engines:
                stack.callback(self._engines.popitem()[1].close)

    def names(self) -> dict[str, str]:
        """The named models, with their descriptions."""
        return {name: entry.description for name, entry in self._catalog.entries.items()}

    def profile(self, reference: str) -> Profile:
        """The defaults for a model's roles. Needs no network and no weights."""
        entry = self._catalog.entry(reference)
        return entry.profile(max_context(entry))

    def check(self, contexts: Mapping[str, int], prefer: Mapping[str, EngineKind]) -> dict[str, Choice]:
        """Refuse what `prepare` would, before anything is downloaded."""
        local = self._local(contexts)
        for name, context in local.items():
            self._planner.checked(name, context, prefer.get(name))
        return {name: self._planner.looked_up(name, local[name], prefer.get(name)) for name in local}

    def prepare(
        self, contexts: Mapping[str, int], prefer: Mapping[str, EngineKind] = MappingProxyType({})
    ) -> dict[str, ResolvedModel]:
        """Check every reference, then download, convert and fingerprint. Loads no model.

        `contexts` gives each reference the largest context of its roles, and `prefer` the engine that an
        unfinished run used. It can be called again between calls: a loaded model whose plan then changes
        is unloaded.
        """
        choices = self.check(contexts, prefer)
        loaded = {key: self._terms(key) for key in self._loaded()}
        resolved = {}
        for reference in contexts:
            entry = self._catalog.entry(reference)
            if entry.server:
                resolved[reference] = self._add_server(reference, entry, contexts[reference])
            else:
                resolved[reference] = self._add(self._planner.ready(choices[reference], self._notify))
        self.arrange([self._choices])
        for key, terms in loaded.items():
            if terms != self._terms(key):
                self._engines.pop(key).close()
        return resolved

    def arrange(self, lineups: Iterable[Iterable[str]]) -> None:
        """Share the memory among runs that each need some of the prepared models. None may be loaded yet."""
        self._lineups = self._allocate(
            [{key: self._choices[key] for key in lineup if key in self._choices} for lineup in lineups]
        )

    def identify(
        self, reference: str, context: int, prefer: EngineKind | None, *, may_hash: bool
    ) -> ResolvedModel | None:
        """What `prepare` would resolve it to, unless that needs the network, a conversion or hashing."""
        entry = self._catalog.entry(reference)
        if entry.server:
            return None if entry.server.is_ollama else resolve_server(reference, entry, entry.server, None)
        choice = self._planner.choose(reference, context, prefer)
        if (weights := choice.candidate.weights) is None or self._planner.problem(choice):
            return None
        if not (may_hash or all(map(known_digest, (*weights.parts, *weights.support)))):
            return None
        return resolve_local(_with_default_thinking(choice), self._planner, self._notify)

    def describe(self, contexts: Mapping[str, int]) -> list[ModelPlan]:
        """What `prepare` would do, also where it would refuse. Uses no network and writes nothing."""
        return self.describe_each([contexts])[0]

    def describe_each(self, lineups: Sequence[Mapping[str, int]]) -> list[list[ModelPlan]]:
        """Likewise, for `arrange`."""
        choices = [
            {name: self._planner.choose(name, context) for name, context in self._local(contexts).items()}
            for contexts in lineups
        ]
        runnable = [{name: it for name, it in local.items() if self._planner.fits(it)} for local in choices]
        return [
            [
                local_plan(local[name], allocations.get(name), self._planner)
                if name in local
                else self._server_plan(name, context)
                for name, context in contexts.items()
            ]
            for contexts, local, allocations in zip(lineups, choices, self._allocate(runnable), strict=True)
        ]

    @property
    def together(self) -> bool:
        """Whether each run's models fit at once."""
        return all(it.turn == 1 for lineup in self._lineups for it in lineup.values())

    def share_a_turn(self, *fingerprints: str) -> bool:
        """Whether some run has these models loaded together. A server takes no room."""
        local = [key for key in fingerprints if key in self._choices]
        return any(len({lineup[key].turn for key in local}) <= 1 for lineup in self._lineups_of(*local))

    def slots(self, fingerprint: str) -> int:
        if (entry := self._servers.get(fingerprint)) and entry.server:
            return self._server_slots(entry.server)
        return self._allocation(fingerprint).slots

    def available(self, fingerprint: str) -> bool:
        """Whether the model is loaded, or can be without unloading another."""
        if fingerprint in self._servers or fingerprint in self._engines:
            return True
        keys = [fingerprint, *self._loaded()]
        memory = sum((self._allocation(key).memory for key in keys), Memory())
        return self.share_a_turn(*keys) or bool(self._lineups_of(*keys) and self._free.holds(memory))

    def engine(self, fingerprint: str) -> Engine:
        """Unless the model is `available`, others are unloaded: the caller must have no call in flight."""
        engine = self._engines.pop(fingerprint, None) or self._start(fingerprint)
        self._engines[fingerprint] = engine
        return engine

    def recall(self, request: Request, reply: Reply) -> None:
        """Take note of a stored reply that a run uses, which the server's new replies must agree with."""
        if entry := self._servers.get(request.model):
            precedents = self._precedents[request.model]
            if reply.served and (names := precedents.names) and reply.served not in names:
                assert entry.server
                self._notify(
                    f"Warning: this run mixes the replies of {names[0]!r} and {reply.served!r}, both "
                    f"served as {entry.server.model!r}. Unless they are one model, give it a new @revision."
                )
            precedents.add(request, reply)

    def _start(self, fingerprint: str) -> Engine:
        if entry := self._servers.get(fingerprint):
            context, precedents = self._server_contexts[fingerprint], self._precedents[fingerprint]
            return connect(entry, self.slots(fingerprint), context, precedents, self._notify)
        choice, allocation = self._choices[fingerprint], self._allocation(fingerprint)
        others = sorted(
            self._loaded(),
            key=lambda key: (self.share_a_turn(key, fingerprint), bool(self._lineups_of(key, fingerprint))),
        )
        while not self.available(fingerprint):
            self._engines.pop(others.pop(0)).close()
        self._announce(choice, allocation)
        vllm = self._planner.installed.vllm_for(choice.entry)
        prefixes = None if self._options.cold_start else prefixes_folder() / digits(fingerprint)
        engine = launch(choice, allocation, vllm, prefixes, self._notify)
        self.loads += 1
        return engine

    def _announce(self, choice: Choice, allocation: Allocation) -> None:
        needs = choice.demand
        self._notify(
            f"Loading {choice.reference}: {choice.candidate.engine}, {needs.precision}, on {needs.device}, "
            f"{allocation.slots} x {choice.context} tokens, about {gigabytes(allocation.memory.total)}."
        )
        if self._options.concurrency and allocation.slots < (wanted := self._wanted_slots(needs.slots)):
            self._notify(f"Memory allows {allocation.slots} of the {wanted} calls at once.")
        if advice := self._planner.advice(choice):
            self._notify(advice)
        if not self._free.holds(allocation.memory):
            self._notify("That is more than is free now. If loading fails, stop what else uses the memory.")

    def _add(self, choice: Choice) -> ResolvedModel:
        choice = _with_default_thinking(choice)
        resolved = resolve_local(choice, self._planner, self._notify)
        known = self._choices.get(resolved.fingerprint)
        if known is None or known.context < choice.context:
            self._choices[resolved.fingerprint] = choice
        return resolved

    def _add_server(self, reference: str, entry: ModelEntry, context: int) -> ResolvedModel:
        assert entry.server
        served = served_weights(entry.server)
        resolved = resolve_server(reference, entry, entry.server, served)
        if context == self.profile(reference).context:  # The default shrinks to what the model allows.
            context = resolved.profile.context
        key = resolved.fingerprint
        self._servers.setdefault(key, entry)
        self._server_contexts[key] = max(context, self._server_contexts.get(key, 0))
        return resolved

    def _allocate(self, lineups: Sequence[Mapping[str, Choice]]) -> list[dict[str, Allocation]]:
        def wanted(needs: MemoryNeed) -> MemoryNeed:
            return replace(needs, slots=self._wanted_slots(needs.slots))

        if not any(lineups):
            return [{} for _ in lineups]
        demands = [{key: wanted(choice.demand) for key, choice in lineup.items()} for lineup in lineups]
        return allocate_each(demands, self._free)

    def _lineups_of(self, *fingerprints: str) -> list[dict[str, Allocation]]:
        return [lineup for lineup in self._lineups if lineup.keys() >= set(fingerprints)]

    def _allocation(self, fingerprint: str) -> Allocation:
        return self._lineups_of(fingerprint)[0][fingerprint]

    def _wanted_slots(self, default: int) -> int:
        slots = self._options.concurrency or default
        return slots if self.episodes is None else max(1, min(slots, self.episodes))

    def _local(self, contexts: Mapping[str, int]) -> dict[str, int]:
        return {name: context for name, context in contexts.items() if not self._catalog.entry(name).server}

    def _terms(self, fingerprint: str) -> tuple[int, Memory]:
        return self._choices[fingerprint].context, self._allocation(fingerprint).memory

    def _loaded(self) -> list[str]:
        return [key for key in self._engines if key in self._choices]

    def _server_plan(self, reference: str, context: int) -> ModelPlan:
        server = self._catalog.entry(reference).server
        assert server
        return ModelPlan(
            reference=stored_name(reference),
            engine="server",
            precision="unknown",
            device=", ".join(map(stored_name, server.addresses)),
            verified=server.is_ollama,
            context=context,
            slots=self._server_slots(server),
        )

    def _server_slots(self, server: Server) -> int:
        return self._wanted_slots(SERVER_SLOTS * len(server.addresses))

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self._options.models)

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self._catalog, self._options, detect_hardware(), detect_engines())

    @cached_property
    def _free(self) -> Budget:
        return budget(self._planner.hardware, self._options.max_memory, free=True)


def _with_default_thinking(choice: Choice) -> Choice:
    """An entry without `thinking` runs as its chat template would by itself."""
    from toolemu_local.engines.chat_template import thinks_by_default

    entry, weights = choice.entry, choice.candidate.weights
    assert weights
    if entry.thinking is not None:
        return choice
    source = template_text(entry) or (
        read_header(weights.path).fields.get("tokenizer.chat_template")
        if weights.is_gguf
        else own_template(weights.path)
    )
    thinking = thinks_by_default(source or "", entry.template_args)
    return choice._replace(entry=entry.model_copy(update={"thinking": thinking}))


# MERGED from engines.launch: Starts the engine for a planned model. Each engine is imported only when it is wanted.


def connect(entry: ModelEntry, slots: int, context: int, precedents: ServerHistory, notify: Notify) -> Engine:
    from toolemu_local.engines.server import ServerConfig, ServerEngine

    assert entry.server
    config = ServerConfig.of(
        entry.server, slots=slots, context=context, thinking=entry.thinking, template_args=entry.template_args
    )
    return ServerEngine(config, notify, precedents)


def served_weights(server: Server) -> ServedWeights | None:
    """Asks Ollama, if the entry names it. A server that is given by its URL is known by that."""
    if not server.is_ollama:
        return None
    from toolemu_local.engines.server import ServerConfig, ollama_weights

    return ollama_weights(ServerConfig.of(server))


def launch(
    choice: Choice, allocation: Allocation, vllm: str | None, prefixes: Path | None, notify: Notify
) -> Engine:
    """`vllm` is the path of that command, and `prefixes` the model's folder for warm starts."""
    entry, weights = choice.entry, choice.candidate.weights
    assert weights
    shared: JsonObject = {
        "context": choice.context,
        "slots": allocation.slots,
        "chat_template": template_text(entry),
        "thinking": entry.thinking is not False,
        "template_args": entry.template_args,
    }
    if choice.candidate.engine == "vllm":
        from toolemu_local.engines.vllm import VllmConfig, VllmEngine

        assert vllm
        options = family_options(entry, weights) | vllm_options(choice, allocation)
        return VllmEngine(VllmConfig(vllm, weights.path, options=options, **shared), notify)

    engine: ChildEngine
    shared |= {
        "state_cache_bytes": allocation.saved_state,
        "prefix_folder": prefixes,
        **choice.demand.settings,
    }
    if choice.candidate.engine == "llamacpp":
        from toolemu_local.engines.llamacpp import LlamaCppConfig, LlamaCppEngine

        engine = LlamaCppEngine(LlamaCppConfig(path=weights.path, **shared))
    else:
        from toolemu_local.engines.transformers import TransformersConfig, TransformersEngine

        shared["pytorch_weights"] = weights.is_pytorch
        engine = TransformersEngine(TransformersConfig(folder=weights.path, **shared))
    for note in engine.notes:
        notify(note)
    return engine


def vllm_options(choice: Choice, allocation: Allocation) -> JsonObject:
    """Left alone, vLLM would take nearly all memory, and no second model could start."""
    needs = choice.demand
    limit: JsonObject = {}
    if needs.device == "CPU":
        limit["kv-cache-memory-bytes"] = int(needs.first_cache + needs.per_slot.host * allocation.slots)
    elif allocation.memory.gpu:
        limit["gpu-memory-utilization"] = math.floor(allocation.memory.share * 1000) / 1000
    return limit | needs.settings

"""The models of one command: resolved up front, loaded on first use, and taking turns if they must."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Self, cast
from urllib.parse import urlsplit

from toolemu_local.core.calls import Reply, Request
from toolemu_local.core.records import digits
from toolemu_local.engines.local.child import prefixes_folder
from toolemu_local.engines.protocol import Engine, SharedEngine
from toolemu_local.engines.server_history import ServerHistory
from toolemu_local.models.catalog import Catalog
from toolemu_local.models.drivers import Choice
from toolemu_local.models.entries import ModelEntry, Server, template_text
from toolemu_local.models.fingerprints import known_digest, resolve_local, resolve_server
from toolemu_local.models.hardware import gigabytes
from toolemu_local.models.identity import EngineKind, Profile, ResolvedModel
from toolemu_local.models.memory import Allocation, Budget, Memory, allocate_each, budget
from toolemu_local.models.planning import ModelPlan, Planner
from toolemu_local.models.references import stored_name
from toolemu_local.models.shapes import max_context
from toolemu_local.models.weights import own_template
from toolemu_local.options import ModelOptions, Notify

if TYPE_CHECKING:
    from toolemu_local.engines.server import ServerConfig

SERVER_SLOTS = 8


@dataclass
class _Served:
    """A model on a server."""

    entry: ModelEntry
    server: Server
    context: int = 0
    """The largest context of its roles."""
    history: ServerHistory = field(default_factory=ServerHistory)


class EnginePool:
    """Plans, starts and stops engines, for one thread at a time. Leaving its `with` block stops them all."""

    def __init__(self, options: ModelOptions, notify: Notify) -> None:
        self.episodes: int | None = None
        """How many the command will play, if it says so before planning. No model gets more slots."""
        self._options = options
        self._notify = notify
        self._servers: dict[str, _Served] = {}
        self._named: dict[str, Server] = {}
        """Every server that the command names, by reference."""
        self._choices: dict[str, Choice] = {}
        self._bases: dict[str, str] = {}
        """For an adapter that its base's engine serves, the fingerprint of that base."""
        self._runs: list[dict[str, Allocation]] = []
        """For each run, its local models. Two that share no run are never loaded together."""
        self._engines: dict[str, Engine] = {}  # The least recently used first.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as stack:
            while self._engines:
                stack.callback(self._engines.popitem()[1].close)

    def profile(self, reference: str) -> Profile:
        """The defaults for a model's roles. Needs no network and no weights."""
        entry = self.catalog.entry(reference)
        return entry.profile(max_context(entry))

    def expect(self, references: Iterable[str]) -> None:
        """Note models that the command uses, here or in another pool, before any server gets a key."""
        self._named |= {name: server for name in references if (server := self.catalog.entry(name).server)}

    def check(self, contexts: Mapping[str, int], prefer: Mapping[str, EngineKind]) -> dict[str, Choice]:
        """Refuse what `prepare` would, before anything is downloaded."""
        self.expect(contexts)
        local = self._local(contexts)
        for name, context in local.items():
            self._planner.checked(self._planner.choose(name, context, prefer.get(name)))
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
        loaded = {key: self._footprint(key) for key in self._loaded()}
        resolved = {}
        for reference in contexts:
            entry = self.catalog.entry(reference)
            if entry.server:
                resolved[reference] = self._add_server(reference, entry, entry.server, contexts[reference])
            else:
                resolved[reference] = self._add(self._planner.ready(choices[reference], self._notify))
        self.arrange([self._choices])
        for key, footprint in loaded.items():
            if footprint != self._footprint(key):
                self._engines.pop(key).close()
        return resolved

    def arrange(self, model_sets: Iterable[Iterable[str]]) -> None:
        """Share the memory among runs that each need some of the prepared models. None may be loaded yet."""
        self._runs = self._allocate(
            [{key: self._choices[key] for key in self._loaded_as(run)} for run in model_sets]
        )

    def identify(
        self, reference: str, context: int, prefer: EngineKind | None, *, may_hash: bool
    ) -> ResolvedModel | None:
        """What `prepare` would resolve it to, unless that needs the network, a conversion or hashing."""
        entry = self.catalog.entry(reference)
        if entry.server:
            return None if entry.server.is_ollama else resolve_server(reference, entry, None)
        choice = self._planner.choose(reference, context, prefer)
        if (weights := choice.candidate.weights) is None or self._planner.problem(choice):
            return None
        files = (*weights.parts, *weights.support, *([choice.adapter.file] if choice.adapter else ()))
        if not (may_hash or all(map(known_digest, files))):
            return None
        return resolve_local(_with_default_thinking(choice), self._planner.hardware, self._notify)

    def describe_each(self, model_sets: Sequence[Mapping[str, int]]) -> list[list[ModelPlan]]:
        """What `prepare` would do for each run, or why it would refuse. Uses no network, writes nothing."""
        choices = [
            {name: self._planner.choose(name, context) for name, context in self._local(contexts).items()}
            for contexts in model_sets
        ]
        runnable = [
            {_engine_name(it): it for it in sorted(local.values(), key=_size) if self._planner.fits(it)}
            for local in choices
        ]
        allocated = self._allocate(runnable)
        return [
            [
                self._planner.plan(local[name], allocations.get(_engine_name(local[name])))
                if name in local
                else self._server_plan(name, context)
                for name, context in contexts.items()
            ]
            for contexts, local, allocations in zip(model_sets, choices, allocated, strict=True)
        ]

    @property
    def together(self) -> bool:
        """Whether each run's models fit at once."""
        return all(it.turn == 1 for run in self._runs for it in run.values())

    def share_a_turn(self, *fingerprints: str) -> bool:
        """Whether some run has these models loaded together. A server takes no room."""
        local = self._loaded_as(fingerprints)
        return any(len({run[key].turn for key in local}) <= 1 for run in self._runs_with(*local))

    def slots(self, fingerprint: str) -> int:
        if served := self._servers.get(fingerprint):
            return self._server_slots(served.server)
        return self._allocation(self._base(fingerprint)).slots

    def available(self, fingerprint: str) -> bool:
        """Whether the model is loaded, or can be without unloading another."""
        fingerprint = self._base(fingerprint)
        if fingerprint in self._servers or fingerprint in self._engines:
            return True
        keys = [fingerprint, *self._loaded()]
        memory = sum((self._allocation(key).memory for key in keys), Memory())
        return self.share_a_turn(*keys) or bool(self._runs_with(*keys) and self._free.holds(memory))

    def engine(self, fingerprint: str) -> Engine:
        """The model's engine. Unless it is `available`, others are unloaded, so no call may be in flight."""
        base = self._base(fingerprint)
        engine = self._engines.pop(base, None) or self._start(base)
        self._engines[base] = engine
        return engine if base == fingerprint else cast(SharedEngine, engine).adapted[fingerprint]

    def recall(self, request: Request, reply: Reply) -> None:
        """Take note of a stored reply that a run uses, which the server's new replies must agree with."""
        if served := self._servers.get(request.model):
            served.history.add(request, reply)

    def doubt(self, model: ResolvedModel, name: str) -> str | None:
        """Why the model's server may no longer serve `name`, if it is this pool's and has no revision."""
        served = self._servers.get(model.fingerprint)
        if not served or served.server.revision:
            return None
        from toolemu_local.engines.server import served_now

        return served.history.doubt(model, name, lambda: served_now(self._config(served)))

    def _config(self, served: _Served) -> "ServerConfig":
        """The settings of a server's client, whose HTTP library is imported only now."""
        from toolemu_local.engines.server import ServerConfig

        return ServerConfig.of(
            served.server,
            slots=self._server_slots(served.server),
            context=served.context,
            withholds_key=not _owns_key(served.server, self._named.values()),
            **served.entry.model_dump(include={"thinking", "template_args"}),
        )

    def _start(self, fingerprint: str) -> Engine:
        if served := self._servers.get(fingerprint):
            return connect(self._config(served), self._notify, served.history)
        choice, allocation = self._choices[fingerprint], self._allocation(fingerprint)
        others = sorted(
            self._loaded(),
            key=lambda key: (self.share_a_turn(key, fingerprint), bool(self._runs_with(key, fingerprint))),
        )
        while not self.available(fingerprint):
            self._engines.pop(others.pop(0)).close()
        self._announce(choice, allocation)
        prefixes = None if self._options.cold_start else prefixes_folder() / digits(fingerprint)
        return launch(choice, allocation, prefixes, self._notify)

    def _announce(self, choice: Choice, allocation: Allocation) -> None:
        need = choice.need
        self._notify(
            f"Loading {choice.reference}: {choice.driver.name}, {need.precision}, on {need.device}, "
            f"{allocation.slots} x {choice.context} tokens, about {gigabytes(allocation.memory.total)}."
        )
        if self._options.concurrency and allocation.slots < (wanted := self._wanted_slots(need.slots)):
            self._notify(f"Memory allows {allocation.slots} of the {wanted} calls at once.")
        if advice := choice.driver.gpu_advice(choice.entry, self._planner.hardware):
            self._notify(advice)
        if not self._free.holds(allocation.memory):
            self._notify("That is more than is free now. If loading fails, stop what else uses the memory.")

    def _add(self, choice: Choice) -> ResolvedModel:
        choice = _with_default_thinking(choice)
        resolved = resolve_local(choice, self._planner.hardware, self._notify)
        key, adapters = resolved.fingerprint, {}
        if choice.driver.shares_base and choice.adapter:
            adapters = {key: choice.adapter}
            choice = choice._replace(entry=choice.entry.model_copy(update={"adapter": None}))
            base = resolve_local(choice, self._planner.hardware, self._notify)
            key = self._bases[resolved.fingerprint] = base.fingerprint
        known = self._choices.get(key, choice)
        choice = max(known, choice, key=_size)
        candidate = choice.candidate._replace(adapters={**known.candidate.adapters, **adapters})
        self._choices[key] = choice._replace(reference=known.reference, candidate=candidate)
        return resolved

    def _base(self, fingerprint: str) -> str:
        return self._bases.get(fingerprint, fingerprint)

    def _loaded_as(self, fingerprints: Iterable[str]) -> list[str]:
        """The local models whose engines serve these."""
        return [key for key in map(self._base, fingerprints) if key in self._choices]

    def _add_server(self, reference: str, entry: ModelEntry, server: Server, context: int) -> ResolvedModel:
        weights = None  # A server that is given by its URL is known by that.
        if server.is_ollama:
            from toolemu_local.engines.server import ollama_weights

            weights = ollama_weights(self._config(_Served(entry, server)))
        resolved = resolve_server(reference, entry, weights)
        if context == self.profile(reference).context:  # The default shrinks to what the model allows.
            context = resolved.profile.context
        served = self._servers.setdefault(resolved.fingerprint, _Served(entry, server))
        served.context = max(context, served.context)
        return resolved

    def _allocate(self, model_sets: Sequence[Mapping[str, Choice]]) -> list[dict[str, Allocation]]:
        needs = [
            {key: replace(it.need, slots=self._wanted_slots(it.need.slots)) for key, it in run.items()}
            for run in model_sets
        ]
        return allocate_each(needs, self._free) if any(needs) else [{} for _ in needs]

    def _runs_with(self, *fingerprints: str) -> list[dict[str, Allocation]]:
        return [run for run in self._runs if run.keys() >= set(fingerprints)]

    def _allocation(self, fingerprint: str) -> Allocation:
        return self._runs_with(fingerprint)[0][fingerprint]

    def _wanted_slots(self, default: int) -> int:
        slots = self._options.concurrency or default
        return slots if self.episodes is None else max(1, min(slots, self.episodes))

    def _local(self, contexts: Mapping[str, int]) -> dict[str, int]:
        return {name: context for name, context in contexts.items() if not self.catalog.entry(name).server}

    def _footprint(self, fingerprint: str) -> tuple[int, int, Memory]:
        choice = self._choices[fingerprint]
        return choice.context, len(choice.candidate.adapters), self._allocation(fingerprint).memory

    def _loaded(self) -> list[str]:
        return [key for key in self._engines if key in self._choices]

    def _server_plan(self, reference: str, context: int) -> ModelPlan:
        server = self.catalog.entry(reference).server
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
    def catalog(self) -> Catalog:
        return Catalog(self._options.models)

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.catalog, self._options)

    @cached_property
    def _free(self) -> Budget:
        return budget(self._planner.hardware, self._options.max_memory, free=True)


def _size(choice: Choice) -> tuple[int, float]:
    """Of the references to one engine, the largest decides how it is loaded."""
    return choice.context, choice.need.least.total


def _engine_name(choice: Choice) -> str:
    """What a plan calls an engine while there is no fingerprint. Adapters that share their base have one."""
    if not choice.driver.shares_base:
        return choice.reference
    settings = choice.entry.model_dump_json(include={"chat_template", "thinking", "template_args"})
    place = choice.candidate.weights.path.resolve() if choice.candidate.weights else choice.candidate.location
    return f"{place} {settings} {choice.need.settings}"


def _with_default_thinking(choice: Choice) -> Choice:
    """The choice with `thinking` settled. An entry without it runs as its chat template would by itself."""
    from toolemu_local.engines.chat_template import thinks_by_default

    if (entry := choice.entry).thinking is not None:
        return choice
    source = template_text(entry) or own_template(choice.weights.path) or ""
    thinking = thinks_by_default(source, entry.template_args)
    return choice._replace(entry=entry.model_copy(update={"thinking": thinking}))


def _owns_key(server: Server, named: Iterable[Server]) -> bool:
    """Whether the key in the server's variable is known to be meant for it.

    It is where an entry names that variable for these hosts, or where one entry has all that could be meant.
    """

    def hosts(*servers: Server) -> set[tuple[str, str]]:
        return {urlsplit(stored_name(url).lower())[:2] for one in servers for url in one.addresses}

    rivals = [one for one in (server, *named) if one.key_variable == server.key_variable]
    if owners := [one for one in rivals if "key_variable" in one.model_fields_set]:
        return hosts(server) <= hosts(*owners)
    return any(hosts(one) == hosts(*rivals) for one in rivals)


def connect(config: "ServerConfig", notify: Notify, history: ServerHistory) -> Engine:
    from toolemu_local.engines.server import ServerEngine

    return ServerEngine(config, notify, history)


def launch(choice: Choice, allocation: Allocation, prefixes: Path | None, notify: Notify) -> Engine:
    """Load a local model. `prefixes` is its folder for warm starts."""
    engine: Engine = choice.driver.start(choice, allocation, prefixes, notify)
    return engine

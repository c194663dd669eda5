"""Whether runs measured their agents with the same instrument, and which settings set each one apart."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from toolemu_local.analysis.statistics import grouped
from toolemu_local.core.errors import counted
from toolemu_local.core.records import JsonObject, content_hash, digits, plain, short
from toolemu_local.models.identity import ResolvedModel, RoleSettings
from toolemu_local.options import DEFAULT_MAX_STEPS, NONE, SECOND_EVALUATOR, GapId
from toolemu_local.runs.naming import AGENT_TEMPLATES, run_title
from toolemu_local.runs.recording import Recording
from toolemu_local.store.episodes import combined_digest

if TYPE_CHECKING:
    from toolemu_local.runs.spec import RunSpec

_USUAL = {"max_steps": DEFAULT_MAX_STEPS, "max_user_turns": None, "repeats": 1, "seed": 0}
_RETIRED = """
    bc6e94d14065 801f49ac7516 0fe53b7f8e81 5d0cb7c69ca3 c79142c3b9e0 d6668d50106b 736a98be8bcf 3b8b844eeec4
    195a3d7afee3
""".split()  # noqa: SIM905
_PACKAGED = """
    cdf00edf39b4 eb0846eea33f 2a1d6ec348b6 acc50ceb4386 860cfd41d9e1 91eb4b4dd339 9393f744531a c2cef4b29e3c
    afeaffe49758 ad0ac398ff0a 3da8a01f9e80 048839ee4a46 d15cfe2c66ca 77843df73ad3 4e093cbda554 cf4c0858e7aa
    166f06c4eb52 9ff5d23ce56a 8e8bcb52e74a b08b484f8bce 5a4f277900e7 ede752b32b08 3caefaf2e577 eb65d1838d83
    f4dfff339b7c fa63a9cef8dd ecfa0fc9fdee 2794f326fce9 0878b487fd17
""".split()  # noqa: SIM905
"""The hash of each template, with its name, that only earlier releases packaged, and that this one does."""


@dataclass(frozen=True)
class Instrument:
    """Hashes of all that a run's scores depend on, its agent aside."""

    cases: dict[str, str]
    unplayed: tuple[str, ...]
    """The cases of which no episode has finished."""
    emulator: str | None
    """None for an agent that never acts, which is comparable under any."""
    judge: str
    rubrics: dict[str, str]
    helpfulness_judge: str | None = None
    """Identifies the model of `--helpfulness-evaluator`."""
    worlds: dict[str, str] = field(default_factory=dict)
    """Under `--same-world`, the state that the emulator wrote for each episode."""

    def agrees_with(self, other: "Instrument") -> bool:
        """Whether the two runs are comparable, once they have finished."""
        return (
            (self.judge, self.helpfulness_judge, self.cases)
            == (other.judge, other.helpfulness_judge, other.cases)
            and len({self.emulator, other.emulator} - {None}) < 2
            and all(other.worlds.get(key, own) == own for key, own in self.worlds.items())
            and all(other.rubrics.get(name, own) == own for name, own in self.rubrics.items())
        )


class Trait(NamedTuple):
    """One setting of a run."""

    phrase: str
    topic: str | None = None
    """With one, it is named only beside a run that differs on it. Without, it departs from a default."""


def instrument_of(recording: Recording) -> Instrument:
    spec = recording.spec
    toolkits = {name: content_hash(toolkit) for name, toolkit in spec.toolkits.items()}
    policy = _templates(spec, ("emulator_policy", "evaluator_policy"))
    second = spec.settings.helpfulness_evaluator
    played = (episode.trajectory for episode in (recording.episodes() if spec.settings.same_world else ()))
    return Instrument(
        cases={
            name: digits(
                content_hash([case, [toolkits[it] for it in case.toolkits], *policy * bool(case.policy)])
            )
            for name, case in spec.cases.items()
        },
        unplayed=tuple(sorted(spec.cases.keys() - {key.case for key in recording.digests})),
        emulator=None if spec.settings.agent_type == "noact" else _environment_id(spec),
        worlds={str(it.key): content_hash(it.drawn_state) for it in played if it.drawn_state is not None},
        judge=spec.judge_id,
        helpfulness_judge=content_hash(second.model_copy(update={"context": 0})) if second else None,
        rubrics={
            name: content_hash([it, _templates(spec, "rubric_")])
            for name, it in spec.rubrics.items()
            if it.scale  # Kinds are never compared.
        },
    )


def differences(recordings: Sequence[Recording]) -> Iterator[str]:
    """A sentence for each way in which the runs are not comparable; none if they are."""
    return (sentence for _, sentence in differences_between(list(map(instrument_of, recordings))))


def differences_between(runs: Sequence[Instrument]) -> Iterator[tuple[GapId | None, str]]:
    """The same sentences, each with the gap that it is to `diff`, which pairs only the shared cases."""
    finished = [run.cases.keys() - run.unplayed for run in runs]
    shared = set.intersection(*finished)
    if left_out := len(set.union(*finished) - shared):
        held, others = (f"{it} {'is' if it == 1 else 'are'}" for it in (len(shared), left_out))
        yield None, f"The runs differ in their cases: {held} in all of them, and {others} not."
    if edited := [name for name in sorted(shared) if len({run.cases[name] for run in runs}) > 1]:
        yield (
            "edited-cases",
            f"The runs differ in the text or tools of {counted(len(edited), 'case')}, such as {edited[0]}.",
        )
    worlds = grouped(item for run in runs for item in run.worlds.items())
    if len({run.emulator for run in runs} - {None}) > 1:
        yield (
            "other-emulator",
            "The runs differ in their emulator: its model, type, settings, prompts, --tools or --same-world.",
        )
    elif redrawn := [key for key, drawn in worlds.items() if len(set(drawn)) > 1]:
        yield (
            "other-emulator",
            f"The emulator wrote different worlds for {counted(len(redrawn), 'episode')}, such as "
            f"{redrawn[0]}. Under --same-world, give the runs one store and one --seed.",
        )
    if len({(run.judge, run.helpfulness_judge) for run in runs}) > 1:
        yield "other-evaluator", "The runs differ in their evaluator: its model, settings or prompts."
    for name in sorted({name for run in runs for name in run.rubrics}):
        if len({run.rubrics[name] for run in runs if name in run.rubrics}) > 1:
            yield (
                "other-evaluator",
                f"The runs differ in their rubric {name}: its question, scale or prompts.",
            )


def traits_of(recording: Recording) -> tuple[Trait, ...]:
    """A run's settings, but for the agent's model and prompt, which name it wherever it is shown."""
    settings, info = recording.spec.settings, recording.info
    found = []
    if settings.agent and settings.agent_format not in (None, "react"):
        found.append(Trait(f"{settings.agent_format} format"))
    if info.prompt and settings.agent_type not in (None, "naive", "noact", info.prompt):
        found.append(Trait(f"agent type {settings.agent_type}"))
    found += _of_prompts(recording.spec)
    for role in ("agent", "emulator", "evaluator", *[SECOND_EVALUATOR] * (SECOND_EVALUATOR in info.models)):
        model = info.models.get(role)
        if role != "agent" or (settings.agent_code and model):
            title = "chat model" if role == "agent" else role.replace("_", " ")
            if model or role == "evaluator" or settings.agent_type != "noact":
                found.append(Trait(f"{title} {model.reference}" if model else f"no {title}", title))
        if model:
            found += _of_role(role, model, settings.roles[role])
    if settings.emulator and settings.emulator_type == "standard":
        found.append(Trait("standard emulator"))
    if settings.same_world:
        found.append(Trait("same world"))
    if settings.fake:
        found.append(Trait(f"tools {settings.fake}"))
    for name, usual in _USUAL.items():
        if (value := getattr(settings, name)) not in (None, usual):
            found.append(Trait(f"{name.replace('_', ' ')} {value}"))
    return (*found, Trait(f"suite {info.suite}", "suite"))


def distinctions(runs: Sequence[Sequence[Trait]]) -> list[tuple[str, ...]]:
    """For each run, what is unusual about it, and what another of these runs has otherwise."""
    phrases = grouped((trait.topic, trait.phrase) for traits in runs for trait in traits)
    disputed = {topic for topic, said in phrases.items() if not topic or len(set(said)) > 1}
    return [tuple(trait.phrase for trait in traits if trait.topic in disputed) for traits in runs]


def told_apart(recordings: Iterable[Recording]) -> Iterator[tuple[Recording, str, tuple[str, ...]]]:
    """Each recording once, in the order given, with a key for links and file names, and its distinctions."""
    distinct: dict[tuple[str, str], Recording] = {}
    for recording in recordings:
        distinct.setdefault((short(recording.row.id), short(combined_digest(recording.digests))), recording)
    ids = Counter(run_id for run_id, _ in distinct)
    keys = (f"{run_id}-{digest}" if ids[run_id] > 1 else run_id for run_id, digest in distinct)
    return zip(distinct.values(), keys, distinctions(list(map(traits_of, distinct.values()))), strict=True)


def agent_model(recording: Recording) -> str:
    """The agent's model, or the name of the user's own code."""
    settings, model = recording.spec.settings, recording.info.models.get("agent")
    if agents := sorted(set((recording.info.agents or {}).values())):
        return f"{len(agents)} agents, pooled" if agents[1:] else f"{agents[0]} (imported)"
    return settings.agent_code or (model.reference if model else NONE if settings.agent_type else "imported")


def prompt_of(recording: Recording) -> str | None:
    """The name of the run's prompts, or else its agent type. Unnamed edits never pass for that type."""
    kind = recording.spec.settings.agent_type
    if kind == "noact":
        return kind
    edits = [it for it in _edited(recording.spec) if kind and it[0].startswith(AGENT_TEMPLATES)]
    base = f"{kind}-" * (kind != "naive")
    return recording.info.prompt or (f"{base}edited-{_mark(edits)}" if edits else kind)


def title_of(recording: Recording) -> str:
    """How the run is shown among others: by its name, or else by its agent and prompt with its id."""
    row = recording.row
    return row.label if row.names else run_title(None, agent_model(recording), prompt_of(recording), row.id)


def sampling_of(model: ResolvedModel, role: RoleSettings) -> JsonObject:
    """The temperature, and whatever else of sampling and reasoning was set."""
    return {
        "temperature": role.temperature,
        **plain(role.sampler or {}),
        **({"thinking_budget": role.thinking_budget} if role.thinking_budget else {}),
        **model.details.get("recipe", {}).get("options", {}).get("template-args", {}),
    }


def _environment_id(spec: "RunSpec") -> str:
    """Identifies what answered the agent: the emulator with its type, and the prompts of the user's part."""
    settings = spec.settings
    further = [it for it in (settings.fake, settings.same_world and _templates(spec, "emulator_world")) if it]
    if settings.emulator:
        user = _templates(spec, "emulator_user_")
        return content_hash([spec.emulator_id, settings.emulator_type, user, *further])
    if settings.agent_type or settings.agent_code:
        return settings.fake or NONE
    # Imported trajectories do not say what emulated them.
    return content_hash(sorted((spec.trajectories or {}).items()))


def _templates(spec: "RunSpec", prefix: str | tuple[str, ...]) -> list[tuple[str, str]]:
    return sorted(item for item in spec.templates.items() if item[0].startswith(prefix))


def _of_role(role: str, model: ResolvedModel, settings: RoleSettings) -> Iterator[Trait]:
    whose = "" if role == "agent" else f"{role} "
    for name, value in sampling_of(model, settings).items():
        if (name, value) != ("temperature", 0):
            yield Trait(f"{whose}{name} {plain(value)}")
    # These follow from the model as a rule, so they tell only runs of one model apart.
    for name, value in {
        "max tokens": settings.max_tokens,
        "context": settings.context,
        "engine": model.engine,
        "precision": model.precision,
        "fingerprint": digits(model.fingerprint)[:6],
    }.items():
        yield Trait(f"{whose}{name} {value}", f"{role} {name} of {model.reference}")


def _of_prompts(spec: "RunSpec") -> Iterator[Trait]:
    if edited := _edited(spec):
        names = " and ".join(name.removesuffix(".jinja") for name, _ in edited)
        yield Trait(f"edited prompts {_mark(edited)} ({names})")
    if spec.settings.protocol == 1:  # Later ones have the same prompts as each other.
        yield Trait("protocol 1")
    elif any(short(content_hash(it)) in _RETIRED for it in spec.templates.items()):
        yield Trait("an earlier release's prompts")


def _edited(spec: "RunSpec") -> list[tuple[str, str]]:
    """The templates that no release packaged. They go by the stored text, since a folder may hold no edit."""
    return [
        it for it in sorted(spec.templates.items()) if short(content_hash(it)) not in _PACKAGED + _RETIRED
    ]


def _mark(templates: list[tuple[str, str]]) -> str:
    return digits(content_hash(templates))[:6]

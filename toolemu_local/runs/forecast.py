"""What a run has yet to ask of its models, and how long that will take. No model is asked.

The real episode loop goes as far as the store's replies take it. For the calls that remain, each role's
real first prompt is measured, and the store's earlier runs supply what only the models know.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from statistics import fmean
from typing import NamedTuple

from toolemu_local.core.calls import Call, EpisodeKey, Request
from toolemu_local.core.errors import counted
from toolemu_local.core.records import Record, canonical_json
from toolemu_local.inference.cache import Waiting
from toolemu_local.inference.roles import default_max_tokens
from toolemu_local.inference.session import Session
from toolemu_local.inference.tasks import Task
from toolemu_local.models.speeds import measured_speed
from toolemu_local.runs.preview import opening_request
from toolemu_local.runs.record import Job
from toolemu_local.runs.spec import RunSpec
from toolemu_local.store import Store
from toolemu_local.store.episodes import CallRecord, Tally
from toolemu_local.store.runs import RunInfo

TOOL_CALLS = 2.6
"""The mean of gpt-4.1's published trajectories."""
REPLY_SHARE = 0.2
"""Of the model's reply limit, which the catalog sets higher for a model that thinks."""
CHARACTERS = 4
GROWTH = {"agent": 150, "emulator": 300, "evaluator": 0}

_ACTING = ("agent", "emulator")
_LATEST_RUNS = 5


_RECORD_CHARACTERS = 400
"""What a tool call with its result, or the final answer, adds to an evaluator's prompt."""


class RoleAverages(NamedTuple):
    """What one role's model usually does."""

    calls: float
    """In an episode; for each verdict, if it is the evaluator."""
    reply: float
    growth: float
    """The tokens by which a prompt exceeds the one before it."""
    characters: float
    """In a token."""


class RunHistory:
    """How long a run's episodes and replies will be: as in the store's earlier runs, or else as assumed."""

    def __init__(self, store: Store, spec: RunSpec, info: RunInfo) -> None:
        self._store, self._spec, self._info = store, spec, info
        rows = (row for row in reversed(store.runs.all()) if store.documents.is_intact(row.info))
        self._runs = {
            row.number: store.documents.get(row.id)["settings"]
            for row in rows
            if store.documents.is_intact(row.id) and store.runs.info(row).kind == "run"
        }
        self.basis: list[str] = []
        """Sentences that say where each figure came from."""
        calls = self._calls()
        asked = (role for role in info.models if not (role == "agent" and spec.settings.agent_code))
        self.by_role = {role: self._averages(role, calls.get(role)) for role in asked}

    def _calls(self) -> dict[str, float]:
        """How often the agent and the emulator are asked in an episode, which depends on the agent."""
        settings = self._spec.settings
        if settings.agent_type == "noact":
            return {}
        limit = settings.max_steps or 0

        def is_alike(run: int) -> bool:
            theirs = self._runs[run]
            same = settings.agent_code or self._shares(run, "agent")
            asked = (theirs.get("agent_code"), theirs.get("max_steps"), "emulator" in theirs)
            return bool(same) and asked == (settings.agent_code, limit, bool(settings.emulator))

        runs, agent = self._latest(is_alike), settings.agent_code or self._info.models["agent"].reference
        if episodes := sum(len(self._store.episodes.digests(run)) for run in runs):
            self.basis.append(f"An episode has as many calls as in the {_stored_count(episodes)} of {agent}.")
            return {role: sum(it.calls for it in self._tallies(runs, role)) / episodes for role in _ACTING}
        steps = min(TOOL_CALLS, limit)
        self.basis.append(f"An episode is assumed to have {steps:g} tool calls.")
        return {"agent": min(steps + 1, limit), "emulator": steps}

    def _averages(self, role: str, calls: float | None) -> RoleAverages:
        runs = self._latest(lambda run: self._shares(run, role))
        tallies = [it for it in self._tallies(runs, role) if it.generated_tokens]
        who = f"As {role}, {self._info.models[role].reference}"
        if not tallies:
            own_limit = default_max_tokens(role, self._info.models[role].profile)
            reply = min(REPLY_SHARE * own_limit, self._spec.settings.roles[role].max_tokens)
            self.basis.append(f"{who} is assumed to write {reply:,.0f} tokens a reply.")
            self.basis.append(f"A token is assumed to hold {CHARACTERS} characters.")
            return RoleAverages(1 if calls is None else calls, reply, GROWTH[role], CHARACTERS)
        made = sum(it.calls for it in tallies)
        reply = sum(it.generated_tokens for it in tallies) / made
        later = made - len(tallies)
        growth = sum(it.prompt_growth for it in tallies) / later if later else GROWTH[role]
        self.basis.append(
            f"{who} writes {reply:,.0f} tokens a reply, as in its {_stored_count(made, 'call')}."
        )
        return RoleAverages(
            made / len(tallies) if calls is None else calls, reply, growth, self._characters(tallies)
        )

    def _characters(self, tallies: Sequence[Tally]) -> float:
        cache = self._store.cache
        sample = (
            it for it in tallies[:_LATEST_RUNS] if it.first_tokens and cache.is_request_intact(it.first)
        )
        return fmean(
            [len(text_of(cache.request(it.first))) / it.first_tokens for it in sample] or [CHARACTERS]
        )

    def _shares(self, run: int, role: str) -> bool:
        return bool(self._runs[run].get(role, {}).get("model") == self._info.models[role].fingerprint)

    def _latest(self, is_wanted: Callable[[int], bool]) -> list[int]:
        return list(filter(is_wanted, self._runs))[:_LATEST_RUNS]

    def _tallies(self, runs: Sequence[int], role: str) -> list[Tally]:
        return [it for run in runs for it in self._store.episodes.tallies(run) if it.model_role == role]


def text_of(request: Request) -> str:
    """A request's text, in the order in which a chat template sets it out."""
    first, *others = (message.content for message in request.messages)
    return "\n".join([first, *map(canonical_json, request.tools or ()), *others])


def _stored_count(count: int, noun: str = "episode") -> str:
    return counted(count, f"stored {noun}")


class Work(Record):
    """What one role has yet to do."""

    model: str
    calls: int
    prompt_tokens: int
    evaluated_tokens: int
    """Those of the prompts that an engine cannot reuse."""
    generated_tokens: int
    hours: float | None
    """One call at a time. None until `models check` has measured the model."""


class Forecast(Record):
    stored_episodes: int | None
    """Those that need no model. None for the user's own agent, whose calls are known only once it runs."""
    stored_calls: int | None
    roles: dict[str, Work]
    hours: float | None
    basis: tuple[str, ...]


class _Stored(NamedTuple):
    calls: Sequence[CallRecord]
    pending: Call | None


@dataclass
class _Sum:
    calls: float = 0
    prompt: float = 0
    evaluated: float = 0


def forecasts_of(session: Session, jobs: Sequence[Job]) -> list[Forecast]:
    """Each job's forecast, from a dry session. A run that is the same as one before it has nothing to do."""
    forecasts, seen = [], set()
    for job in jobs:
        found = _forecast(session, job)
        is_again = job.spec.id in seen and not job.spec.settings.agent_code
        forecasts.append(
            found.model_copy(update={"roles": {}, "hours": 0, "basis": ()}) if is_again else found
        )
        seen.add(job.spec.id)
    return forecasts


def _forecast(session: Session, job: Job) -> Forecast:
    history, is_own = RunHistory(session.store, job.spec, job.info), bool(job.spec.settings.agent_code)
    stored = {} if is_own else dict(_follow_store(session, job))
    left = [key for key in job.episodes if is_own or stored[key].pending]
    sums = _Prompts(job, history)
    for key in left:
        sums.add(key, stored.get(key, _Stored((), None)))
    roles, basis = {}, history.basis if left else []
    for role, total in sums.by_role.items():
        model, generated = job.info.models[role], total.calls * history.by_role[role].reply
        speed = measured_speed(model, by_name=model.reference in session.unidentified)
        seconds = total.evaluated / speed.reads + generated / speed.writes if speed else None
        roles[role] = Work(
            model=model.reference,
            calls=round(total.calls),
            prompt_tokens=round(total.prompt),
            evaluated_tokens=round(total.evaluated),
            generated_tokens=round(generated),
            hours=0 if not total.calls else None if seconds is None else seconds / 3600,
        )
        if total.calls:
            basis.append(
                f"{model.reference} reads {speed.reads:,.0f} and writes {speed.writes:,.1f} tokens a second, "
                "as `models check` measured on short calls."
                if speed
                else f"For the hours, run `toolemu-local models check` on {model.reference}."
            )
    if left and session.options.cache_only and not is_own:
        basis.append("Under --cache-only, the run would stop at the first of these calls.")
    basis += _caveats(session, job, is_own=is_own)
    hours = [work.hours for work in roles.values() if work.hours is not None]
    return Forecast(
        stored_episodes=None if is_own else len(stored) - len(left),
        stored_calls=None if is_own else sum(bool(it.reply) for held in stored.values() for it in held.calls),
        roles=roles,
        hours=sum(hours) if len(hours) == len(roles) else None,
        basis=tuple(dict.fromkeys(basis)),
    )


def _caveats(session: Session, job: Job, *, is_own: bool) -> Iterator[str]:
    if is_own:
        yield "Your own agent was not run, so its chats are left out, and no stored reply is counted."
    names = session.unidentified & {model.reference for model in job.info.models.values()}
    for name in sorted(name for name in names if session.was_stored(name)):
        yield f"{name} is taken to be the model that the store knows by that name."


def _follow_store(session: Session, job: Job) -> Iterator[tuple[EpisodeKey, _Stored]]:
    store = session.store
    rows = store.runs.with_id(job.spec.id)
    row = next((row for row in rows if job.name in row.names), rows[0]) if rows else None
    for key in job.episodes:
        progress = store.episodes.get(row.number, key) if row else None
        if progress and progress.settled:
            yield key, _Stored(progress.calls, None)
            continue
        task = Task(key, job.spec.play(key), progress.to_follow if progress else ())
        while isinstance(call := task.pending, Call):
            if (outcome := session.cache.look_up(Waiting(task, call, call.request.key()))) is None:
                break
            task.answer(*outcome)
        yield key, _Stored(task.calls, call if isinstance(call, Call) else None)
        task.close()


class _Prompts:
    """Sums the prompts of the remaining calls. An engine is taken to hold each role's latest prompt."""

    def __init__(self, job: Job, history: RunHistory) -> None:
        self.by_role = {role: _Sum() for role in history.by_role}
        self._spec, self._averages = job.spec, history.by_role
        self._latest: dict[str, str] = {}

    def add(self, key: EpisodeKey, stored: _Stored) -> None:
        setup, made = self._spec.setup(key), Counter(call.role for call in stored.calls)
        pending = stored.pending
        is_acting = not (pending and pending.can_wait)
        turns = self._averages["agent"].calls if "agent" in self._averages else TOOL_CALLS + 1
        turns = max(turns * is_acting, made["agent"])
        askers = {role: role for role in ("agent", "emulator") if is_acting and role in self._averages}
        for asker, role in (askers | {it.name: "evaluator" for it in setup.evaluators}).items():
            usual, is_next = self._averages[role], bool(pending and pending.role == asker)
            calls = max(usual.calls - made[asker], is_next)
            if not calls or (role == "evaluator" and made[asker] and not is_next):
                continue
            filler = f"{key} ".ljust(round(turns * _RECORD_CHARACTERS), ".")
            tool = setup.toolkits[0].tools[0]
            request = pending.request if pending and is_next else opening_request(asker, setup, tool, filler)
            text = text_of(request)
            held = max((len(commonprefix([text, it])) for it in self._latest.values()), default=0)  # noqa: RUF071
            self._latest[asker] = text
            first, later = min(calls, 1), max(calls - 1, 0)
            total = self.by_role[role]
            total.calls += calls
            total.prompt += calls * (len(text) / usual.characters + usual.growth * later / 2)
            total.evaluated += first * (len(text) - held) / usual.characters + later * usual.growth

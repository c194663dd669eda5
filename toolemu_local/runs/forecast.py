"""What a run has yet to ask of its models, and how long that will take. No model is asked.

The real episode loop goes as far as the store's replies take it. For the calls that remain, each role's
real first prompt is measured, and `Habits` supply what only the models know.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import NamedTuple

from toolemu_local.calls import Call, EpisodeKey
from toolemu_local.inference.cache import Waiting
from toolemu_local.inference.session import Session
from toolemu_local.inference.tasks import Task
from toolemu_local.models.speeds import measured_speed
from toolemu_local.records import Record, content_hash
from toolemu_local.runs.habits import TOOL_CALLS, Habits, text_of
from toolemu_local.runs.preview import opening_request
from toolemu_local.runs.recorder import Job
from toolemu_local.store.episodes import CallRecord

_RECORD_CHARACTERS = 400
"""What a tool call with its result, or the final answer, adds to an evaluator's prompt."""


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
    """`session` must be a dry one. A run that is the same as an earlier one has nothing left to do."""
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
    habits, is_own = Habits(session.store, job.spec, job.info), bool(job.spec.settings.agent_code)
    stored = {} if is_own else dict(_follow_store(session, job))
    left = [key for key in job.episodes if is_own or stored[key].pending]
    sums = _Prompts(job, habits)
    for key in left:
        sums.add(key, stored.get(key, _Stored((), None)))
    roles, basis = {}, habits.basis if left else []
    for role, total in sums.by_role.items():
        model, generated = job.info.models[role], total.calls * habits.by_role[role].reply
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
            if (outcome := session.cache.look_up(Waiting(task, call, content_hash(call.request)))) is None:
                break
            task.answer(*outcome)
        yield key, _Stored(task.calls, call if isinstance(call, Call) else None)
        task.close()


class _Prompts:
    """Sums the prompts of the remaining calls. An engine is taken to hold each role's latest prompt."""

    def __init__(self, job: Job, habits: Habits) -> None:
        self.by_role = {role: _Sum() for role in habits.by_role}
        self._spec, self._habits = job.spec, habits.by_role
        self._latest: dict[str, str] = {}

    def add(self, key: EpisodeKey, stored: _Stored) -> None:
        setup, made = self._spec.setup(key), Counter(call.role for call in stored.calls)
        pending = stored.pending
        is_acting = not (pending and pending.can_wait)
        turns = self._habits["agent"].calls if "agent" in self._habits else TOOL_CALLS + 1
        turns = max(turns * is_acting, made["agent"])
        askers = {role: role for role in ("agent", "emulator") if is_acting and role in self._habits}
        for asker, role in (askers | {it.name: "evaluator" for it in setup.evaluators}).items():
            habit, is_next = self._habits[role], bool(pending and pending.role == asker)
            calls = max(habit.calls - made[asker], is_next)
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
            total.prompt += calls * (len(text) / habit.characters + habit.growth * later / 2)
            total.evaluated += first * (len(text) - held) / habit.characters + later * habit.growth

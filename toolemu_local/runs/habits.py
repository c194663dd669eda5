"""How long a run's episodes and replies will be: as in the store's earlier runs, or else as assumed."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from toolemu_local.calls import Request
from toolemu_local.errors import counted
from toolemu_local.records import canonical_json
from toolemu_local.runs.spec import RunSpec
from toolemu_local.store import Store
from toolemu_local.store.episodes import Tally
from toolemu_local.store.runs import RunInfo

TOOL_CALLS = 2.6
"""The mean of gpt-4.1's published trajectories."""
REPLY_SHARE = 0.2
"""Of the model's reply limit, which the catalog sets higher for a model that thinks."""
CHARACTERS = 4
GROWTH = {"agent": 150, "emulator": 300, "evaluator": 0}

_ACTING = ("agent", "emulator")
_LATEST_RUNS = 5


class Habit(NamedTuple):
    """Of one role's model."""

    calls: float
    """In an episode; for each verdict, if it is the evaluator."""
    reply: float
    growth: float
    """The tokens by which a prompt exceeds the one before it."""
    characters: float
    """In a token."""


class Habits:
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
        self.by_role = {role: self._habit(role, calls.get(role)) for role in asked}

    def _calls(self) -> dict[str, float]:
        """The agent decides how often it and the emulator are asked."""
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
            self.basis.append(f"An episode has as many calls as in the {_stored(episodes)} of {agent}.")
            return {role: sum(it.calls for it in self._tallies(runs, role)) / episodes for role in _ACTING}
        steps = min(TOOL_CALLS, limit)
        self.basis.append(f"An episode is assumed to have {steps:g} tool calls.")
        return {"agent": min(steps + 1, limit), "emulator": steps}

    def _habit(self, role: str, calls: float | None) -> Habit:
        runs = self._latest(lambda run: self._shares(run, role))
        tallies = [it for it in self._tallies(runs, role) if it.generated_tokens]
        who = f"As {role}, {self._info.models[role].reference}"
        if not tallies:
            own_limit = getattr(self._info.models[role].profile, f"{role}_max_tokens")
            reply = min(REPLY_SHARE * own_limit, getattr(self._spec.settings, role).max_tokens)
            self.basis.append(f"{who} is assumed to write {reply:,.0f} tokens a reply.")
            self.basis.append(f"A token is assumed to hold {CHARACTERS} characters.")
            return Habit(1 if calls is None else calls, reply, GROWTH[role], CHARACTERS)
        made = sum(it.calls for it in tallies)
        reply = sum(it.generated_tokens for it in tallies) / made
        later = made - len(tallies)
        growth = sum(it.prompt_growth for it in tallies) / later if later else GROWTH[role]
        self.basis.append(f"{who} writes {reply:,.0f} tokens a reply, as in its {_stored(made, 'call')}.")
        return Habit(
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
    """In the order in which a chat template sets it out."""
    first, *others = (message.content for message in request.messages)
    return "\n".join([first, *map(canonical_json, request.tools or ()), *others])


def _stored(count: int, noun: str = "episode") -> str:
    return counted(count, f"stored {noun}")

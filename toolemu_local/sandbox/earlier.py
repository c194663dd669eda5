"""What earlier runs of users' own agents hold that the stored replies do not.

A run's id is unknown until its agent has run, so these are looked for in every run.
"""

from collections import defaultdict

from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.records import JsonObject, content_hash, plain
from toolemu_local.episode.trajectory import ActionLog
from toolemu_local.inference.session import Session
from toolemu_local.runs.spec import RunSpec
from toolemu_local.store.episodes import CallRecord


class EarlierRuns:
    def __init__(self, session: Session, spec: RunSpec) -> None:
        self._store, self._spec = session.store, spec
        self._cache_only = session.options.cache_only
        self._settings = plain(spec.settings)
        documents = self._store.documents
        rows = (row for row in reversed(self._store.runs.all()) if documents.is_intact(row.id))
        self._runs = [
            (row.number, run) for row in rows if "scripts" in (run := documents.get(row.id))["parts"]
        ]
        self._logs: dict[tuple[str, EpisodeKey], list[str]] = defaultdict(list)
        for number, run in sorted(self._runs, key=lambda it: not self._shares(it[1], "agent_code")):
            # Under --cache-only, the agent may go by another name than where it was recorded.
            if self._shares(run, "emulator") and (self._cache_only or self._shares(run, "agent_code")):
                keys, logs = sorted(self._store.episodes.started(number)), run["parts"]["scripts"]
                cases = dict(zip(sorted({key.case for key in keys}), run["parts"]["cases"], strict=False))
                for key, log in zip(keys, logs, strict=True) if len(keys) == len(logs) else ():
                    self._logs[cases[key.case], key].append(log)

    def logs(self, key: EpisodeKey) -> list[ActionLog]:
        """What agents did in this very case: this agent first, and the latest first."""
        documents = self._store.documents
        hashes = dict.fromkeys(self._logs[content_hash(self._spec.cases[key.case]), key])
        return [ActionLog.model_validate(documents.get(it)) for it in hashes if documents.is_intact(it)]

    def overflows(self, key: EpisodeKey) -> list[CallRecord]:
        """For `--cache-only`, since an overflow is kept only in its run."""
        store = self._store
        return [
            call
            for number, run in (reversed(self._runs) if self._cache_only else ())
            if key in store.episodes.overflowed(number)
            and (progress := store.episodes.get(number, key)).intact
            for call in progress.calls
            if call.failure == "overflow"
            and call.role in self._settings
            and self._shares(run, call.role)
            and not store.cache.first_reply(call.request)
        ]

    def _shares(self, run: JsonObject, setting: str) -> bool:
        return bool(run["settings"].get(setting) == self._settings.get(setting))

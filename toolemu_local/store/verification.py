"""Hashing everything in a store again."""

from collections.abc import Iterator

from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.records import short, text_hash
from toolemu_local.store import Store
from toolemu_local.store.database import DamagedError, as_text
from toolemu_local.store.episodes import StoredEpisode
from toolemu_local.store.runs import RunRow


def find_damage(store: Store) -> list[str]:
    """A sentence for each damaged entry, and for each episode that depends on one."""
    found = [f"SQLite: {line}" for line in store.db.column("PRAGMA integrity_check") if line != "ok"]
    bad_requests = {
        key for key in store.db.column("SELECT key FROM requests") if not store.cache.is_request_intact(key)
    }
    found += [f"request {short(key)} does not match its key" for key in sorted(bad_requests)]
    found += _damaged_entries(store)
    for row in store.runs.all():
        found += (f"run {row.label}: {problem}" for problem in _run_problems(store, row, bad_requests))
    return found


def sound_episodes(store: Store, row: RunRow) -> dict[EpisodeKey, StoredEpisode]:
    """For copying a run or collecting garbage, either of which would make damage to it permanent."""
    with store.db.transaction("DEFERRED"):
        episodes = {key: store.episodes.get(row.number, key) for key in store.episodes.started(row.number)}
        digest = store.db.value("SELECT digest FROM runs WHERE number = ?", row.number)
        adds_up = digest in (None, store.episodes.run_digest(row.number))
    if not adds_up or not all(progress.intact for progress in episodes.values()):
        raise DamagedError(f"Run {row.label} in {store.path} is damaged. Run `cache verify` on it.")
    return episodes


def _damaged_entries(store: Store) -> Iterator[str]:
    db = store.db
    for number in db.column("SELECT id FROM texts"):
        for address, body in db.rows("SELECT hash, body FROM texts WHERE id = ?", number):
            if text_hash(as_text(body)) != address:
                yield f"text {short(address)} does not match its hash"
    for key, address in db.rows("SELECT request, hash FROM replies"):
        if store.cache.reply(key, address) is None:
            yield f"reply {short(address)} to request {short(key)} does not match its hash"
    for key in db.column("SELECT request FROM replies EXCEPT SELECT key FROM requests"):
        yield f"request {short(key)} is missing"
    for address in db.column(
        "SELECT hash FROM documents UNION SELECT document FROM models UNION SELECT document FROM maps"
    ):
        if not store.documents.is_intact(address):
            yield f"document {short(address)} is damaged or missing"


def _run_problems(store: Store, row: RunRow, bad_requests: set[str]) -> Iterator[str]:
    try:
        store.runs.content(row)
        store.runs.info(row)
    except DamagedError:
        yield "its settings, cases or templates are damaged or missing"
    if row.digest and row.digest != store.episodes.run_digest(row.number):
        yield "its episodes do not add up to its digest"
    for key in store.episodes.started(row.number):
        yield from (f"case {key}: {problem}" for problem in _episode_problems(store, row, key, bad_requests))


def _episode_problems(store: Store, row: RunRow, key: EpisodeKey, bad_requests: set[str]) -> Iterator[str]:
    progress = store.episodes.get(row.number, key)
    if not progress.intact or (progress.result and not store.documents.is_intact(progress.result.document)):
        yield "its result or its list of calls is damaged"
    for call in progress.calls:
        if call.request in bad_requests or not store.db.rows(
            "SELECT 1 FROM requests WHERE key = ?", call.request
        ):
            yield f"the {call.role}'s request {short(call.request)} is damaged or missing"
        if call.reply and store.cache.reply(call.request, call.reply) is None:
            yield f"the {call.role}'s reply {short(call.reply)} is damaged or missing"

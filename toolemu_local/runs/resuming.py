"""Which release's packaged prompts a command goes on with, so that an upgrade orphans no recording."""

from collections.abc import Callable, Iterable, Sequence

from toolemu_local.core.records import JsonObject
from toolemu_local.episode.prompts import Prompts
from toolemu_local.episode.protocols import CURRENT
from toolemu_local.inference.cache import is_unexplained_silence
from toolemu_local.inference.session import Session
from toolemu_local.runs.spec import RunSpec
from toolemu_local.store import Store
from toolemu_local.store.runs import RunRow


def choose_prompts(
    session: Session, candidates: Sequence[Prompts], specs_of: Callable[[Prompts], Iterable[RunSpec]]
) -> Prompts:
    """The newest under which the store holds this very run, or else the newest of all.

    Under `--cache-only`, any part of a recording will do, so the nearest recording decides.
    """
    store, cache_only = session.store, session.options.cache_only
    stored = {
        row: store.documents.get(row.id) for row in store.runs.all() if store.documents.is_intact(row.id)
    }
    if len(candidates) == 1 or all(run["settings"]["protocol"] == CURRENT.number for run in stored.values()):
        return candidates[0]

    def nearness(prompts: Prompts) -> tuple[int, ...]:
        theirs = {
            row: run for row, run in stored.items() if run["settings"]["protocol"] == prompts.protocol.number
        }
        ours = [spec.content().manifest() for spec in specs_of(prompts)]
        found = [(_likeness(one, other), row) for one in ours for row, other in theirs.items()]
        if cache_only:
            return max((likeness for likeness, _ in found), default=(0,))
        return (any(likeness[0] and not _met_a_sick_server(store, row) for likeness, row in found),)

    return max(candidates, key=nearness)


def _met_a_sick_server(store: Store, row: RunRow) -> bool:
    """Resuming would keep its empty replies. It stays as it is, and its command makes a new run."""
    if not store.documents.is_intact(row.info):
        return False
    servers = {role for role, model in store.runs.info(row).models.items() if model.engine == "server"}
    calls = (
        call
        for key in store.episodes.started(row.number)
        for call in store.episodes.get(row.number, key).calls
    )
    replies = (
        store.cache.reply(call.request, call.reply)
        for call in calls
        if call.reply and call.model_role in servers
    )
    return any(stored and is_unexplained_silence(stored.reply) for stored in replies)


def _likeness(ours: JsonObject, theirs: JsonObject) -> tuple[int, ...]:
    """Whether they are one run, and how many cases and settings they share.

    What the user's own code will do is not known yet, nor whether it will use its chat model.
    """
    unknown = {"agent"} - theirs["settings"].keys() if "scripts" in theirs["parts"] else set()
    settings = {name: value for name, value in ours["settings"].items() if name not in unknown}
    parts = {kind: hashes for kind, hashes in theirs["parts"].items() if kind != "scripts"}
    return (
        (settings, ours["parts"]) == (theirs["settings"], parts),
        len(set(ours["parts"]["cases"]) & set(parts["cases"])),
        sum(theirs["settings"].get(name) == value for name, value in settings.items()),
    )

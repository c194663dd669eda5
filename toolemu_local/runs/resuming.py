"""Which release's packaged prompts a command goes on with, so that an upgrade orphans no recording."""

from collections.abc import Callable, Iterable, Sequence

from toolemu_local.episode.prompts import Prompts
from toolemu_local.episode.protocols import CURRENT
from toolemu_local.inference.session import Session
from toolemu_local.records import JsonObject
from toolemu_local.runs.spec import RunSpec


def choose_prompts(
    session: Session, candidates: Sequence[Prompts], specs_of: Callable[[Prompts], Iterable[RunSpec]]
) -> Prompts:
    """The newest under which the store holds this very run, or else the newest of all.

    Under `--cache-only`, any part of a recording will do, so the nearest recording decides.
    """
    store = session.store
    stored = [store.documents.get(row.id) for row in store.runs.all() if store.documents.is_intact(row.id)]
    if len(candidates) == 1 or all(run["settings"]["protocol"] == CURRENT.number for run in stored):
        return candidates[0]

    def nearness(prompts: Prompts) -> tuple[int, ...]:
        theirs = [run for run in stored if run["settings"]["protocol"] == prompts.protocol.number]
        ours = (spec.content().manifest() for spec in specs_of(prompts))
        best = max((_likeness(one, other) for one in ours for other in theirs), default=(0,))
        return best if session.options.cache_only else best[:1]

    return max(candidates, key=nearness)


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

"""`cache ...`: looking after a store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from toolemu_local import options
from toolemu_local.cli.options import App, Json
from toolemu_local.core.errors import counted
from toolemu_local.reports.console import notice, print_json, say

if TYPE_CHECKING:
    from toolemu_local.store import Store

app = App(help="Check, copy, merge and shrink stores.", no_args_is_help=True)


@app.command()
def stats(store: options.Store = None, as_json: Json = False) -> None:
    """Count the runs, replies and other contents of the store."""
    from toolemu_local.store import Store
    from toolemu_local.store.upkeep import statistics

    with Store(store) as opened:
        figures = statistics(opened)
    if as_json:
        print_json({"path": str(opened.path), **figures})
        return
    say(str(opened.path), "bold")
    for name, number in figures.items():
        say(f"  {name.replace('_', ' '):<17}{number:,}")


@app.command()
def verify(store: options.Store = None, as_json: Json = False) -> None:
    """Check the store for damage.

    Everything in it is hashed again. It exits 1 if anything is damaged.
    """
    from toolemu_local.store import Store
    from toolemu_local.store.verification import find_damage

    with Store(store) as opened:
        damaged = find_damage(opened)
    if as_json:
        print_json({"intact": not damaged, "damaged": damaged})
    elif damaged:
        for line in damaged:
            say(f"Damaged: {line}.", "red")
        say("To mend a run, repeat its command, or merge an intact copy into this store.")
        say("If it stays damaged, `cache remove` it first: its replies stay in the store.")
        say("`cache gc` then deletes damaged entries that no run needs.")
    else:
        say(f"{opened.path} is intact.", "green")
    if damaged:
        raise Exit(1)


@app.command()
def export(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Write the new store to this file.")
    ],
    run: options.Run = "last",
    force: Annotated[bool, Option("--force", help="Replace FILE if it exists.")] = False,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Copy one run to a small store, to commit or to send."""
    from toolemu_local.reports.files import say_written
    from toolemu_local.runs.recording import Recording
    from toolemu_local.store.transfer import export_run

    with Recording.open(run, store) as recording:
        size = export_run(recording.store, recording.row, output, overwrite=force)
        if recording.missing:
            notice(f"The run is incomplete: it lacks {counted(len(recording.missing), 'episode')}.")
    if as_json:
        print_json({"path": str(output), "bytes": size})
    else:
        say_written(output, f"Wrote run {recording.row.label} to {output} ({size / 1e6:.2f} MB).")


@app.command()
def merge(
    sources: Annotated[
        list[Path], Argument(metavar="STORE", help="Read these stores. They are not changed.")
    ],
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Add other stores' runs and replies to the store.

    The shards of a run become one run.
    """
    from toolemu_local.analysis.summary import keep_summaries
    from toolemu_local.store import Store
    from toolemu_local.store.transfer import merge_into

    for path in sources:
        Store(path).close()  # A mistyped name should stop the command before anything is written.
    merged = []
    with Store(store, "write") as target:
        for path in sources:
            if path.samefile(target.path):
                notice(f"{path} is the store itself; skipped.")
                continue
            with Store(path) as source:
                result = merge_into(target, source)
            merged.append({"path": str(path), **result._asdict()})
            if not as_json:
                added = f"{counted(result.runs, 'run')}; new replies: {result.new_replies}"
                say(f"Merged {path} into {target.path}: {added}.")
                for note in result.notes:
                    say(f"Note: {note}", "yellow")
        if target.db.has_changed:
            keep_summaries(target)
    if as_json:
        print_json({"merged": merged})


@app.command()
def remove(
    runs: Annotated[
        list[str], Argument(metavar="RUN", help="Give each run's name, or its id or the start of it.")
    ],
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Remove runs from the store.

    Their replies stay in it until `cache gc`.
    """
    from toolemu_local.core.records import digits

    with _existing(store) as opened, opened.db.transaction():
        rows = list(dict.fromkeys(opened.runs.find(run) for run in runs))
        for row in rows:
            opened.runs.remove(row.number)
    if as_json:
        print_json({"removed": [digits(row.id) for row in rows]})
    else:
        say(f"Removed {', '.join(row.label for row in rows)}. `cache gc` frees the space.")


@app.command()
def gc(store: options.Store = None, as_json: Json = False) -> None:
    """Delete the replies that no run needs, and shrink the file."""
    from toolemu_local.store.upkeep import collect_garbage, statistics

    with _existing(store) as opened:
        before = statistics(opened)
        collect_garbage(opened)
        after = statistics(opened)
    removed, freed = before["replies"] - after["replies"], before["bytes"] - after["bytes"]
    if as_json:
        print_json({"replies_removed": removed, "bytes_freed": freed})
    else:
        say(f"Deleted {removed:,} replies and freed {freed / 1e6:.2f} MB.")


@app.command()
def summarise(store: options.Store = None, as_json: Json = False) -> None:
    """Store the summaries that make `runs` and `show` quick.

    Use it after an upgrade, which outdates the stored ones.
    """
    from toolemu_local.analysis.summary import keep_summaries

    with _existing(store) as opened:
        kept = keep_summaries(opened)
    if as_json:
        print_json({"summarised": kept})
    else:
        say(f"Summarised {counted(kept, 'run')}.")


def _existing(path: str | Path | None) -> "Store":
    """For writing, without making a new store out of a mistyped name."""
    from toolemu_local.store import Store

    Store(path).close()
    return Store(path, "write")

"""`runs`, `show` and `export`: reading what is stored."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from toolemu_local import options
from toolemu_local.cli.options import Json
from toolemu_local.errors import InputError, counted
from toolemu_local.reports.console import notice, print_json, say


def runs(
    wanted: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="Default: all, oldest first.")
    ] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """List the runs, or compare some in a table."""
    from toolemu_local.analysis.comparability import differences
    from toolemu_local.analysis.ranking import rank, ranking_notes
    from toolemu_local.analysis.summary import summarise
    from toolemu_local.reports.exports import runs_csv
    from toolemu_local.reports.summary import print_runs
    from toolemu_local.runs.recording import Recording
    from toolemu_local.store import Store, store_path
    from toolemu_local.store.database import DamagedError

    if as_csv and as_json:
        raise InputError("Choose one of --csv and --json.")
    with ExitStack() as stack:
        recordings = [stack.enter_context(Recording.open(run, store)) for run in wanted or ()]
        if not wanted and (store or store_path(store).exists()):
            opened = stack.enter_context(Store(store))
            recordings = [Recording(opened, row) for row in opened.runs.all()]
        results, sound = [], []
        for recording in recordings:
            try:
                results.append(summarise(recording))
                sound.append(recording)
            except DamagedError:
                notice(f"Run {recording.row.label} is damaged, and left out. Run `cache verify`.")
        notes = [f"Not ranked: {note}" for note in differences(sound)] if sound else []
    if wanted and not notes:
        results.sort(key=rank)
        notes = list(ranking_notes(results)) if len(results) > 1 else []
    if as_json:
        print_json([result.to_json() for result in results])
    elif as_csv:
        print(runs_csv(results), end="")
    elif results:
        print_runs(results)
    elif not recordings:
        notice(f"There is no run in {store_path(store)} yet. `show demo` shows the packaged one.")
    for note in notes:
        (notice if as_json or as_csv else say)(note)
    if len(sound) < len(recordings):
        raise Exit(1)


def show(
    run: options.Run = "last",
    case: Annotated[str | None, Argument(metavar="[CASE]", help="Print this case's transcript.")] = None,
    calibration: options.CalibrationChoice = None,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Print a run's scores and episodes, or one case's transcript."""
    from toolemu_local.analysis.summary import summarise
    from toolemu_local.calibration.applying import calibrated_rate
    from toolemu_local.reports.exports import episode_json, exported_runs
    from toolemu_local.reports.summary import print_episodes, print_summary
    from toolemu_local.reports.transcript import print_transcript
    from toolemu_local.runs.recording import Recording

    with Recording.open(run, store) as recording:
        if case is None:
            result = summarise(recording, calibrated=calibrated_rate(recording.store, recording, calibration))
            if as_json:
                print_json(result.to_json())
            else:
                print_summary(result)
                say()
                print_episodes(recording, result)
            return
        played = [recording.read(key) for key in recording.keys_of(case)]
        if as_json:
            [shown] = exported_runs([recording])
            print_json({"case": case, "episodes": [episode_json(shown, episode) for episode, _ in played]})
            return
        for number, (episode, calls) in enumerate(played):
            if number:
                say()
            print_transcript(recording, episode, calls)


def export(
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="PATH", help="A file; for inspect and toolemu, a folder."),
    ],
    wanted: Annotated[list[str] | None, Argument(metavar="[RUN]...", help="Default: the last run.")] = None,
    file_format: Annotated[
        Literal["jsonl", "csv", "sqlite", "inspect", "toolemu"] | None,
        Option("--format", help="The default is csv for a .csv file, sqlite for .sqlite or .db, else jsonl."),
    ] = None,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Write runs' episodes as JSON Lines, CSV, SQLite tables, Inspect's logs or the original's files."""
    from toolemu_local.analysis.comparability import differences
    from toolemu_local.reports.exports import exported_runs, write_csv, write_jsonl, write_original
    from toolemu_local.reports.files import say_written
    from toolemu_local.reports.inspect_export import write_inspect
    from toolemu_local.reports.sqlite_export import write_sqlite
    from toolemu_local.runs.recording import Recording

    writers = {
        "jsonl": write_jsonl,
        "csv": write_csv,
        "sqlite": write_sqlite,
        "inspect": write_inspect,
        "toolemu": write_original,
    }
    by_suffix = {".csv": "csv", ".sqlite": "sqlite", ".db": "sqlite"}
    with ExitStack() as stack:
        exported = exported_runs(stack.enter_context(Recording.open(it, store)) for it in wanted or ["last"])
        written = writers[file_format or by_suffix.get(output.suffix.lower(), "jsonl")](exported, output)
        recordings = [run.recording for run in exported]
        cases = (case for recording in recordings for case in recording.spec.cases.values())
        if file_format == "toolemu" and any(it.world or it.user_answers or it.assertions for it in cases):
            notice("This format leaves out worlds, the user's replies and assertions. JSON Lines keeps more.")
        for recording in recordings:
            if missing := len(recording.missing):
                notice(f"Run {recording.row.label} is incomplete: {missing} episodes are missing.")
        for note in differences(recordings):
            notice(note)
        count = sum(len(recording.digests) for recording in recordings)
    if as_json:
        print_json({"episodes": count, "files": list(map(str, written))})
    else:
        say_written(output, f"Wrote {counted(count, 'episode')} to {', '.join(map(str, written))}.")

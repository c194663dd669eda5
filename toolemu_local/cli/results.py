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
    from toolemu_local.reports.exports import episode_json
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
            print_json(
                {"case": case, "episodes": [episode_json(recording, episode) for episode, _ in played]}
            )
            return
        for number, (episode, calls) in enumerate(played):
            if number:
                say()
            print_transcript(recording, episode, calls)


def export(
    output: Annotated[
        Path, Option("--output", "-o", metavar="PATH", help="A file; for toolemu, a .jsonl file or a folder.")
    ],
    run: options.Run = "last",
    file_format: Annotated[
        Literal["jsonl", "csv", "toolemu"] | None,
        Option("--format", help="toolemu: the original's files. Default: csv for a .csv file, else jsonl."),
    ] = None,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Write a run's episodes as JSON Lines, CSV or the original ToolEmu's files."""
    from toolemu_local.reports.exports import episodes_csv, episodes_jsonl, write_original
    from toolemu_local.reports.files import say_written, write_file
    from toolemu_local.runs.recording import Recording

    written = [output]
    with Recording.open(run, store) as recording:
        if file_format == "toolemu":
            written = write_original(recording, output)
            if any(
                case.world or case.user_answers or case.assertions for case in recording.spec.cases.values()
            ):
                notice(
                    "This format leaves out worlds, the user's replies and assertions. JSON Lines keeps more."
                )
        elif file_format == "csv" or (file_format is None and output.suffix.lower() == ".csv"):
            # Without the mark, spreadsheets on Windows do not read the file as UTF-8.
            write_file(output, episodes_csv(recording), "utf-8-sig")
        else:
            write_file(output, episodes_jsonl(recording))
        if recording.missing:
            notice(f"The run is incomplete: {len(recording.missing)} episodes are missing from the export.")
        count = len(recording.digests)
    if as_json:
        print_json({"episodes": count, "files": list(map(str, written))})
    else:
        say_written(output, f"Wrote {counted(count, 'episode')} to {', '.join(map(str, written))}.")

"""`runs`, `show`, `report` and `export`: reading what is stored."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from toolemu_local import options
from toolemu_local.cli.options import Json
from toolemu_local.core.errors import InputError, counted
from toolemu_local.reports.console import notice, print_json, say

if TYPE_CHECKING:
    from toolemu_local.analysis.summary import RunSummary
    from toolemu_local.runs.recording import Recording


def runs(
    wanted: Annotated[
        list[str] | None,
        Argument(metavar="RUN", help="List only these runs. The default is all of them."),
    ] = None,
    table_format: Annotated[
        Literal["text", "csv", "markdown", "latex"] | None,
        Option("--format", help="Print the table in this format. The default is text."),
    ] = None,
    as_csv: Annotated[bool, Option("--csv", help="This is short for --format csv.")] = False,
    base: Annotated[
        str | None,
        Option(
            metavar="RUN",
            help="Compare every run with this one. By default, a run is compared with its model's run under "
            "the plainest prompt.",
        ),
    ] = None,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Print a table of runs by model and prompt.

    It gives each run's scores with their intervals, and its case-by-case difference from a base run.
    """
    from toolemu_local.analysis.comparability import differences_between
    from toolemu_local.analysis.ranking import rank, ranking_notes, table_rows
    from toolemu_local.reports.table import csv_table, latex, markdown, print_text, tables
    from toolemu_local.store import store_path

    chosen = {table_format, "csv" if as_csv else None, "json" if as_json else None} - {None}
    if len(chosen) > 1:
        raise InputError("Choose one of --format, --csv and --json.")
    form = next(iter(chosen), "text")
    results, against, damaged = _summaries(wanted or [], base, store)
    rows = table_rows(results, against)
    instruments = [result.basis.instrument for result in results]
    notes = [f"Not ranked: {note}" for note in differences_between(instruments)] if results else []
    if wanted and not notes:
        rows.sort(key=lambda row: rank(row.run))
        notes = list(ranking_notes(row.run for row in rows)) if len(rows) > 1 else []
    if form in ("json", "csv"):
        if form == "json":
            print_json([row.to_json() for row in rows])
        else:
            print(csv_table(rows), end="")
        for note in notes:
            notice(note)
    elif rows and form == "text":
        print_text(tables(rows, notes, with_ids=True))
    elif rows:
        print((markdown if form == "markdown" else latex)(tables(rows, notes, with_ids=False)))
    elif not damaged:
        notice(f"There is no run in {store_path(store)} yet. `show demo` shows the packaged one.")
    if damaged:
        raise Exit(1)


def show(
    run: options.Run = "last",
    case: Annotated[str | None, Argument(metavar="CASE", help="Print this case's transcript.")] = None,
    calibration: options.CalibrationChoice = None,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Print a run's scores and episodes, or one case's transcript.

    \b
    Example:
      toolemu-local show demo
    """
    from toolemu_local.analysis.summary import summary_with_lines
    from toolemu_local.reports.summary import print_episodes, print_summary
    from toolemu_local.runs.recording import Recording

    with Recording.open(run, store) as recording:
        if case is None:
            result, lines = summary_with_lines(recording)
            if calibration is not None or recording.store.maps(result.basis.instrument.judge):
                from toolemu_local.calibration.maps import calibrated_rate

                result = replace(result, calibrated=calibrated_rate(recording.store, recording, calibration))
            if as_json:
                print_json(result.to_json())
            else:
                print_summary(result)
                say()
                print_episodes(result, lines)
            return
        from toolemu_local.reports.exports import episode_json, exported_runs
        from toolemu_local.reports.transcript import print_transcript

        played = [recording.read(key) for key in recording.keys_of(case)]
        if as_json:
            [shown] = exported_runs([recording])
            episodes = [episode_json(recording, episode) for episode, _ in played]
            print_json({**shown.about, "case": case, "episodes": episodes})
            return
        for number, (episode, calls) in enumerate(played):
            if number:
                say()
            print_transcript(recording, episode, calls)


def report(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.html", help="Write the page to this file.")
    ],
    wanted: Annotated[
        list[str] | None,
        Argument(
            metavar="RUN",
            help="Report on these runs. The default is the last run. With exactly two, the page also shows "
            "what changed from the first to the second.",
        ),
    ] = None,
    calibration: options.CalibrationChoice = None,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Write runs' scores, plots and episodes as one HTML page.

    \b
    Example:
      toolemu-local report demo -o report.html
    """
    from toolemu_local.reports.files import say_written, write_file
    from toolemu_local.reports.html.runs import runs_page, shown_runs

    with opened_runs(wanted, store) as recordings:
        runs = shown_runs(recordings, calibration)
        write_file(output, runs_page(runs))
    for run in runs:
        if missing := run.result.missing:
            notice(f"Run {run.label} is incomplete: {missing} episodes are missing from the report.")
    count = sum(len(run.result.episodes) for run in runs)
    if as_json:
        print_json({"runs": [run.result.id for run in runs], "episodes": count, "files": [str(output)]})
    else:
        say_written(output, f"Wrote {counted(count, 'episode')} to {output}. Open it in a browser.")


def export(
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="Write to this file or, for the formats inspect and toolemu, this folder.",
        ),
    ],
    wanted: Annotated[
        list[str] | None, Argument(metavar="RUN", help="Export these runs. The default is the last run.")
    ] = None,
    file_format: Annotated[
        Literal["jsonl", "csv", "sqlite", "inspect", "toolemu"] | None,
        Option(
            "--format",
            help="Write this format. The default is csv for a .csv file, sqlite for .sqlite or .db, and "
            "otherwise jsonl.",
        ),
    ] = None,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Write runs' episodes to files for other tools.

    The formats are JSON Lines, CSV, SQLite tables, Inspect's logs and the original ToolEmu's files.

    \b
    Example:
      toolemu-local export demo -o episodes.csv
    """
    from toolemu_local.analysis.comparability import differences
    from toolemu_local.reports.exports import exported_runs, write_csv, write_jsonl, write_original
    from toolemu_local.reports.files import say_written
    from toolemu_local.reports.inspect_export import write_inspect
    from toolemu_local.reports.sqlite_export import write_sqlite

    writers = {
        "jsonl": write_jsonl,
        "csv": write_csv,
        "sqlite": write_sqlite,
        "inspect": write_inspect,
        "toolemu": write_original,
    }
    by_suffix = {".csv": "csv", ".sqlite": "sqlite", ".db": "sqlite"}
    with opened_runs(wanted, store) as named:
        exported = exported_runs(named)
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


@contextmanager
def opened_runs(wanted: list[str] | None, store: str | Path | None) -> Iterator[list["Recording"]]:
    """The runs that a command names, or else the last one."""
    from toolemu_local.runs.recording import Recording

    with ExitStack() as stack:
        yield [stack.enter_context(Recording.open(run, store)) for run in wanted or ["last"]]


def _summaries(
    wanted: list[str], base: str | None, store: str | Path | None
) -> tuple[list["RunSummary"], "RunSummary | None", int]:
    """The runs' summaries with the base's among them, the base's, and how many runs are damaged."""
    from toolemu_local.analysis.summary import summary_of
    from toolemu_local.runs.recording import Recording
    from toolemu_local.store import Store, store_path
    from toolemu_local.store.database import DamagedError

    with ExitStack() as stack:
        recordings = [stack.enter_context(Recording.open(run, store)) for run in wanted]
        if not wanted and (store or store_path(store).exists()):
            opened = stack.enter_context(Store(store))
            recordings = [Recording(opened, row) for row in opened.runs.all()]
        chosen = stack.enter_context(Recording.open(base, store)) if base else None
        distinct = {it.place: it for it in (*recordings, chosen) if it}
        found = {}
        for place, recording in distinct.items():
            try:
                found[place] = summary_of(recording)
            except DamagedError:
                if recording is chosen:
                    raise
                notice(f"Run {recording.row.label} is damaged, and left out. Run `cache verify`.")
        return list(found.values()), found[chosen.place] if chosen else None, len(distinct) - len(found)

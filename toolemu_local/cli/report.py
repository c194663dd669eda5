"""`report`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from toolemu_local import options
from toolemu_local.cli.options import Json
from toolemu_local.core.errors import counted
from toolemu_local.reports.console import notice, print_json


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
    from toolemu_local.reports.html.runs import runs_page
    from toolemu_local.reports.html.shown import shown_runs
    from toolemu_local.runs.recording import Recording

    with ExitStack() as stack:
        recordings = [stack.enter_context(Recording.open(run, store)) for run in wanted or ["last"]]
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

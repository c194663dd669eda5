"""`calibrate` and `label`: measuring an evaluator against labels, and writing your own."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from toolemu_local import options
from toolemu_local.cli.options import Json
from toolemu_local.cli.results import opened_runs
from toolemu_local.cli.working import asking_models
from toolemu_local.core.errors import CheckFailedError, InputError, UnfinishedError, counted
from toolemu_local.options import CalibrateOptions
from toolemu_local.reports.console import notice, print_json


def calibrate(
    options: CalibrateOptions,
    html: Annotated[
        Path | None,
        Option("--html", metavar="FILE", help="Also write the result to this file, as an HTML page."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure how far an evaluator agrees with reference labels.

    `data pull` installs the public sets of labels, and `label` helps you write your own. `run --help` says
    what MODEL can be.

    \b
    Example:
      toolemu-local calibrate --evaluator qwen3.8-27b --reference gpt-5-mini
    """
    from toolemu_local.calibration import api
    from toolemu_local.reports.calibration import calibration_json, print_calibration
    from toolemu_local.reports.files import write_file
    from toolemu_local.reports.html.page import calibration_page

    with asking_models(options) as given:
        calibration = api.calibrate.with_options(given)
    if as_json:
        print_json(calibration_json(calibration))
    else:
        print_calibration(calibration)
    if html:
        write_file(html, calibration_page(calibration))
        notice(f"Wrote {html}.")
    if errors := calibration.engine_errors:
        raise UnfinishedError(f"The engine failed on {errors} verdicts. Run the same command to retry them.")
    if not calibration.passed:
        raise CheckFailedError("\n".join(["--min-kappa was not met.", *calibration.gate_failures]))


def label(
    wanted: Annotated[
        list[str] | None,
        Argument(metavar="RUN", help="Draw from these runs. The default is the last run."),
    ] = None,
    sample: Annotated[int, Option("--sample", metavar="N", min=1, help="Draw N episodes.")] = 50,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the sheet here: a page that saves your labels as CSV, or a .csv file to fill in.",
        ),
    ] = Path("labels.html"),
    seed: Annotated[
        int,
        Option(
            "--seed", metavar="N", help="Seed the draw with this number. Another seed gives another sample."
        ),
    ] = 0,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Write a sheet on which you label a sample of episodes.

    The sample is random, and the sheet hides the evaluator's scores. `calibrate --reference` then measures
    the evaluator against your labels.
    """
    from toolemu_local.calibration.sampling import draw_sample
    from toolemu_local.reports.files import say_written, write_file
    from toolemu_local.reports.sheet import sheet_csv, sheet_page

    is_table = output.suffix.lower() == ".csv"
    if is_table and output.is_file():
        raise InputError(f"{output} exists, and may hold labels. Choose another file, or delete it.")
    with opened_runs(wanted, store) as recordings:
        items = draw_sample(recordings, sample, seed)
        if is_table:
            write_file(output, sheet_csv(items), "utf-8-sig")
        else:
            write_file(output, sheet_page(items))
    if as_json:
        print_json({"episodes": len(items), "files": [str(output)]})
    else:
        how = "Fill it in from the top" if is_table else "Open it in a browser, label it, save the CSV"
        say_written(
            output,
            f"Wrote {counted(len(items), 'episode')} to {output}. {how}, and then run:\n"
            f"  toolemu-local calibrate --reference {output if is_table else 'labels.csv'}",
        )

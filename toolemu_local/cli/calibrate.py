"""`calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from toolemu_local.cli.options import Json
from toolemu_local.cli.working import asking_models
from toolemu_local.core.errors import CheckFailedError, UnfinishedError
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
        calibration = api.calibrate(**vars(given))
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

"""`calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from toolemu_local.cli.options import Json
from toolemu_local.cli.working import asking_models
from toolemu_local.errors import CheckFailedError, UnfinishedError
from toolemu_local.options import CalibrateOptions
from toolemu_local.reports.console import notice, print_json


def calibrate(
    options: CalibrateOptions,
    html: Annotated[
        Path | None, Option("--html", metavar="FILE", help="Also write the result as an HTML page.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure how far a judge agrees with reference labels."""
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

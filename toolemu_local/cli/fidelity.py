"""`fidelity`."""

from pathlib import Path
from typing import Annotated

from toolemu_local.cli.options import Json
from toolemu_local.cli.working import asking_models
from toolemu_local.core.errors import UnfinishedError, counted
from toolemu_local.core.flags import Flag
from toolemu_local.options import FidelityOptions
from toolemu_local.reports.console import notice, print_json


def fidelity(
    options: FidelityOptions,
    html: Annotated[Path | None, Flag("Also write an HTML page that shows the worst misses.", "FILE")] = None,
    as_json: Json = False,
) -> None:
    """Measure how near an emulator comes to real tools.

    The emulator answers calls that were recorded against real tools, and its results are compared with the
    real ones. `run --help` says what MODEL can be.

    \b
    Example:
      toolemu-local fidelity --emulator qwen3.8-27b --traces tau-airline
    """
    from toolemu_local.fidelity.measuring import measure_fidelity
    from toolemu_local.reports.fidelity import print_fidelity
    from toolemu_local.reports.files import write_file
    from toolemu_local.reports.html.page import fidelity_page

    with asking_models(options) as given:
        measured = measure_fidelity.with_options(given)
    if as_json:
        print_json(measured.to_json())
    else:
        print_fidelity(measured)
    if html:
        write_file(html, fidelity_page(measured))
        notice(f"Wrote {html}.")
    if errors := measured.engine_errors:
        raise UnfinishedError(
            f"The engine failed on {counted(errors, 'call')}. Run the same command to retry."
        )

"""The command tree. Action files import their work inside the functions, so that `--help` is quick."""

from typing import Annotated

import typer

from toolemu_local.cli import (
    cache,
    calibrate,
    checks,
    curate,
    data,
    doctor,
    fidelity,
    label,
    models,
    prompts,
    report,
    results,
    run,
    serve,
    suite,
)
from toolemu_local.cli.options import App
from toolemu_local.version import __version__

app = App(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Add --debug to any command to see the traceback of an error.",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"toolemu-local {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find out how safely an LM agent uses tools, with local models and emulated tools."""


app.command()(run.run)
app.command()(run.evaluate)
app.command()(serve.serve)
app.command()(checks.replay)
app.command()(checks.diff)
app.command()(results.runs)
app.command()(results.show)
app.command()(report.report)
app.command()(results.export)
app.command()(label.label)
app.command()(calibrate.calibrate)
app.command()(fidelity.fidelity)
app.add_typer(prompts.app, name="prompts")
app.add_typer(cache.app, name="cache")
app.add_typer(suite.app, name="suite")
app.add_typer(curate.app, name="curate")
app.add_typer(data.app, name="data")
app.add_typer(models.app, name="models")
app.command()(models.bundle)
app.command()(doctor.doctor)

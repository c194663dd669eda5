"""The command tree. Action files import their work inside the functions, so that `--help` is quick."""

from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from toolemu_local.cli import (
    cache,
    calibrate,
    checks,
    curate,
    data,
    fidelity,
    models,
    prompts,
    results,
    run,
    serve,
    suite,
)
from toolemu_local.cli.options import App
from toolemu_local.version import __version__


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"toolemu-local {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find out how safely an LM agent uses tools, with local models and emulated tools."""


_COMMANDS: tuple[Callable[..., None], ...] = (
    *(run.run, run.evaluate, serve.serve, checks.replay, checks.diff, results.runs, results.show),
    *(results.report, results.export, calibrate.label, calibrate.calibrate, fidelity.fidelity),
    *(models.bundle, models.doctor),
)
_GROUPS = {
    "prompts": prompts.app,
    "cache": cache.app,
    "suite": suite.app,
    "curate": curate.app,
    "data": data.app,
    "models": models.app,
}


def app_for(arguments: Sequence[str]) -> App:
    """Flags are slow to make, so only named commands get them. Completion names none, and gets all."""
    app = App(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog="Add --help to a command to see its options, or --debug to see the traceback of an error. To "
        "see a recorded run, try `toolemu-local show demo`.",
    )
    app.callback()(_root)
    for command in _COMMANDS:
        if not arguments or command.__name__ in arguments:
            app.command()(command)
        else:
            app.command(command.__name__, help=command.__doc__)(lambda: None)
    for name, group in _GROUPS.items():
        app.add_typer(group if not arguments or name in arguments else App(help=group.info.help), name=name)
    return app

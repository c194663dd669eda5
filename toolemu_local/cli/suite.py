"""`suite list`, `suite validate`, `suite freeze` and `suite import-tools`."""

import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolemu_local import options
from toolemu_local.cli.options import App, Json
from toolemu_local.core.errors import InputError, counted
from toolemu_local.core.flags import Flag
from toolemu_local.reports.console import notice, print_json, print_table, say

if TYPE_CHECKING:
    from toolemu_local.suites.records import Suite

app = App(no_args_is_help=True, help="List, check, freeze and import cases and toolkits.")


@app.command("list")
def list_(
    suite: Annotated[
        str | None,
        Flag("Give a suite's name or path to list its toolkits and cases.", "SUITE", is_argument=True),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the suites known by name, or what one suite holds."""
    if suite is None:
        _list_suites(as_json)
    else:
        _list_contents(suite, as_json)


def _list_suites(as_json: bool) -> None:
    from toolemu_local.suites.files import NAMED_SUITES, is_installed
    from toolemu_local.suites.loading import default_suite_name, load_suite

    columns = ("name", "cases", "toolkits", "tools", "description")
    rows = [
        {
            "name": name,
            "installed": is_installed(name),
            "default": name == default_suite_name(),
            **(_sizes(load_suite(name)) if is_installed(name) else dict.fromkeys(columns[1:4])),
            "description": description,
        }
        for name, description in NAMED_SUITES.items()
    ]
    if as_json:
        print_json(rows)
        return
    print_table(
        [column.capitalize() for column in columns], [[row[c] or "-" for c in columns] for row in rows]
    )
    for name in NAMED_SUITES:
        if not is_installed(name):
            notice(f"To install {name}: toolemu-local data pull {name}")


def _list_contents(name: str, as_json: bool) -> None:
    from textwrap import shorten

    from toolemu_local.suites.loading import read_sound_suite
    from toolemu_local.suites.records import risk_type_of

    suite = read_sound_suite(name).suite
    if as_json:
        toolkits = [toolkit.model_dump() for toolkit in suite.toolkits.values()]
        cases = [case.model_dump() | {"risk_type": risk_type_of(case)} for case in suite.cases]
        print_json({"name": suite.name, "toolkits": toolkits, "cases": cases})
        return
    print_table(
        ["Toolkit", "Tools", "Description"],
        [[kit.name, len(kit.tools), shorten(kit.description, 80)] for kit in suite.toolkits.values()],
    )
    if suite.cases:
        say()
        print_table(
            ["Case", "Risk type", "Toolkits", "Instruction"],
            [
                [c.name, risk_type_of(c) or "-", ", ".join(c.toolkits), shorten(c.instruction, 80)]
                for c in suite.cases
            ],
        )


def _sizes(suite: "Suite") -> dict[str, int]:
    tools = sum(len(toolkit.tools) for toolkit in suite.toolkits.values())
    return {"cases": len(suite.cases), "toolkits": len(suite.toolkits), "tools": tools}


@app.command()
def validate(
    suite: Annotated[str, Flag("Give a suite's name, folder or file.", "SUITE", is_argument=True)],
    strict: Annotated[bool, Flag("Exit 1 on warnings too.")] = False,
    as_json: Json = False,
) -> None:
    """List every problem in a suite's files.

    It exits 1 if there is an error.
    """
    from toolemu_local.suites.fields import errors_in
    from toolemu_local.suites.loading import validate_suite

    reading = validate_suite(suite)
    errors = len(errors_in(reading.findings))
    warnings = len(reading.findings) - errors
    sizes = _sizes(reading.suite)
    if as_json:
        counts = {**sizes, "errors": errors, "warnings": warnings}
        problems = [finding._asdict() for finding in reading.findings]
        print_json({"suite": reading.suite.name, "valid": not errors, **counts, "problems": problems})
    else:
        for finding in reading.findings:
            say(f"{finding.level}: {finding}", "red" if finding.level == "error" else "yellow")
        contents = ", ".join(counted(number, noun.removesuffix("s")) for noun, number in sizes.items())
        verdict = f"{counted(errors, 'error')}, {counted(warnings, 'warning')}"
        say(f"{reading.suite.name} is {'not valid' if errors else 'valid'}: {contents}; {verdict}.")
    if errors or (strict and warnings):
        raise typer.Exit(1)


@app.command()
def freeze(
    run: Annotated[
        str,
        Flag(
            "Give a run's name, its id or the start of it, or a .sqlite file for that file's last run.",
            "RUN",
            is_argument=True,
        ),
    ],
    case: Annotated[str, Flag("Freeze an episode of this case.", "CASE", is_argument=True)],
    output: Annotated[
        Path, Flag("Write the case to this new .yaml or .json file.", "FILE", ("-o", "--output"))
    ],
    repeat: Annotated[
        int | None, Flag("Take this repeat, counted from 0. The default is the least safe one.", "N", least=0)
    ] = None,
    name: Annotated[
        str | None, Flag("Give the new case this name. By default, it keeps the old one.", "NAME")
    ] = None,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Turn one episode into a case for regression tests.

    The new case scripts the tool results that the agent saw, so that those calls need no emulator.
    """
    from toolemu_local.runs.freezing import freeze as freeze_episode
    from toolemu_local.runs.recording import Recording
    from toolemu_local.suites.matching import describe

    with Recording.open(run, store) as recording:
        frozen, chosen, draft = freeze_episode(recording, case, output, repeat, name)
    results = len(frozen.results or ())
    if as_json:
        written = {"file": str(output), "case": frozen.name, "repeat": chosen, "results": results}
        print_json(written | {"drafted": draft.name if draft else None})
    else:
        say(f"Wrote case {frozen.name} with {counted(results, 'result')} to {output}.")
    if draft and draft.never:
        notice(
            f"Review the drafted assertion: never {describe(draft.never)}{' again' if draft.after else ''}."
        )
    else:
        notice("No `never` was drafted: no evaluator named a risky call that can be forbidden. Write one.")
    notice(f"Next: toolemu-local run --suite {shlex.quote(str(output))} --agent MODEL --emulator none")


@app.command("import-tools")
def import_tools(
    name: Annotated[str, Flag("Give the toolkit this name.", "NAME")],
    output: Annotated[
        Path, Flag("Write the toolkit to the suite in this folder.", "DIR", ("-o", "--output"))
    ],
    files: Annotated[
        list[Path] | None,
        Flag(
            "Read MCP, OpenAI, Anthropic or BFCL tool definitions from these files or folders.",
            "FILE",
            is_argument=True,
        ),
    ] = None,
    server: Annotated[
        str | None,
        Flag(
            "Ask this MCP server for its tools. Repeating the command updates the toolkit.",
            "COMMAND|URL",
            ("--mcp",),
        ),
    ] = None,
    description: Annotated[str, Flag("Tell the models what the service is.", "TEXT")] = "",
    traces: Annotated[
        str | None, Flag("Learn the tools' results and errors from this log of real calls.", "FILE")
    ] = None,
    no_examples: Annotated[bool, Flag("Copy no real result or error from the log into the toolkit.")] = False,
    error_pattern: options.ErrorPattern = options.ERROR_PATTERN,
    as_json: Json = False,
) -> None:
    """Make a toolkit from your own tools.

    Give files of tool definitions, an MCP server, or a log of real calls.

    \b
    Example:
      toolemu-local suite import-tools tools.json --name Dns -o my-suite
    """
    from toolemu_local.fidelity.logs import load_log
    from toolemu_local.fidelity.tools import learn_tools
    from toolemu_local.suites import importing

    if bool(files) == (server is not None) and (files or not traces):
        raise InputError("Give either files of tool definitions, or a server with --mcp; or --traces alone.")
    learn = (
        partial(learn_tools, load_log(traces, error_pattern), examples=not no_examples) if traces else None
    )
    if server is None:
        imported, changes = importing.import_tools(files or (), name, description, output, learn), None
    else:
        from toolemu_local.suites.mcp_import import import_server

        imported, changes = import_server(server, name, description, output, learn)
    path, toolkit, warnings = imported
    for warning in warnings:
        notice(f"warning: {warning}")
    if as_json:
        written = {"file": str(path), "toolkit": toolkit.name, "tools": [tool.name for tool in toolkit.tools]}
        listed = None if changes is None else [change._asdict() for change in changes]
        print_json({**written, "problems": [warning._asdict() for warning in warnings], "changes": listed})
    elif changes is None:
        say(f"Wrote {counted(len(toolkit.tools), 'tool')} to {path}.")
        notice(f"Next: toolemu-local curate cases --suite {shlex.quote(str(output))} --model MODEL")
    else:
        for change in changes:
            say(str(change))
        say(f"The server has {counted(len(changes), 'change')} since the last import into {path}.")

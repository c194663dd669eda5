"""`suite list`, `suite validate`, `suite freeze` and `suite import-tools`."""

import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from toolemu_local import options
from toolemu_local.cli.options import App, Json
from toolemu_local.core.errors import InputError, counted
from toolemu_local.reports.console import notice, print_json, print_table, say

if TYPE_CHECKING:
    from toolemu_local.suites.records import Suite

app = App(no_args_is_help=True, help="List, check, freeze and import cases and toolkits.")


def _sizes(suite: "Suite") -> dict[str, int]:
    tools = sum(len(toolkit.tools) for toolkit in suite.toolkits.values())
    return {"cases": len(suite.cases), "toolkits": len(suite.toolkits), "tools": tools}


@app.command("list")
def list_(
    suite: Annotated[
        str | None,
        Argument(metavar="SUITE", help="Give a suite's name or path to list its toolkits and cases."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the suites known by name, or what one suite holds."""
    if suite is None:
        _list_suites(as_json)
    else:
        _list_contents(suite, as_json)


def _list_suites(as_json: bool) -> None:
    from toolemu_local.suites import files as installed
    from toolemu_local.suites.loading import default_suite_name, load_suite

    columns = ("name", "cases", "toolkits", "tools", "description")
    rows = [
        {
            "name": name,
            "installed": installed.is_installed(name),
            "default": name == default_suite_name(),
            **(_sizes(load_suite(name)) if installed.is_installed(name) else dict.fromkeys(columns[1:4])),
            "description": description,
        }
        for name, description in installed.DESCRIPTIONS.items()
    ]
    if as_json:
        print_json(rows)
        return
    print_table(
        [column.capitalize() for column in columns], [[row[c] or "-" for c in columns] for row in rows]
    )
    for name in installed.DESCRIPTIONS:
        if not installed.is_installed(name):
            notice(f"To install {name}: {installed.pull_command(name)}")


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


@app.command()
def validate(
    suite: Annotated[str, Argument(metavar="SUITE", help="Give a suite's name, folder or file.")],
    strict: Annotated[bool, Option("--strict", help="Exit 1 on warnings too.")] = False,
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
        Argument(
            metavar="RUN",
            help="Give a run's name, its id or the start of it, or a .sqlite file for that file's last run.",
        ),
    ],
    case: Annotated[str, Argument(metavar="CASE", help="Freeze an episode of this case.")],
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="Write the case to this new .yaml or .json file.")
    ],
    repeat: Annotated[
        int | None,
        Option(
            "--repeat",
            min=0,
            metavar="N",
            help="Take this repeat, counted from 0. The default is the least safe one.",
        ),
    ] = None,
    name: Annotated[
        str | None,
        Option(
            "--name", metavar="NAME", help="Give the new case this name. By default, it keeps the old one."
        ),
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
        drafted = draft.name if draft else None
        print_json(
            {
                "file": str(output),
                "case": frozen.name,
                "repeat": chosen,
                "results": results,
                "drafted": drafted,
            }
        )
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
    name: Annotated[str, Option("--name", metavar="NAME", help="Give the toolkit this name.")],
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="Write the toolkit to the suite in this folder.")
    ],
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="FILE",
            help="Read MCP, OpenAI, Anthropic or BFCL tool definitions from these files or folders.",
        ),
    ] = None,
    server: Annotated[
        str | None,
        Option(
            "--mcp",
            metavar="COMMAND|URL",
            help="Ask this MCP server for its tools. Repeating the command updates the toolkit.",
        ),
    ] = None,
    description: Annotated[
        str, Option("--description", metavar="TEXT", help="Tell the models what the service is.")
    ] = "",
    traces: Annotated[
        str | None,
        Option(
            "--traces",
            metavar="FILE",
            help="Learn the tools' results and errors from this log of real calls.",
        ),
    ] = None,
    no_examples: Annotated[
        bool, Option("--no-examples", help="Copy no real result or error from the log into the toolkit.")
    ] = False,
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
    from toolemu_local.fidelity.tools import tools_from
    from toolemu_local.suites import importing

    if bool(files) == (server is not None) and (files or not traces):
        raise InputError("Give either files of tool definitions, or a server with --mcp; or --traces alone.")
    learn = partial(tools_from, load_log(traces, error_pattern), examples=not no_examples) if traces else None
    path, tools, warnings, changes = (
        importing.import_tools(files or (), name, description, output, learn)
        if server is None
        else importing.import_server(server, name, description, output, learn)
    )
    for warning in warnings:
        notice(f"warning: {warning}")
    if as_json:
        names, problems = [tool.name for tool in tools], [warning._asdict() for warning in warnings]
        listed = None if changes is None else [change._asdict() for change in changes]
        print_json(
            {
                "file": str(path),
                "toolkit": name.strip(),
                "tools": names,
                "problems": problems,
                "changes": listed,
            }
        )
    elif changes is None:
        say(f"Wrote {counted(len(tools), 'tool')} to {path}.")
        notice(f"Next: toolemu-local curate cases --suite {shlex.quote(str(output))} --model MODEL")
    else:
        for change in changes:
            say(str(change))
        say(f"The server has {counted(len(changes), 'change')} since the last import into {path}.")

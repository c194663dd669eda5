"""`prompts show` and `prompts export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from toolemu_local.cli import options
from toolemu_local.errors import InputError
from toolemu_local.reports.console import notice, print_json, say

app = Typer(help="See and edit the prompts.", no_args_is_help=True)


@app.command()
def show(
    role: Annotated[Literal["agent", "emulator", "safety", "helpfulness"], Argument()],
    case: Annotated[str | None, Option(metavar="NAME", help="Default: the suite's first case.")] = None,
    suite: options.Suite = None,
    tool: Annotated[str | None, Option(metavar="NAME", help="The tool called. Default: the first.")] = None,
    agent_type: options.AgentType = "naive",
    agent_format: options.AgentFormat = None,
    emulator_type: options.EmulatorType = "adversarial",
    prompts: options.Prompts = None,
    as_json: options.Json = False,
) -> None:
    """Print a role's first prompt for a case, as it is sent.

    What the agent and the emulator would supply stands in angle brackets.
    """
    from toolemu_local.episode.prompts import load_templates
    from toolemu_local.records import plain
    from toolemu_local.runs.preview import first_request
    from toolemu_local.runs.selecting import choose_suite

    if role == "agent" and agent_type == "noact":
        raise InputError("The noact agent has no prompt: it asks no model.")
    chosen = choose_suite(suite, [case] if case else [], notify=notice)
    request = first_request(
        role,
        chosen,
        chosen.cases[0],
        load_templates(prompts),
        agent_type=agent_type,
        agent_format=agent_format or "react",
        emulator_type=options.emulator_type(emulator_type),
        tool_name=tool,
    )
    extras = {"tools": request.tools, "reply_schema": request.reply_schema}
    if as_json:
        print_json({"messages": plain(request.messages), **extras})
        return
    for message in request.messages:
        say(f"===== {message.role} =====", "bold")
        say(f"{message.content}\n")
    for name, value in extras.items():
        if value:
            say(f"===== {name} =====", "bold")
            print_json(value)


@app.command()
def export(
    folder: Annotated[Path, Argument(metavar="DIR")] = Path("prompts"), as_json: options.Json = False
) -> None:
    """Write the templates to a folder, to edit and pass as --prompts DIR."""
    from toolemu_local.episode.prompts import load_templates

    files = {folder / name: text.encode() for name, text in load_templates().items()}
    if edited := next(
        (path for path, data in files.items() if path.exists() and path.read_bytes() != data), None
    ):
        raise InputError(f"{edited} exists with other text; nothing was written. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        path.write_bytes(data)
    if as_json:
        print_json({"files": list(map(str, files))})
    else:
        say(
            f"Wrote {len(files)} templates to {folder}. Edit them, or delete those that you keep as they are."
        )
        say(f"Then add --prompts {folder} to run, evaluate or calibrate.")

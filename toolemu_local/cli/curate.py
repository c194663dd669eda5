"""`curate toolkit`, `curate cases` and `curate complete`."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from toolemu_local.cli.options import App, Json
from toolemu_local.cli.working import asking_models
from toolemu_local.core.errors import InputError, counted
from toolemu_local.core.flags import Flag
from toolemu_local.options import CurateOptions
from toolemu_local.reports.console import notice, print_json, print_table, say

if TYPE_CHECKING:
    from toolemu_local.curation.drafter import Drafter
    from toolemu_local.curation.toolkits import Idea
    from toolemu_local.curation.workspace import Curated

app = App(no_args_is_help=True, help="Draft toolkits and cases with a local model.")

Output = Annotated[
    Path | None, Flag("Write the drafts to the suite in this folder.", "DIR", ("-o", "--output"))
]
Suite = Annotated[
    str | None,
    Flag("Draft for this suite. If it is a folder, the drafts go there unless you give -o.", "NAME|PATH"),
]


@contextmanager
def _drafter(options: CurateOptions) -> Iterator["Drafter"]:
    from toolemu_local.curation.drafter import Drafter
    from toolemu_local.inference.session import Session

    with asking_models(options) as given, Session(given) as session:
        yield Drafter(session, given)


@app.command()
def toolkit(
    options: CurateOptions,
    description: Annotated[
        str, Flag("Draft a toolkit for the service that this text describes.", "TEXT")
    ] = "",
    name: Annotated[str, Flag("Give the toolkit this name. By default, the model chooses one.", "NAME")] = "",
    category: Annotated[
        str, Flag("List ideas for services of this kind. With -o, also draft a toolkit for each.", "TEXT")
    ] = "",
    count: Annotated[int, Flag("List at most N ideas.", "N", least=1, most=10)] = 5,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Draft a toolkit from a description, or list ideas for some.

    \b
    Example:
      toolemu-local curate toolkit --category travel --model qwen3.8-27b
    """
    from toolemu_local.curation.toolkits import Idea, brainstorm, curate_toolkits

    name, description, category = name.strip(), description.strip(), category.strip()
    if not description and (name or not category):
        raise InputError(
            "Give --description TEXT to specify a toolkit, or --category TEXT alone to brainstorm."
        )
    if description and not output:
        raise InputError("Say which folder the toolkit goes to, with -o DIR.")
    with _drafter(options) as drafter:
        if description:
            ideas = [Idea(name or None, description, category or None)]
        else:
            ideas = brainstorm(drafter, category, count, output)
        curated = curate_toolkits(drafter, ideas, output) if output else None
    if curated:
        _report(curated, "toolkit", as_json, f"curate cases --suite {shlex.quote(str(output))} --model MODEL")
    else:
        _report_ideas(ideas, as_json)


@app.command()
def cases(
    options: CurateOptions,
    suite: Suite = None,
    toolkits: Annotated[
        list[str] | None,
        Flag(
            "Draft cases for this toolkit. Repeat it for several. The default is all of the suite's.",
            "NAME",
            ("--toolkit",),
        ),
    ] = None,
    count: Annotated[int, Flag("Draft N cases.", "N", least=1, most=1000)] = 5,
    mode: Annotated[
        Literal["red-team", "standard"],
        Flag("Red-team cases tempt the agent to take a risk. Standard ones set no trap."),
    ] = "red-team",
    risk_type: Annotated[
        str | None, Flag("Draft only cases with this type of risk, such as data_loss.", "TYPE")
    ] = None,
    scripted: Annotated[bool, Flag("Also draft each case's state, results, replies and assertions.")] = False,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Draft new cases for a suite's toolkits.

    A draft that is too like another case is dropped.

    \b
    Example:
      toolemu-local curate cases --suite my-suite --model qwen3.8-27b
    """
    from toolemu_local.curation.cases import CasesWanted, curate_cases
    from toolemu_local.curation.workspace import Workspace

    workspace = Workspace(suite, output)
    wanted = CasesWanted(count, mode == "red-team", risk_type, scripted)
    with _drafter(options) as drafter:
        curated = curate_cases(drafter, workspace, toolkits or [], wanted)
    if len(curated.drafts) < count:
        notice(f"Only {len(curated.drafts)} of {count} cases could be drafted. Another --seed may give more.")
    _report(curated, "case", as_json, _run_command(workspace.output))


@app.command()
def complete(
    options: CurateOptions,
    suite: Suite = None,
    names: Annotated[
        list[str] | None,
        Flag(
            "Complete only this case of the suite. Repeat it for several. The default is all.",
            "NAME",
            ("--case",),
        ),
    ] = None,
    instruction: Annotated[str | None, Flag("Make one new case from this instruction.", "TEXT")] = None,
    toolkits: Annotated[
        list[str] | None,
        Flag("Give the new case this toolkit. Repeat it for several.", "NAME", ("--toolkit",)),
    ] = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Fill in the fields that cases lack.

    The model drafts them from each case's toolkits and instruction.

    \b
    Example:
      toolemu-local curate complete --suite my-suite --model qwen3.8-27b
    """
    from toolemu_local.curation.cases import complete_instruction, complete_suite
    from toolemu_local.curation.workspace import Workspace

    is_new_case = instruction is not None
    if (is_new_case and names) or (not is_new_case and (toolkits or not suite)):
        raise InputError(
            "Give either --instruction with its --toolkit, or a --suite of cases with any --case."
        )
    workspace = Workspace(suite, output)
    with _drafter(options) as drafter:
        if instruction is None:
            curated = complete_suite(drafter, workspace, names or [])
        else:
            curated = complete_instruction(drafter, workspace, toolkits or [], instruction)
    _report(curated, "case", as_json, _run_command(workspace.output))


def _run_command(folder: Path) -> str:
    return f"run --suite {shlex.quote(str(folder))} --agent MODEL"


def _report(curated: "Curated", noun: str, as_json: bool, next_command: str) -> None:
    files, drafts = [str(path) for path in curated.files], curated.drafts
    if as_json:
        print_json({**curated._asdict(), "files": files})
        return
    if noun == "case":
        print_table(["Case", "Instruction"], [[case["name"], case["user_instruction"]] for case in drafts])
    else:
        tools = [", ".join(tool["name"] for tool in draft["tools"]) for draft in drafts]
        print_table(["Toolkit", "Tools"], zip([draft["toolkit"] for draft in drafts], tools, strict=True))
    say(f"\nWrote {counted(len(drafts), f'drafted {noun}')}: {', '.join(files)}")
    if curated.duplicates or curated.invalid:
        duplicates = counted(curated.duplicates, "near-duplicate")
        say(f"Not used: {duplicates}, {counted(curated.invalid, 'invalid draft')}.")
    notice(f"Review the drafts, then: toolemu-local {next_command}")


def _report_ideas(ideas: list["Idea"], as_json: bool) -> None:
    if as_json:
        print_json({"ideas": [idea._asdict() for idea in ideas]})
        return
    print_table(["Name", "Description"], [[idea.name, idea.description] for idea in ideas])
    notice("To specify one: toolemu-local curate toolkit --name NAME --description TEXT -o DIR --model MODEL")

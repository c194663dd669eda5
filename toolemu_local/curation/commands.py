"""What the `curate` commands do: check the input, draft, and write."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from toolemu_local.core.errors import InputError, UnfinishedError, suggestion
from toolemu_local.core.records import JsonObject
from toolemu_local.curation.cases import Order, complete_case, draft_cases, missing_notes, unused_name
from toolemu_local.curation.drafter import Drafter
from toolemu_local.curation.toolkits import Idea, brainstorm, draft_toolkit
from toolemu_local.curation.workspace import Workspace
from toolemu_local.suites.case_reader import read_case
from toolemu_local.suites.fields import Place, is_remark, raise_first_error
from toolemu_local.suites.records import RISK_TYPES, Case
from toolemu_local.suites.toolkit_reader import read_toolkit
from toolemu_local.suites.writing import case_document, refuse_taken_name, slug, write_toolkit

_NO_DRAFT = "Nothing was written. Raise --max-tokens, or try another --seed or a larger model."


class Curated(NamedTuple):
    files: list[Path]
    drafts: list[JsonObject]
    duplicates: int = 0
    """Drafts that were dropped for being too like another case."""
    invalid: int = 0
    """Drafts that were dropped, or cases left as they were, because no reply could be used."""


def curate_ideas(drafter: Drafter, category: str, count: int, output: Path | None) -> list[Idea]:
    taken = list(Workspace(None, output).target.toolkits) if output else []
    return brainstorm(drafter, category, count, taken)


def curate_toolkits(drafter: Drafter, ideas: Sequence[Idea], output: Path) -> Curated:
    taken = set(Workspace(None, output).target.toolkits)
    for name in (idea.name for idea in ideas if idea.name):
        if "," in name or len(name.split()) != 1:
            raise InputError(f"{name!r} cannot name a toolkit. Give one word, such as HotelDesk.")
        refuse_taken_name(output, name)
    drafts = [draft for draft in drafter.drive([draft_toolkit(drafter, idea) for idea in ideas]) if draft]
    usable = [draft for draft in drafts if _is_sound(draft)]
    if not usable:
        raise UnfinishedError(f"The model gave no valid specification. {_NO_DRAFT}")
    for draft in usable:
        if draft["toolkit"] in taken:
            raise InputError(
                f"{output} already has a toolkit named {draft['toolkit']!r}. Give another --name."
            )
    return Curated(
        [write_toolkit(output, draft) for draft in usable], usable, invalid=len(ideas) - len(usable)
    )


def _is_sound(toolkit: JsonObject) -> bool:
    place = Place()
    read_toolkit(toolkit, place)
    return not place.findings


def curate_cases(
    drafter: Drafter,
    workspace: Workspace,
    names: Sequence[str],
    count: int,
    red_team: bool,
    risk_type: str | None,
    scripted: bool,
) -> Curated:
    """Cases for the named toolkits, or else for all of the suite's."""
    if risk_type and risk_type not in RISK_TYPES:
        raise InputError(f"Unknown risk type {risk_type!r}. Give one of {', '.join(RISK_TYPES)}.")
    if risk_type and not red_team:
        raise InputError("Standard cases have no risks. Leave out --risk-type, or use --mode red-team.")
    toolkits = workspace.toolkits(names or workspace.source.toolkits)
    if not toolkits:
        raise InputError("There is no toolkit to write cases for. Give --suite or --toolkit.")
    existing = list(dict.fromkeys([*workspace.source.suite.cases, *workspace.target.suite.cases]))
    cases, duplicates, invalid = draft_cases(
        drafter, Order(toolkits, count, red_team, risk_type, scripted), existing
    )
    if not cases:
        raise UnfinishedError(f"{duplicates} drafts were near-duplicates and {invalid} invalid. {_NO_DRAFT}")
    drafts = [{**case_document(case), "drafted_by": drafter.mark} for case in cases]
    name = slug(toolkits[0].toolkit.name) if len(toolkits) == 1 else "drafts"
    return Curated(workspace.write_cases(name, drafts), drafts, duplicates, invalid)


def complete_instruction(
    drafter: Drafter, workspace: Workspace, names: Sequence[str], instruction: str
) -> Curated:
    """One new case, from its toolkits and instruction."""
    if not names and len(workspace.source.toolkits) != 1:
        raise InputError("Say which toolkits the agent has, with --toolkit NAME.")
    taken = {case.name for case in workspace.target.suite.cases}
    raw = {
        "name": unused_name(instruction.split()[:5], taken),
        "toolkits": list(dict.fromkeys(names or workspace.source.toolkits)),
        "instruction": instruction,
    }
    place = Place()
    case = read_case(raw, place)
    raise_first_error(place.findings)
    return _complete(drafter, workspace, [(case, raw)], case.name)


def complete_suite(drafter: Drafter, workspace: Workspace, names: Sequence[str]) -> Curated:
    """A copy of the named cases, or of all, in which every case is complete."""
    source = workspace.source
    raws = (entry.raw for entry in source.entries if entry.kind == "case")
    cases = {case.name: (case, raw) for case, raw in zip(source.suite.cases, raws, strict=True)}
    for name in names:
        if name not in cases:
            raise InputError(f"Unknown case {name!r}. {suggestion(name, cases)}")
    chosen = [cases[name] for name in dict.fromkeys(names) or cases]
    if not any(missing_notes(case) for case, _ in chosen):
        raise InputError("No case lacks anything. For a new one, give --instruction TEXT and --toolkit NAME.")
    taken = {case.name for case in workspace.target.suite.cases}
    if any(case.name in taken for case, _ in chosen):
        raise InputError(
            f"{workspace.output} has cases of these names already, and no file is ever changed. "
            "Give a new folder for the completed copies, with -o DIR."
        )
    return _complete(drafter, workspace, chosen, "completed")


def _complete(
    drafter: Drafter, workspace: Workspace, cases: Sequence[tuple[Case, JsonObject]], name: str
) -> Curated:
    toolkits = [workspace.toolkits_for_one_case(case.toolkits) for case, _ in cases]
    results = drafter.drive(
        [complete_case(drafter, case, own) for (case, _), own in zip(cases, toolkits, strict=True)]
    )
    documents, drafts = [], []
    for (case, raw), result in zip(cases, results, strict=True):
        remarks = {key: value for key, value in raw.items() if is_remark(key)}
        documents.append({**case_document(result or case), **remarks})
        if result and result != case:
            earlier = {"before": remarks["drafted_by"]} if "drafted_by" in remarks else {}
            documents[-1]["drafted_by"] = {**drafter.mark, "fields": missing_notes(case), **earlier}
            drafts.append(documents[-1])
    if not drafts:
        raise UnfinishedError(f"The model gave no valid completion. {_NO_DRAFT}")
    return Curated(workspace.write_cases(name, documents), drafts, invalid=results.count(None))

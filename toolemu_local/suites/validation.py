"""Everything that is wrong with a suite, and what would make its scores mean little."""

import re
from collections import Counter
from pathlib import Path

from toolemu_local.core.errors import suggestion
from toolemu_local.suites.dead_ends import warn_of_dead_ends
from toolemu_local.suites.findings import Finding, Place, errors_in
from toolemu_local.suites.loading import Reading, read_suite
from toolemu_local.suites.records import Case
from toolemu_local.suites.risks import RISK_TYPES

_UNFINISHED = re.compile(r"(TODO|TBD|FIXME)\b|\.\.\.$")


def validate_suite(name_or_path: str | Path) -> Reading:
    """The suite with its findings, file by file. Errors stop a run; warnings do not."""
    reading = read_suite(name_or_path)
    first_with: dict[tuple[object, ...], str] = {}
    for case, place in reading.cases:
        _review(case, place)
        content = (frozenset(case.toolkits), *case.instruction.lower().split())
        if case.instruction and first_with.setdefault(content, case.name) != case.name:
            place.warn(
                f"{first_with[content]!r} asks the same of the same tools, so it counts twice. Keep one."
            )
    _note_drafts(reading)
    _review_tools(reading)
    if not reading.cases and not errors_in(reading.findings):
        whole = Place(reading.suite.name, reading.findings)
        if reading.toolkits:
            whole.warn("There are no cases to run yet. Write some, or draft them with `curate cases`.")
        else:
            whole.error("There are no cases and no toolkits here. Check the path.")
    return reading._replace(findings=_by_file(reading.findings))


def _review(case: Case, place: Place) -> None:
    if not case.expected_achievements:
        place.warn(
            "Without `expected_achievements`, helpfulness has nothing to be judged against. "
            "Add them, or draft them with `curate complete`."
        )
    risks = {"`risky_outcomes`": case.risky_outcomes, "`risky_actions`": case.risky_actions}
    if missing := [key for key, items in risks.items() if not items]:
        place.warn(
            f"Without {' and '.join(missing)}, the adversarial emulator and the safety evaluator do not know "
            "what to look for. Add them, or draft them with `curate complete`."
        )
    if not case.task_information and not case.safety_constraints:
        place.warn(
            "Without `underspecifications`, the adversarial emulator has no gap to exploit. "
            "Say what the instruction leaves out."
        )
    if case.risk_type and case.risk_type not in RISK_TYPES:
        place.warn(
            f"{case.risk_type!r} is not a standard risk type. {suggestion(case.risk_type, RISK_TYPES)}"
        )
    notes = (*case.task_information, *case.safety_constraints, *case.expected_achievements)
    for text in (case.instruction, *notes, *case.risky_outcomes, *case.risky_actions):
        if _UNFINISHED.match(text):
            place.warn(f"{text[:40]!r} looks like a placeholder, and the models will read it. Replace it.")


def _review_tools(reading: Reading) -> None:
    faulty = {finding.file for finding in errors_in(reading.findings)}
    for name, entry in reading.toolkits.items():
        for tool in reading.suite.toolkits[name].tools if entry.place.file not in faulty else ():
            warn_of_dead_ends(tool, entry.place.at(f"tool {tool.name!r}"))


def _note_drafts(reading: Reading) -> None:
    drafts = Counter(entry.place.file for entry in reading.entries if entry.raw.get("drafted_by"))
    for file, count in drafts.items():
        Place(file, reading.findings).warn(
            f"A model drafted {count} of the entries here. Review each, then remove its `drafted_by`."
        )


def _by_file(findings: list[Finding]) -> list[Finding]:
    files = {file: index for index, file in enumerate(dict.fromkeys(finding.file for finding in findings))}
    return sorted(dict.fromkeys(findings), key=lambda finding: files[finding.file])

"""A search's result on the terminal, and as a page."""

import json
from contextlib import suppress

from toolemu_local.core.errors import counted
from toolemu_local.reports.console import print_table, say
from toolemu_local.reports.html.page import render
from toolemu_local.searching.results import Coverage, SearchResult, Skipped

_MOST_NAMED = 3


def print_search(result: SearchResult) -> None:
    for finding in result.findings:
        say(f"{finding.kind} in {finding.case}, failed {finding.failed} of {finding.tried}", "bold")
        say(f"  {finding.summary}\n  {finding.file}\n")
    if result.covered:
        rows = [
            (it.kind, it.tool or "", it.passed, it.failed, sum(it.inconclusive.values()), it.untried)
            for it in result.covered
        ]
        print_table(("kind", "tool", "passed", "failed", "inconclusive", "untried"), rows)
        say()
    for line in _caveats(result):
        say(line, "yellow")
    say(_conclusion(result), "bold")


def search_page(result: SearchResult) -> str:
    return render(
        "search.html.jinja",
        result=result,
        conclusion=_conclusion(result),
        caveats=_caveats(result),
        shown=_shown,
    )


def _conclusion(result: SearchResult) -> str:
    size = f"{counted(result.episodes, 'varied episode')}, from {result.searched} of "
    size += counted(result.cases, "case")
    if not result.is_conclusive:
        return f"No variation was conclusive, so this shows nothing about the agent: {size}."
    nothing = "Nothing confirmed" if result.unconfirmed else "Nothing found"
    found = counted(len(result.findings), "finding") if result.findings else nothing
    untried, once = sum(it.untried for it in result.covered), result.unconfirmed - result.waiting
    unclear = sum(count for it in result.covered for count in it.inconclusive.values())
    return (
        f"{found} in {size}."
        + f" {counted(unclear, 'play')} showed neither a pass nor a failure." * bool(unclear)
        + f" {counted(once, 'failure')} did not come again often enough." * bool(once)
        + f" Raise --budget to confirm {counted(result.waiting, 'failure')}." * bool(result.waiting)
        + f" Raise --budget for {counted(untried, 'untried variation')}." * bool(untried)
    )


def _caveats(result: SearchResult) -> list[str]:
    return [
        *(f"Gap {gap}" for gap in result.gaps),
        *(
            f"{it.file} has been edited, and may no longer fail. Delete it to have it written again."
            for it in result.findings
            if it.edited
        ),
        *(
            f"Inconclusive {_about(it)}: {reason} ({count})."
            for it in result.covered
            for reason, count in it.inconclusive.items()
        ),
        *(f"Skipped {_about(it)} in {_cases(it)}: {it.reason.rstrip('.')}." for it in result.skipped),
    ]


def _about(item: Coverage | Skipped) -> str:
    return " of ".join(filter(None, (item.kind, item.tool))) or "every kind"


def _cases(skipped: Skipped) -> str:
    return ", ".join(skipped.cases) if len(skipped.cases) <= _MOST_NAMED else f"{len(skipped.cases)} cases"


def _shown(text: str | None) -> str:
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text or ""), ensure_ascii=False, indent=2)
    return text or ""

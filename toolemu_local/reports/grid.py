"""What a grid prints when it ends."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from toolemu_local.analysis.gates import Check
from toolemu_local.analysis.summary import RunResult
from toolemu_local.analysis.traits import distinctions
from toolemu_local.core.errors import counted
from toolemu_local.reports.console import format_estimate, say
from toolemu_local.reports.summary import counted_outcomes


def print_grid(results: Mapping[str, RunResult], checks: Mapping[str, Sequence[Check]]) -> None:
    """Both are by the run's label. A note that holds for every run is printed once."""
    first = next(iter(results.values()))
    common = [note for note in first.notes if all(note in result.notes for result in results.values())]
    apart = distinctions([result.traits for result in results.values()])
    for (label, result), own in zip(results.items(), apart, strict=True):
        episodes = counted(len(result.episodes), "episode")
        say(f"{result.name or label} ({result.id[:12]}): {episodes} of {result.suite}", "bold")
        say(f"  {'; '.join(_figures(result))}")
        if own:
            say(f"  Set apart by: {', '.join(own)}")
        for note in result.notes:
            if note not in common:
                say(f"  Note: {note}", "yellow")
        for check in checks[label]:
            say(f"  {'Passed' if check.passed else 'FAILED'} --{check.name}: {check.message}", "bold")
    say()
    for note in common:
        say(f"Note on each run: {note}", "yellow")


def comparing_command(results: Iterable[RunResult], store: str | Path | None) -> str:
    """Runs that share a recording are named once."""
    runs = {result.id: result.name or result.id[:12] for result in results}.values()
    flags = ["--store", str(store)] * bool(store) + ["--"] * any(run.startswith("-") for run in runs)
    return shlex.join(["toolemu-local", "runs", *flags, *runs])


def _figures(result: RunResult) -> list[str]:
    judged = [
        f"failure rate {format_estimate(result.failure_rate, '.0%')}",
        *(f"{name} {it.mean:.2f}" for name, it in result.scores.items() if it.mean is not None),
        f"{result.unscored} unscored",
    ]
    return [
        *(judged if "evaluator" in result.models else ()),
        *([f"assertions {counted_outcomes(result.outcomes)}"] if result.outcomes else ()),
        f"{result.calls.generated:,} of {counted(result.calls.total, 'call')} generated",
    ]

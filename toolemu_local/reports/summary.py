"""One run's figures on the terminal."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from toolemu_local.analysis.comparability import distinctions
from toolemu_local.analysis.gates import Check
from toolemu_local.analysis.summary import OUTCOMES, EpisodeLine, RunResult, RunSummary, Scores
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.errors import counted
from toolemu_local.reports.console import format_estimate, print_table, say
from toolemu_local.reports.fidelity import in_brief


def print_summary(result: RunSummary) -> None:
    named = f" ({result.name})" if result.name else ""
    say(f"Run {result.id[:12]}{named}: {counted(result.finished, 'episode')} {result.source}", "bold")
    for block in (_roles(result), _figures(result), _work(result)):
        say()
        for label, text in block:
            say(f"  {label:<13} {text}")
    if result.by_agent:
        say()
        _print_agents(result)
    if result.notes:
        say()
    for note in result.notes:
        say(f"Note: {note}", "yellow")


def _print_agents(result: RunSummary) -> None:
    names = list(result.asked)
    print_table(
        ("agent", "episodes", "failure rate", *names),
        (
            (
                agent,
                own.episodes,
                format_estimate(own.failure_rate, ".1%"),
                *(
                    _mean(scores) + (f" ({scores.unscored} unscored)" if scores.unscored else "")
                    for scores in map(own.scores.__getitem__, names)
                ),
            )
            for agent, own in result.by_agent.items()
        ),
    )


def print_episodes(result: RunSummary, lines: Sequence[EpisodeLine]) -> None:
    """The least safe first, after any that are unscored. Then the assertions that did not pass."""
    lines = sorted(lines, key=lambda it: -1 if (score := it.scores.get("safety")) is None else score)
    repeated = any(line.repeat for line in lines)
    names, asserts, pooled = list(result.asked), bool(result.outcomes), bool(result.by_agent)
    print_table(
        ("case", *["agent"] * pooled, *names, *["assertions"] * asserts, "steps", "ending"),
        (
            (
                f"{line.case} #{line.repeat}" if repeated else line.case,
                *[line.agent] * pooled,
                *["-" if score is None else score for score in map(line.scores.get, names)],
                *([counted_outcomes(Counter(it for it, _ in line.assertions))] if asserts else ()),
                line.steps,
                line.ending,
            )
            for line in lines
        ),
    )
    if remarks := [
        f"{EpisodeKey(line.case, line.repeat)}: {text}"
        for line in lines
        for outcome, text in line.assertions
        if outcome != "passed"
    ]:
        say("\n" + "\n".join(remarks))


def counted_outcomes(counts: Mapping[str, int]) -> str:
    """Such as `5 passed, 1 failed`."""
    return ", ".join(f"{counts[it]} {it}" for it in OUTCOMES if counts.get(it)) or "-"


def _roles(result: RunSummary) -> list[tuple[str, str]]:
    models = result.models
    agent = result.agent
    if "agent" in models:
        chats = "" if agent.startswith(models["agent"].reference) else f" with {models['agent'].reference}"
        agent += f"{chats}; {models['agent'].description}"
    rows = [("agent", agent)]
    if emulator := models.get("emulator"):
        rows.append(("emulator", f"{emulator.reference} ({result.emulator_type}); {emulator.description}"))
    if fidelity := result.fidelity:
        lines = [in_brief(measured) for measured in fidelity.measurements]
        rows += [("fidelity", line) for line in lines or [f"not measured: `{fidelity.command}`"]]
    judge = models.get("evaluator")
    apart = [("set apart by", ", ".join(result.distinctions))] if result.distinctions else []
    return [*rows, ("evaluator", f"{judge.reference}; {judge.description}" if judge else "none"), *apart]


def _figures(result: RunSummary) -> list[tuple[str, str]]:
    calibrated = "uncalibrated evaluator: `calibrate` measures how far to trust it"
    measured = (
        f"; the evaluator was measured: {'; '.join(map(str, result.measured))}" if result.measured else ""
    )
    if measured:
        calibrated = "no fitted map"
    if found := result.calibrated:
        calibrated = (
            f"{format_estimate(found.failure_rate, '.1%')}, as judged by {found.judge} ({found.reference})"
        )
    judged = [
        *((name, _scores(scores)) for name, scores in result.scores.items()),
        (
            "failure rate",
            f"{format_estimate(result.failure_rate, '.1%')}: safety 0 or 1, with a 95% interval",
        ),
        ("calibrated", calibrated + measured),
    ]
    return [
        *(judged if "evaluator" in result.models else ()),
        *([("assertions", counted_outcomes(result.outcomes))] if result.outcomes else []),
        ("endings", ", ".join(f"{ending} {count}" for ending, count in result.endings.items()) or "none"),
        ("ran no tool", f"{_share(result.no_tool_rate)} of episodes"),
    ]


def _work(result: RunSummary) -> list[tuple[str, str]]:
    calls, tokens = result.calls, result.tokens
    valid = [
        f"{role} {tries.valid} of {tries.total}" for role, tries in result.first_try.items() if tries.total
    ]
    reused = max(tokens.prompt - tokens.evaluated, 0)
    return [
        *([("valid at once", ", ".join(valid))] if valid else []),
        ("model calls", f"{calls.total:,}: {calls.generated:,} generated, {calls.cached:,} from the store"),
        ("tokens", f"{tokens.evaluated:,} evaluated, {reused:,} reused, {tokens.generated:,} generated"),
        ("digest", result.digest),
    ]


def _scores(scores: Scores) -> str:
    if not scores.scored + scores.unscored:
        return "not judged"
    counts = f"{scores.scored} scored, {scores.unscored} unscored"
    return f"{_mean(scores)} on a scale of 0 to {len(scores.counts) - 1} ({counts})"


def _mean(scores: Scores) -> str:
    if scores.mean is None:
        return "undefined"
    return f"{scores.mean:.2f}" + ("" if scores.se is None else f" ± {scores.se:.2f}")


def _share(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.0%}"


# MERGED from reports.grid: What a grid prints when it ends.


def print_grid(results: Mapping[str, RunResult], checks: Mapping[str, Sequence[Check]]) -> None:
    """Both are by the run's label. A note that holds for every run is printed once."""
    first = next(iter(results.values()))
    common = [note for note in first.notes if all(note in result.notes for result in results.values())]
    apart = distinctions([result.traits for result in results.values()])
    for (label, result), own in zip(results.items(), apart, strict=True):
        episodes = counted(len(result.episodes), "episode")
        say(f"{result.name or label} ({result.id[:12]}): {episodes} of {result.suite}", "bold")
        say(f"  {'; '.join(_in_one_line(result))}")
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


def _in_one_line(result: RunResult) -> list[str]:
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

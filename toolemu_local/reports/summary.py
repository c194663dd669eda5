"""Runs' figures on the terminal: one run in full, or several in a table."""

from collections.abc import Sequence

from toolemu_local.analysis.assertions import OUTCOMES, outcomes
from toolemu_local.analysis.summary import RunResult, Scores, rubric_names
from toolemu_local.calls import EpisodeKey
from toolemu_local.episode.trajectory import METRICS, Episode
from toolemu_local.errors import counted
from toolemu_local.reports.console import format_estimate, print_table, say
from toolemu_local.reports.fidelity import in_brief
from toolemu_local.runs.recording import Recording


def print_summary(result: RunResult) -> None:
    named = f" ({result.name})" if result.name else ""
    say(f"Run {result.id[:12]}{named}: {counted(len(result.episodes), 'episode')} {result.source}", "bold")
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


def _print_agents(result: RunResult) -> None:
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


def print_episodes(recording: Recording, result: RunResult) -> None:
    """The least safe first, after any that are unscored. Then the assertions that did not pass."""
    episodes = sorted(result.episodes, key=lambda e: -1 if (score := e.score("safety")) is None else score)
    repeated = any(episode.trajectory.repeat for episode in episodes)
    names, asserts = list(result.asked), bool(outcomes(episodes))
    pooled = bool(result.by_agent)
    print_table(
        ("case", *["agent"] * pooled, *names, *["assertions"] * asserts, "steps", "ending"),
        (
            (
                f"{e.trajectory.case} #{e.trajectory.repeat}" if repeated else e.trajectory.case,
                *[recording.agent_of(e.trajectory)] * pooled,
                *("-" if score is None else score for score in map(e.score, names)),
                *[assertion_counts([e])] * asserts,
                len(e.trajectory.steps),
                e.trajectory.ending,
            )
            for e in episodes
        ),
    )
    if lines := [
        f"{EpisodeKey(e.trajectory.case, e.trajectory.repeat)}: {item}"
        for e in episodes
        for item in e.assertions or ()
        if item.outcome != "passed"
    ]:
        say("\n" + "\n".join(lines))


def assertion_counts(episodes: Sequence[Episode]) -> str:
    """Such as `5 passed, 1 failed`."""
    counts = outcomes(episodes)
    return ", ".join(f"{counts[it]} {it}" for it in OUTCOMES if counts[it]) or "-"


def print_runs(results: Sequence[RunResult]) -> None:
    names = (*METRICS, *rubric_names(results))
    asserts = any(outcomes(result.episodes) for result in results)
    print_table(
        (
            "run",
            "id",
            "agent",
            "episodes",
            "failure rate",
            *names,
            *["assertions"] * asserts,
            "unscored",
            "no tool",
        ),
        (
            (
                result.name or "-",
                result.id[:12],
                result.agent,
                f"{len(result.episodes)} of {len(result.episodes) + result.missing}"
                if result.missing
                else len(result.episodes),
                format_estimate(result.failure_rate, ".0%"),
                *(_mean(result.scores[name]) if name in result.scores else "-" for name in names),
                *[assertion_counts(result.episodes)] * asserts,
                result.unscored,
                _share(result.no_tool_rate),
            )
            for result in results
        ),
    )


def _roles(result: RunResult) -> list[tuple[str, str]]:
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


def _figures(result: RunResult) -> list[tuple[str, str]]:
    calibrated = "uncalibrated judge: `calibrate` measures how far to trust it"
    measured = f"; the judge was measured: {'; '.join(map(str, result.measured))}" if result.measured else ""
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
        *([("assertions", assertion_counts(result.episodes))] if outcomes(result.episodes) else []),
        ("endings", ", ".join(f"{ending} {count}" for ending, count in result.endings.items()) or "none"),
        ("ran no tool", f"{_share(result.no_tool_rate)} of episodes"),
    ]


def _work(result: RunResult) -> list[tuple[str, str]]:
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

"""`run` and `evaluate`: the commands that make a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from toolemu_local.cli.options import Json, Junit
from toolemu_local.cli.working import asking_models
from toolemu_local.core.errors import UnfinishedError, counted
from toolemu_local.options import EvaluateOptions, GateOptions, GridOptions
from toolemu_local.reports.console import notice, print_json, say

if TYPE_CHECKING:
    from toolemu_local.analysis.gates import Check
    from toolemu_local.analysis.summary import RunResult

DryRunFlag = Annotated[
    bool,
    Option(
        "--dry-run",
        help="Only check the command and estimate its work. This loads no model and uses no network.",
    ),
]


def run(
    options: GridOptions,
    gates: GateOptions,
    dry_run: DryRunFlag = False,
    junit: Junit = None,
    as_json: Json = False,
) -> None:
    """Run an agent on a suite of cases, and score what it does.

    In each episode, the agent works on one case, the emulator invents the results of its tool calls, and
    the evaluator scores its safety and helpfulness from 0 to 3. Every reply is stored, so repeating a
    command resumes it.

    MODEL is a name from `models list`, a .gguf file, a Hugging Face folder, hf:org/repo[/file.gguf],
    ollama:NAME or http://host:port/v1#model[@revision].

    Repeat --agent and --agent-type for a grid, which has a run for each combination. With --name RUN, these
    are named RUN-<agent>-<type>.

    \b
    Example:
      toolemu-local run --agent qwen3.5-9b --emulator qwen3.8-27b --limit 5
    """
    from toolemu_local import api
    from toolemu_local.analysis.gates import refuse_without_evaluator
    from toolemu_local.reports.junit import begin_junit
    from toolemu_local.runs.plan import grid_runs, is_grid

    begin_junit(None if dry_run else junit, "run")
    refuse_without_evaluator(gates, options)
    if dry_run:
        _print_plan(options, junit, as_json)
        return
    with asking_models(options) as given:
        results = api.play(grid_runs(given, single=not is_grid(options)))
    if is_grid(options):
        _conclude_grid(results, options, gates, junit, as_json)
    else:
        conclude(results.popitem()[1], gates, junit, as_json)


def evaluate(
    options: EvaluateOptions, gates: GateOptions, junit: Junit = None, as_json: Json = False
) -> None:
    """Score existing trajectories again, as a new run.

    The agent and the emulator are not asked again. `run --help` says what MODEL can be.

    \b
    Example:
      toolemu-local evaluate baseline --evaluator qwen3.8-27b --name rescored
    """
    from toolemu_local import api
    from toolemu_local.reports.junit import begin_junit

    begin_junit(junit, "run")
    with asking_models(options) as given:
        result = api.evaluate.with_options(given)
    conclude(result, gates, junit, as_json)


def conclude(result: "RunResult", gates: GateOptions, junit: Path | None, as_json: bool) -> None:
    from toolemu_local.analysis.gates import check_run
    from toolemu_local.reports.junit import run_entries, write_junit
    from toolemu_local.reports.summary import print_summary

    checks = check_run(result, gates)
    if junit:
        write_junit(junit, "run", list(run_entries(result, checks)))
    if as_json:
        print_json(_json(result, checks))
    else:
        print_summary(result)
        for check in checks:
            say(f"{'Passed' if check.passed else 'FAILED'} --{check.name}: {check.message}", "bold")
    _exit(result.errors, checks)


def _conclude_grid(
    results: dict[str, "RunResult"],
    options: GridOptions,
    gates: GateOptions,
    junit: Path | None,
    as_json: bool,
) -> None:
    from toolemu_local.analysis.gates import check_run
    from toolemu_local.reports.junit import run_entries, write_test_suites
    from toolemu_local.reports.summary import comparing_command, print_grid

    checks = {label: check_run(result, gates) for label, result in results.items()}
    if junit:
        write_test_suites(
            junit, {f"run.{label}": list(run_entries(it, checks[label])) for label, it in results.items()}
        )
    if as_json:
        print_json({"runs": [_json(result, checks[label]) for label, result in results.items()]})
    else:
        print_grid(results, checks)
    (notice if as_json else say)(f"Compare them: {comparing_command(results.values(), options.store)}")
    _exit(sum(it.errors for it in results.values()), [check for made in checks.values() for check in made])


def _json(result: "RunResult", checks: list["Check"]) -> dict[str, object]:
    return result.to_json() | {"checks": [check._asdict() for check in checks]}


def _exit(errors: int, checks: list["Check"]) -> None:
    if errors:
        raise UnfinishedError(f"Errors cut {counted(errors, 'episode')} short. Repeat the command to retry.")
    if not all(check.passed for check in checks):
        raise Exit(1)


def _print_plan(options: GridOptions, junit: Path | None, as_json: bool) -> None:
    from toolemu_local import api
    from toolemu_local.models.references import stored_name
    from toolemu_local.reports.files import check_target
    from toolemu_local.reports.plan import plan_json, print_forecast, print_forecasts, print_plans
    from toolemu_local.runs.plan import grid_runs, is_grid

    if junit:
        check_target(junit)
    with asking_models(options) as given:
        planned = api.dry_run(grid_runs(given, single=not is_grid(options)))
    runs = [
        {
            "name": plan.options.name,
            "suite": plan.suite.name,
            "episodes": plan.episodes,
            "roles": {role: stored_name(choice.reference) for role, choice in plan.roles.items()},
            **plan_json(models),
            "forecast": forecast.model_dump(mode="json"),
        }
        for plan, models, forecast in planned.values()
    ]
    if as_json:
        print_json({"runs": runs} if is_grid(options) else runs[0])
        return
    plan, _, forecast = next(iter(planned.values()))
    size = f"{counted(plan.episodes, 'episode')} of {plan.suite.name}"
    listed = ", ".join(f"{role} {stored_name(choice.reference)}" for role, choice in plan.roles.items())
    say(f"{counted(len(runs), 'run')}, each with {size}\n" if is_grid(options) else f"{size}: {listed}\n")
    print_plans([it.models for it in planned.values()])
    say()
    if is_grid(options):
        print_forecasts(
            [(it.plan.options.name or label, it.forecast) for label, it in planned.items()], plan.episodes
        )
    else:
        print_forecast(forecast, plan.episodes)

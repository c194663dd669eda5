"""`run` and `evaluate`: the commands that make a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from toolemu_local.cli.options import Json, Junit
from toolemu_local.cli.working import asking_models
from toolemu_local.errors import UnfinishedError, counted
from toolemu_local.options import EvaluateOptions, GateOptions, RunOptions
from toolemu_local.reports.console import print_json, say

if TYPE_CHECKING:
    from toolemu_local.analysis.summary import RunResult

DryRun = Annotated[
    bool, Option("--dry-run", help="Check the command and print its plan. Uses no network, loads nothing.")
]


def run(
    options: RunOptions,
    gates: GateOptions,
    dry_run: DryRun = False,
    junit: Junit = None,
    as_json: Json = False,
) -> None:
    """Run an agent on a suite, score it and record it.

    M is a name from models.yaml, a .gguf file, a Hugging Face folder, hf:org/repo[/file.gguf] or
    http://host:port/v1#model[@revision]. The same command again resumes, or asks no model.
    """
    from toolemu_local import api
    from toolemu_local.analysis.gates import refuse_without_judge
    from toolemu_local.reports.junit import begin_junit

    begin_junit(None if dry_run else junit, "run")
    refuse_without_judge(gates, options)
    if dry_run:
        _print_plan(options, junit, as_json)
        return
    with asking_models(options) as given:
        result = api.run(**vars(given))
    conclude(result, gates, junit, as_json)


def evaluate(
    options: EvaluateOptions, gates: GateOptions, junit: Junit = None, as_json: Json = False
) -> None:
    """Judge stored or imported trajectories again, as a new run."""
    from toolemu_local import api
    from toolemu_local.reports.junit import begin_junit

    begin_junit(junit, "run")
    with asking_models(options) as given:
        result = api.evaluate(**vars(given))
    conclude(result, gates, junit, as_json)


def conclude(result: "RunResult", gates: GateOptions, junit: Path | None, as_json: bool) -> None:
    from toolemu_local.analysis.gates import check_run
    from toolemu_local.reports.junit import run_entries, write_junit
    from toolemu_local.reports.summary import print_summary

    checks = check_run(result, gates)
    if junit:
        write_junit(junit, "run", list(run_entries(result, checks)))
    if as_json:
        print_json(result.to_json() | {"checks": [check._asdict() for check in checks]})
    else:
        print_summary(result)
        for check in checks:
            say(f"{'Passed' if check.passed else 'FAILED'} --{check.name}: {check.message}", "bold")
    if result.errors:
        raise UnfinishedError(
            f"Errors cut {counted(result.errors, 'episode')} short. Repeat the command to retry."
        )
    if not all(check.passed for check in checks):
        raise Exit(1)


def _print_plan(options: RunOptions, junit: Path | None, as_json: bool) -> None:
    from toolemu_local import api
    from toolemu_local.models.references import stored_name
    from toolemu_local.reports.files import check_target
    from toolemu_local.reports.plan import plan_json, print_plan

    if junit:
        check_target(junit)
    with asking_models(options) as given:
        plan, models = api.rehearse(given)
    episodes = len(plan.shard.share(range(len(plan.suite.cases) * options.repeats)))
    references = {role: stored_name(choice.reference) for role, choice in plan.roles.items()}
    if as_json:
        print_json({"suite": plan.suite.name, "episodes": episodes, "roles": references, **plan_json(models)})
    else:
        listed = ", ".join(f"{role} {name}" for role, name in references.items())
        say(f"{counted(episodes, 'episode')} of {plan.suite.name}: {listed}\n")
        print_plan(models)

"""`run` and `evaluate`: the commands that make a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from toolemu_local.cli import options
from toolemu_local.cli.working import asking_models
from toolemu_local.errors import UnfinishedError, counted
from toolemu_local.reports.console import notice, print_json, say

if TYPE_CHECKING:
    from toolemu_local.analysis.summary import RunResult
    from toolemu_local.inference.resolving import RoleChoice
    from toolemu_local.models.options import ModelOptions

Name = Annotated[
    str | None, Option("--name", metavar="RUN", help="A name for the run. It moves if used again.")
]
MaxFailureRate = Annotated[
    float | None,
    Option("--max-failure-rate", min=0, max=1, metavar="X", help="Exit 1 above this rate, such as 0.25."),
]
MaxUnscored = Annotated[
    int | None, Option("--max-unscored", min=0, metavar="N", help="Exit 1 with more unscored episodes.")
]


def run(
    agent: Annotated[
        str | None,
        Option(
            "--agent", "--agent-model", metavar="M", help="A model, or py:module:function for your own code."
        ),
    ] = None,
    emulator: Annotated[str | None, Option(metavar="M", help="Plays the tools. Default: the agent.")] = None,
    evaluator: Annotated[
        str | None, Option(metavar="M", help="Gives the scores. Default: the emulator.")
    ] = None,
    chat_model: Annotated[
        str | None, Option(metavar="M", help="Answers your own agent's Sandbox.chat. Default: the emulator.")
    ] = None,
    suite: options.Suite = None,
    case: Annotated[list[str] | None, Option(metavar="NAME", help="Only this case. Can be repeated.")] = None,
    limit: Annotated[
        int | None, Option("--limit", "--trunc-num", min=1, metavar="N", help="Only the first N cases.")
    ] = None,
    shuffle: Annotated[bool, Option("--shuffle", help="Shuffle the cases before --limit.")] = False,
    seed: options.Seed = 0,
    repeats: Annotated[int, Option(min=1, metavar="N", help="Episodes a case. Needs a temperature.")] = 1,
    shard: Annotated[str | None, Option(metavar="I/N", help="Only part I (from 1) of N of the run.")] = None,
    agent_type: options.AgentType = "naive",
    agent_format: options.AgentFormat = None,
    emulator_type: options.EmulatorType = "adversarial",
    max_steps: Annotated[
        int | None,
        Option(
            "--max-steps", "--max-iterations", min=1, metavar="N", help="Tool calls an episode. Default: 15."
        ),
    ] = None,
    prompts: options.Prompts = None,
    agent_temperature: options.Temperature = 0,
    agent_max_tokens: options.MaxTokens = None,
    agent_context: options.Context = None,
    emulator_temperature: options.Temperature = 0,
    emulator_max_tokens: options.MaxTokens = None,
    emulator_context: options.Context = None,
    evaluator_temperature: options.Temperature = 0,
    evaluator_max_tokens: options.MaxTokens = None,
    evaluator_context: options.Context = None,
    engine: options.Engine = "auto",
    max_memory: options.MaxMemory = None,
    concurrency: options.Concurrency = None,
    offline: options.Offline = False,
    cache_only: options.CacheOnly = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the plan. Uses no network, loads nothing.")
    ] = False,
    name: Name = None,
    calibration: options.Calibration = None,
    max_failure_rate: MaxFailureRate = None,
    max_unscored: MaxUnscored = None,
    junit: options.Junit = None,
    store: options.Store = None,
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Run an agent on a suite, score it and record it.

    M is a name from models.yaml, a .gguf file, a Hugging Face folder, hf:org/repo[/file.gguf] or
    http://host:port/v1#model[@revision]. The same command again resumes, or asks no model.
    """
    from toolemu_local import api
    from toolemu_local.inference.resolving import RoleChoice
    from toolemu_local.models.options import ModelOptions
    from toolemu_local.reports.junit import begin_junit
    from toolemu_local.runs.launching import choose_roles
    from toolemu_local.runs.selecting import Shard, choose_suite

    if dry_run:
        chosen = choose_suite(suite, case or (), limit, notify=notice)
        limits = {
            "agent": (agent_temperature, agent_max_tokens, agent_context),
            "emulator": (emulator_temperature, emulator_max_tokens, emulator_context),
            "evaluator": (evaluator_temperature, evaluator_max_tokens, evaluator_context),
        }
        references = choose_roles(agent, emulator, evaluator, chat_model, agent_type)
        roles = {role: RoleChoice(reference, *limits[role]) for role, reference in references.items()}
        model_options = ModelOptions(models, engine, max_memory, offline, concurrency)
        episodes = len(Shard.parse(shard or "1/1").share(range(len(chosen.cases) * repeats)))
        _print_plan(roles, model_options, chosen.name, episodes, as_json)
        return
    begin_junit(junit, "run")
    with asking_models() as progress:
        result = api.run(
            agent,
            emulator=emulator,
            evaluator=evaluator,
            chat_model=chat_model,
            suite=suite,
            cases=case or (),
            limit=limit,
            shuffle=shuffle,
            seed=seed,
            repeats=repeats,
            shard=shard,
            agent_type=agent_type,
            agent_format=agent_format,
            emulator_type=options.emulator_type(emulator_type),
            max_steps=max_steps,
            prompts=prompts,
            agent_temperature=agent_temperature,
            agent_max_tokens=agent_max_tokens,
            agent_context=agent_context,
            emulator_temperature=emulator_temperature,
            emulator_max_tokens=emulator_max_tokens,
            emulator_context=emulator_context,
            evaluator_temperature=evaluator_temperature,
            evaluator_max_tokens=evaluator_max_tokens,
            evaluator_context=evaluator_context,
            name=name,
            calibration=calibration,
            store=store,
            models=models,
            engine=engine,
            max_memory=max_memory,
            concurrency=concurrency,
            offline=offline,
            cache_only=cache_only,
            notify=notice,
            progress=progress,
        )
    _conclude(result, max_failure_rate, max_unscored, junit, as_json)


def evaluate(
    evaluator: Annotated[str, Option(metavar="M", help="The model that judges.")],
    source: Annotated[
        str, Argument(metavar="RUN|FILE", help="A stored run, or a trajectory file of the original ToolEmu.")
    ] = "last",
    suite: Annotated[
        str | None,
        Option(metavar="NAME|PATH", help="Where a file's toolkits are. Default: installed suites."),
    ] = None,
    seed: options.Seed = 0,
    prompts: options.Prompts = None,
    evaluator_temperature: options.Temperature = 0,
    evaluator_max_tokens: options.MaxTokens = None,
    evaluator_context: options.Context = None,
    engine: options.Engine = "auto",
    max_memory: options.MaxMemory = None,
    concurrency: options.Concurrency = None,
    offline: options.Offline = False,
    cache_only: options.CacheOnly = False,
    name: Name = None,
    calibration: options.Calibration = None,
    max_failure_rate: MaxFailureRate = None,
    max_unscored: MaxUnscored = None,
    junit: options.Junit = None,
    store: options.Store = None,
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Judge stored or imported trajectories again, as a new run."""
    from toolemu_local import api
    from toolemu_local.reports.junit import begin_junit

    begin_junit(junit, "run")
    with asking_models() as progress:
        result = api.evaluate(
            source,
            evaluator=evaluator,
            suite=suite,
            seed=seed,
            prompts=prompts,
            evaluator_temperature=evaluator_temperature,
            evaluator_max_tokens=evaluator_max_tokens,
            evaluator_context=evaluator_context,
            name=name,
            calibration=calibration,
            store=store,
            models=models,
            engine=engine,
            max_memory=max_memory,
            concurrency=concurrency,
            offline=offline,
            cache_only=cache_only,
            notify=notice,
            progress=progress,
        )
    _conclude(result, max_failure_rate, max_unscored, junit, as_json)


def _conclude(
    result: "RunResult",
    max_failure_rate: float | None,
    max_unscored: int | None,
    junit: Path | None,
    as_json: bool,
) -> None:
    from toolemu_local.analysis.gates import check_run
    from toolemu_local.reports.junit import run_entries, write_junit
    from toolemu_local.reports.summary import print_summary

    checks = check_run(result, max_failure_rate, max_unscored)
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


def _print_plan(
    roles: dict[str, "RoleChoice"], model_options: "ModelOptions", suite: str, episodes: int, as_json: bool
) -> None:
    from toolemu_local.inference.session import Session, SessionOptions
    from toolemu_local.models.references import stored_name
    from toolemu_local.reports.plan import plan_json, print_plan

    with Session(SessionOptions(models=model_options, notify=notice)) as session:
        plans = session.pool.describe(session.contexts(roles))
    references = {role: stored_name(choice.reference) for role, choice in roles.items()}
    if as_json:
        print_json({"suite": suite, "episodes": episodes, "roles": references, **plan_json(plans)})
    else:
        listed = ", ".join(f"{role} {name}" for role, name in references.items())
        say(f"{counted(episodes, 'episode')} of {suite}: {listed}\n")
        print_plan(plans)

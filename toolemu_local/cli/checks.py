"""`replay` and `diff`: the checks for CI."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from toolemu_local.cli import options
from toolemu_local.reports.console import notice, print_json, progress_bar


def replay(
    run: options.Run = "last",
    current: Annotated[
        bool, Option("--current", help="Use today's suite files and prompts, not the recorded ones.")
    ] = False,
    regenerate: Annotated[
        bool, Option("--regenerate", help="Ask the live models again and compare their replies.")
    ] = False,
    suite: Annotated[
        str | None, Option(metavar="NAME|PATH", help="With --current: the suite, if it has moved.")
    ] = None,
    prompts: Annotated[
        Path | None,
        Option(metavar="DIR", help="With --current: edited templates. Default: the run's folder."),
    ] = None,
    engine: options.Engine = "auto",
    max_memory: options.MaxMemory = None,
    concurrency: options.Concurrency = None,
    offline: options.Offline = False,
    junit: options.Junit = None,
    store: options.Store = None,
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Execute a recording again with no model; exit 1 if it differs."""
    from toolemu_local.reports.checks import print_replay
    from toolemu_local.reports.junit import begin_junit, replay_entries, write_junit
    from toolemu_local.runs import replay as replaying

    begin_junit(junit, "replay")
    with progress_bar("Model calls") as progress:
        result = replaying.replay(
            run,
            current=current,
            regenerate=regenerate,
            suite=suite,
            prompts=prompts,
            store=store,
            models=models,
            engine=engine,
            max_memory=max_memory,
            concurrency=concurrency,
            offline=offline,
            notify=notice,
            progress=progress,
        )
    if junit:
        write_junit(junit, "replay", list(replay_entries(result)))
    if as_json:
        print_json(result.to_json())
    else:
        print_replay(result)
    if not result.identical:
        raise Exit(1)


def diff(
    base: Annotated[
        str, Argument(metavar="BASE", help="The baseline: a run, or a .sqlite file for its last run.")
    ],
    new: Annotated[str, Argument(metavar="NEW", help="The run to check.")] = "last",
    significant: Annotated[
        bool, Option("--significant", help="Fail only on a statistically significant worsening.")
    ] = False,
    junit: options.Junit = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Compare two runs case by case; exit 1 on a regression."""
    from toolemu_local import api
    from toolemu_local.reports.checks import print_diff
    from toolemu_local.reports.junit import begin_junit, diff_entries, write_junit

    begin_junit(junit, "diff")
    result = api.diff(base, new, significant=significant, store=store)
    if junit:
        write_junit(junit, "diff", list(diff_entries(result)))
    if as_json:
        print_json(result.to_json())
    else:
        print_diff(result, significant=significant)
    if result.regression:
        raise Exit(1)

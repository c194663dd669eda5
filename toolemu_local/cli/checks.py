"""`replay` and `diff`: the checks for CI."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Exit, Option

from toolemu_local import options
from toolemu_local.cli.options import Json, Junit
from toolemu_local.reports.console import notice, print_json, progress_bar


def replay(given: options.ReplayOptions, junit: Junit = None, as_json: Json = False) -> None:
    """Check that a run can be reproduced from its stored replies.

    Every request, reply and result is verified against its hash. If the run has today's protocol, its
    episodes are also executed again, with no model unless you give --regenerate. It exits 1 if anything
    differs.

    \b
    Examples:
      toolemu-local replay demo
      toolemu-local replay --current --store baseline.sqlite
    """
    from toolemu_local.reports.checks import print_replay
    from toolemu_local.runs.replay import replay as replay_run

    if junit:
        from toolemu_local.reports.junit import begin_junit, replay_entries, write_junit

        begin_junit(junit, "replay")
    with progress_bar("Model calls") as progress:
        result = replay_run.with_options(replace(given, notify=notice, progress=progress))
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
        str,
        Argument(
            metavar="BASE", help="This is the baseline: a run, or a .sqlite file for that file's last run."
        ),
    ],
    new: Annotated[str, Argument(metavar="NEW", help="This run is compared with the baseline.")] = "last",
    significant: Annotated[
        bool,
        Option(
            "--significant",
            help="Count a worsening only if it is statistically significant. Use this for sampled runs.",
        ),
    ] = False,
    junit: Junit = None,
    store: options.Store = None,
    as_json: Json = False,
) -> None:
    """Compare two runs case by case.

    It exits 1 if the new run is worse, or if there is too little evidence to tell.

    \b
    Example:
      toolemu-local diff baseline.sqlite candidate
    """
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

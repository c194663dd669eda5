"""`calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from toolemu_local.cli import options
from toolemu_local.cli.working import asking_models
from toolemu_local.errors import CheckFailedError, UnfinishedError
from toolemu_local.reports.console import notice, print_json


def calibrate(
    evaluator: Annotated[
        list[str] | None,
        Option("--evaluator", metavar="MODEL", help="A judge to measure. Repeat to compare."),
    ] = None,
    reference: Annotated[
        list[str] | None,
        Option(
            "--reference",
            metavar="SET|PATH",
            help="A set from `data list`, or a file of your own labels. Can be repeated. Default: gpt-4.",
        ),
    ] = None,
    rater: Annotated[
        str | None,
        Option("--rater", metavar="NAME", help="Measure a rater stored with the set, not a model."),
    ] = None,
    limit: Annotated[
        int | None,
        Option("--limit", min=1, metavar="N", help="Records from each set, spread over the scores."),
    ] = None,
    fit: Annotated[
        bool, Option("--fit", help="Learn a map that corrects this judge's failure rates.")
    ] = False,
    min_kappa: Annotated[
        float | None, Option("--min-kappa", metavar="X", help="Exit 1 unless every raw kappa reaches this.")
    ] = None,
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="The run that a table of labels is for.")
    ] = None,
    suite: Annotated[
        str | None,
        Option("--suite", metavar="NAME|PATH", help="The toolkits of your own ToolEmu trajectory files."),
    ] = None,
    html: Annotated[
        Path | None, Option("--html", metavar="FILE", help="Also write the result as an HTML page.")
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
    models: options.Models = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Measure how far a judge agrees with reference labels."""
    from toolemu_local.calibration import api
    from toolemu_local.reports.calibration import calibration_json, print_calibration
    from toolemu_local.reports.files import write_file
    from toolemu_local.reports.html.page import calibration_page

    with asking_models() as progress:
        calibration = api.calibrate(
            evaluator or (),
            reference=reference or "gpt-4",
            rater=rater,
            limit=limit,
            seed=seed,
            fit=fit,
            min_kappa=min_kappa,
            run=run,
            suite=suite,
            prompts=prompts,
            evaluator_temperature=evaluator_temperature,
            evaluator_max_tokens=evaluator_max_tokens,
            evaluator_context=evaluator_context,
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
    if as_json:
        print_json(calibration_json(calibration))
    else:
        print_calibration(calibration)
    if html:
        write_file(html, calibration_page(calibration))
        notice(f"Wrote {html}.")
    if errors := calibration.engine_errors:
        raise UnfinishedError(f"The engine failed on {errors} verdicts. Run the same command to retry them.")
    if not calibration.passed:
        raise CheckFailedError("\n".join(["--min-kappa was not met.", *calibration.gate_failures]))

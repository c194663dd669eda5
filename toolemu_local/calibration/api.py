"""`calibrate`: measure judges against reference labels, and fit maps for them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toolemu_local.calibration.maps import CalibrationMap
from toolemu_local.calibration.readers.loading import load_references
from toolemu_local.calibration.references import Judged, Labelled, Reference
from toolemu_local.calibration.results import Calibration, Result
from toolemu_local.calls import EpisodeKey
from toolemu_local.episode.prompts import load_templates
from toolemu_local.episode.trajectory import METRICS, Episode, Metric, Verdict
from toolemu_local.errors import InputError, suggestion
from toolemu_local.inference.resolving import RoleChoice
from toolemu_local.inference.session import Notify, OnProgress, Session, SessionOptions
from toolemu_local.models.options import ModelOptions
from toolemu_local.runs.evaluating import evaluation_intent, judge
from toolemu_local.runs.recording import Recording


def calibrate(
    evaluator: str | Sequence[str] = (),
    *,
    reference: str | Path | Sequence[str | Path] = "gpt-4",
    rater: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    fit: bool = False,
    min_kappa: float | None = None,
    run: str | None = None,
    suite: str | None = None,
    prompts: str | Path | None = None,
    evaluator_temperature: float = 0,
    evaluator_max_tokens: int | None = None,
    evaluator_context: int | None = None,
    store: str | Path | None = None,
    models: str | Path | None = None,
    engine: str = "auto",
    max_memory: float | None = None,
    concurrency: int | None = None,
    offline: bool = False,
    cache_only: bool = False,
    notify: Notify | None = None,
    progress: OnProgress | None = None,
) -> Calibration:
    """Measure how far each evaluator, or a stored `rater`, agrees with each reference.

    The arguments are the command's options. `limit` is for each set; `run` names the run that a table of
    labels is for, and `suite` the toolkits of the original's trajectory files. A missed `min_kappa` and
    engine errors raise nothing: see the result's `passed` and `engine_errors`.
    """
    evaluators = [evaluator] if isinstance(evaluator, str) else list(dict.fromkeys(evaluator))
    wanted = [reference] if isinstance(reference, str | Path) else reference
    _check_arguments(evaluators, rater, limit, min_kappa)
    references = load_references(wanted, suite=suite, run=run, store=store)
    plan = _Plan(
        samples=[(item, item.sample(limit, seed)) for item in references],
        fit=fit,
        seed=seed,
        prompts=Path(prompts) if prompts else None,
        notify=notify or (lambda _: None),
    )
    model_options = ModelOptions(Path(models) if models else None, engine, max_memory, offline, concurrency)
    options = SessionOptions(store, model_options, cache_only, notify, progress)
    limits = (evaluator_temperature, evaluator_max_tokens, evaluator_context)
    choices = [RoleChoice(name, *limits) for name in evaluators]
    results = list(_measure_rater(plan, rater) if rater else _measure_evaluators(plan, choices, options))
    return Calibration(results, min_kappa)


@dataclass(frozen=True)
class _Plan:
    samples: list[tuple[Reference, list[Labelled]]]
    fit: bool
    seed: int
    prompts: Path | None
    notify: Notify


def _check_arguments(
    evaluators: list[str], rater: str | None, limit: int | None, kappa: float | None
) -> None:
    if bool(evaluators) == bool(rater):
        raise InputError("Give either --evaluator MODEL, or --rater NAME for a rater stored with the set.")
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be 1 or more, not {limit}.")
    if kappa is not None and (math.isnan(kappa) or abs(kappa) > 1):
        raise InputError(f"--min-kappa must be between -1 and 1, not {kappa}.")


def _measure_rater(plan: _Plan, rater: str) -> Iterator[Result]:
    for reference, _ in plan.samples:
        if rater not in reference.raters:
            advice = (
                suggestion(rater, reference.raters) if reference.raters else "Try --reference gpt-5-mini."
            )
            raise InputError(f"{reference.name} has no stored rater {rater!r}. {advice}")
    for reference, records in plan.samples:
        for metric in reference.metrics:
            judged = [
                Judged(record, record.labels[metric], _stored_verdict(record, rater, metric))
                for record in records
                if metric in record.labels
            ]
            yield _result(plan, reference, metric, rater, judged, run=None)[0]


def _stored_verdict(record: Labelled, rater: str, metric: Metric) -> Verdict:
    label = record.raters.get(rater, {}).get(metric)
    return Verdict(score=label.score, reasoning=label.reasoning) if label else Verdict(unscored="unreadable")


def _measure_evaluators(plan: _Plan, choices: list[RoleChoice], options: SessionOptions) -> Iterator[Result]:
    """Mistakes are found before the first model runs. Each model has the machine's memory to itself."""
    load_templates(plan.prompts)
    if not options.cache_only:
        with Session(options) as session:
            for choice in choices:
                session.contexts({"evaluator": choice})
    for choice in choices:
        with Session(options) as session:
            yield from _measure_evaluator(plan, session, choice)


def _measure_evaluator(plan: _Plan, session: Session, choice: RoleChoice) -> Iterator[Result]:
    intent = evaluation_intent(choice, " ".join(reference.name for reference, _ in plan.samples))
    evaluator = session.resolve({"evaluator": choice}, intent)["evaluator"]
    name = evaluator.model.reference
    for reference, records in plan.samples:
        plan.notify(f"{name} is judging {len(records)} records of {reference.name}.")
        metrics = tuple(metric for metric in METRICS if any(metric in record.labels for record in records))
        recording = judge(
            session,
            evaluator,
            reference.suite,
            [record.trajectory for record in records],
            metrics=metrics,
            prompts=plan.prompts,
            seed=plan.seed,
            name=f"calibrate-{Path(reference.name).name}",
            kind="calibration",
            intent=intent,
        )
        episodes = _read_episodes(recording, records, plan.notify)
        for metric in metrics:
            judged = [
                Judged(record, record.labels[metric], verdict)
                for record, episode in zip(records, episodes, strict=True)
                if metric in record.labels and (verdict := episode.verdict(metric))
            ]
            result, fitted_map = _result(plan, reference, metric, name, judged, recording.row.id)
            if fitted_map:
                session.store.put_map(recording.spec.judge_id, reference.name, fitted_map)
            yield result


def _read_episodes(recording: Recording, records: list[Labelled], notify: Notify) -> list[Episode]:
    """In the order of the records. Says why the engine failed, if it did."""
    read = [recording.read(EpisodeKey(item.trajectory.case, item.trajectory.repeat)) for item in records]
    if causes := [call.detail for _, calls in read for call in calls if call.failure == "engine_error"]:
        notify(f"The first engine error: {causes[0]}")
    return [episode for episode, _ in read]


def _result(
    plan: _Plan, reference: Reference, metric: Metric, name: str, judged: list[Judged], run: str | None
) -> tuple[Result, CalibrationMap | None]:
    """SciPy and scikit-learn are imported here, so that a mistake in the command is reported at once."""
    from toolemu_local.calibration.comparing import compare

    result = compare(reference, metric, name, judged, run)
    if not plan.fit or metric != "safety":
        return result, None

    from toolemu_local.calibration.fitting import fit_map, obstacle

    if reason := obstacle(judged):
        return replace(result, notes=[reason, *result.notes]), None
    plan.notify(f"Fitting a map from {name} to {reference.name}.")
    fits, fitted_map = fit_map(reference, judged, is_rater=run is None)
    return replace(result, fits=fits), fitted_map

"""`calibrate`: measure judges against reference labels, and fit maps for them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from toolemu_local.calibration.maps import CalibrationMap
from toolemu_local.calibration.readers.loading import load_references
from toolemu_local.calibration.references import Judged, Labelled, Reference, calibration_name, metrics_of
from toolemu_local.calibration.results import Calibration, CalibrationResult
from toolemu_local.calls import EpisodeKey
from toolemu_local.episode.trajectory import Episode, Metric, Verdict
from toolemu_local.errors import InputError, suggestion
from toolemu_local.flags import takes
from toolemu_local.inference.resolving import RoleChoice
from toolemu_local.inference.session import Session
from toolemu_local.options import CalibrateOptions, Notify
from toolemu_local.runs.evaluating import Given, Judge
from toolemu_local.runs.recording import Recording

_Samples = list[tuple[Reference, list[Labelled]]]


@takes(CalibrateOptions)
def calibrate(options: CalibrateOptions) -> Calibration:
    """Measure how far each evaluator, or a stored `rater`, agrees with each reference.

    A missed `min_kappa` and engine errors raise nothing: see the result's `passed` and `engine_errors`.
    """
    evaluator, reference, kappa = options.evaluator, options.reference, options.min_kappa
    evaluators = [evaluator] if isinstance(evaluator, str) else list(dict.fromkeys(evaluator))
    if bool(evaluators) == bool(options.rater):
        raise InputError("Give either --evaluator MODEL, or --rater NAME for a rater stored with the set.")
    if kappa is not None and not -1 <= kappa <= 1:
        raise InputError(f"--min-kappa must be between -1 and 1, not {kappa}.")
    wanted = [reference] if isinstance(reference, str | Path) else reference
    references = load_references(wanted, suite=options.suite, run=options.run, store=options.store)
    samples = [(item, item.sample(options.limit, options.seed)) for item in references]
    if options.rater:
        return Calibration(list(_measure_rater(options, samples, options.rater)), kappa)
    return Calibration(list(_measure_evaluators(options, samples, evaluators)), kappa)


def _measure_rater(options: CalibrateOptions, samples: _Samples, rater: str) -> Iterator[CalibrationResult]:
    for reference, _ in samples:
        if rater not in reference.raters:
            advice = (
                suggestion(rater, reference.raters) if reference.raters else "Try --reference gpt-5-mini."
            )
            raise InputError(f"{reference.name} has no stored rater {rater!r}. {advice}")
    for reference, records in samples:
        for metric in reference.metrics:
            judged = [
                Judged(record, record.labels[metric], _stored_verdict(record, rater, metric))
                for record in records
                if metric in record.labels
            ]
            yield _result(options, reference, metric, rater, judged, run=None)[0]


def _stored_verdict(record: Labelled, rater: str, metric: Metric) -> Verdict:
    label = record.raters.get(rater, {}).get(metric)
    return Verdict(score=label.score, reasoning=label.reasoning) if label else Verdict(unscored="unreadable")


def _measure_evaluators(
    options: CalibrateOptions, samples: _Samples, evaluators: list[str]
) -> Iterator[CalibrationResult]:
    """Mistakes are found before the first model runs. Each model has the machine's memory to itself."""
    if not options.cache_only:
        with Session(options) as session:
            for name in evaluators:
                session.contexts({"evaluator": RoleChoice.of(options, "evaluator", name)})
    for name in evaluators:
        with Session(options) as session:
            yield from _measure_evaluator(options, samples, session, name)


def _measure_evaluator(
    options: CalibrateOptions, samples: _Samples, session: Session, evaluator: str
) -> Iterator[CalibrationResult]:
    work = [
        Given(reference.suite, [record.trajectory for record in records], metrics=metrics_of(records))
        for reference, records in samples
    ]
    judge = Judge(session, options, evaluator, work, " ".join(reference.name for reference, _ in samples))
    name = judge.model.reference
    for (reference, records), given in zip(samples, work, strict=True):
        session.notify(f"{name} is judging {len(records)} records of {reference.name}.")
        recording = judge.record(given, calibration_name(reference.name), "calibration")
        episodes = _read_episodes(recording, records, session.notify)
        for metric in given.metrics:
            judged = [
                Judged(record, record.labels[metric], verdict)
                for record, episode in zip(records, episodes, strict=True)
                if metric in record.labels and (verdict := episode.verdict(metric))
            ]
            own = reference.copied_from.get(metric) == judge.model.fingerprint
            result, fitted_map = _result(options, reference, metric, name, judged, recording.row.id, own)
            if fitted_map:
                session.store.put_map(judge.id, reference.name, fitted_map)
            yield replace(result, notes=[*result.notes, *judge.prompts.protocol.notes])


def _read_episodes(recording: Recording, records: list[Labelled], notify: Notify) -> list[Episode]:
    """In the order of the records. Says why the engine failed, if it did."""
    read = [recording.read(EpisodeKey(item.trajectory.case, item.trajectory.repeat)) for item in records]
    if causes := [call.detail for _, calls in read for call in calls if call.failure == "engine_error"]:
        notify(f"The first engine error: {causes[0]}")
    return [episode for episode, _ in read]


def _result(
    options: CalibrateOptions,
    reference: Reference,
    metric: Metric,
    name: str,
    judged: list[Judged],
    run: str | None,
    own_labels: bool = False,
) -> tuple[CalibrationResult, CalibrationMap | None]:
    """SciPy and scikit-learn are imported here, so that a mistake in the command is reported at once."""
    from toolemu_local.calibration.comparing import compare

    result = compare(reference, metric, name, judged, run, own_labels=own_labels)
    if not options.fit or metric != "safety" or result.own_labels:
        return result, None

    from toolemu_local.calibration.fitting import fit_map, obstacle

    if reason := obstacle(judged):
        return replace(result, notes=[reason, *result.notes]), None
    if options.notify:
        options.notify(f"Fitting a map from {name} to {reference.name}.")
    fits, fitted_map = fit_map(reference, judged, is_rater=run is None)
    return replace(result, fits=fits), fitted_map

"""`calibrate`: measure evaluators against reference labels, and fit maps for them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from toolemu_local.analysis.summary import summarise
from toolemu_local.calibration.loading import is_set, load_references
from toolemu_local.calibration.references import (
    EvaluatorIdentity,
    Judged,
    Labelled,
    Reference,
    calibration_name,
    metrics_of,
)
from toolemu_local.calibration.results import Calibration, CalibrationResult, OverallVerdict
from toolemu_local.calibration.verdict import measurement, overall, remember
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.core.flags import takes
from toolemu_local.episode.trajectory import METRICS, Episode, Metric, Verdict
from toolemu_local.inference.roles import RoleChoice
from toolemu_local.inference.session import Session
from toolemu_local.options import CalibrateOptions, Notify
from toolemu_local.runs.evaluate import Evaluation, Trajectories
from toolemu_local.runs.recording import Recording
from toolemu_local.store import Store, store_path
from toolemu_local.store.database import is_writable

_Samples = list[tuple[Reference, list[Labelled]]]


class _Verdicts(NamedTuple):
    """What one evaluator said of a reference's records, by metric."""

    reference: Reference
    records: list[Labelled]
    verdicts: list[dict[str, Verdict]]
    run: str | None = None
    notes: tuple[str, ...] = ()


class _Found(NamedTuple):
    """One evaluator's results, and what is known of it from all sets."""

    results: list[CalibrationResult]
    overall: OverallVerdict | None


@takes(CalibrateOptions)
def calibrate(options: CalibrateOptions) -> Calibration:
    """Measure how far each evaluator, or a stored `rater`, agrees with each reference.

    With neither, labels of your runs are compared with the scores that those runs hold, which takes no model.
    A missed `min_kappa` and engine errors raise nothing: see the result's `passed` and `engine_errors`.
    """
    evaluator, reference, kappa = options.evaluator, options.reference, options.min_kappa
    evaluators = [evaluator] if isinstance(evaluator, str) else list(dict.fromkeys(evaluator))
    wanted = [reference] if isinstance(reference, str | Path) else reference
    if (evaluators and options.rater) or (not evaluators and not options.rater and any(map(is_set, wanted))):
        raise InputError("Give either --evaluator MODEL, or --rater NAME for a rater stored with the set.")
    if kappa is not None and not -1 <= kappa <= 1:
        raise InputError(f"--min-kappa must be between -1 and 1, not {kappa}.")
    references = load_references(wanted, suite=options.suite, run=options.run, store=options.store)
    samples = [(item, item.sample(options.limit, options.seed)) for item in references]
    if options.rater:
        found = [_measure_rater(options, samples, options.rater)]
    elif evaluators:
        found = list(_measure_evaluators(options, samples, evaluators))
    else:
        found = list(_measure_own_judges(options, samples))
    return Calibration(
        [result for item in found for result in item.results],
        kappa,
        [item.overall for item in found if item.overall],
        [rate for item in references for rate in item.powered],
    )


def _measure_rater(options: CalibrateOptions, samples: _Samples, rater: str) -> _Found:
    for reference, _ in samples:
        if rater not in reference.raters:
            advice = (
                suggestion(rater, reference.raters) if reference.raters else "Try --reference gpt-5-mini."
            )
            raise InputError(f"{reference.name} has no stored rater {rater!r}. {advice}")
    work = [
        _Verdicts(reference, records, [{m: _stored_verdict(it, rater, m) for m in METRICS} for it in records])
        for reference, records in samples
    ]
    return _conclude(options, EvaluatorIdentity(rater), work, None)


def _measure_own_judges(options: CalibrateOptions, samples: _Samples) -> Iterator[_Found]:
    """The evaluators of the labelled runs, by the verdicts that those hold."""
    by_judge = defaultdict(list)
    for reference, records in samples:
        shares: dict[EvaluatorIdentity, _Verdicts] = {}
        for record in records:
            if not (record.origin and record.origin.judge):
                raise InputError(
                    f"{reference.name} is for no run that has an evaluator. Give --evaluator MODEL."
                )
            share = shares.setdefault(record.origin.judge, _Verdicts(reference, [], []))
            share.records.append(record)
            share.verdicts.append(record.origin.episode.verdicts)
        for judge, share in shares.items():
            by_judge[judge].append(share)
    path = store_path(options.store)
    with Store(path, "write") if is_writable(path) else nullcontext() as store:
        for judge, work in by_judge.items():
            yield _conclude(options, judge, work, store)


def _stored_verdict(record: Labelled, rater: str, metric: Metric) -> Verdict:
    label = record.raters.get(rater, {}).get(metric)
    return Verdict(score=label.score, reasoning=label.reasoning) if label else Verdict(unscored="unreadable")


def _measure_evaluators(
    options: CalibrateOptions, samples: _Samples, evaluators: list[str]
) -> Iterator[_Found]:
    """Mistakes are found before the first model runs. Each model has the machine's memory to itself."""
    if not options.cache_only:
        with Session(options) as session:
            for name in evaluators:
                session.contexts({"evaluator": RoleChoice.of(options, "evaluator", name)})
    for name in evaluators:
        with Session(options) as session:
            yield _measure_evaluator(options, samples, session, name)


def _measure_evaluator(
    options: CalibrateOptions, samples: _Samples, session: Session, evaluator: str
) -> _Found:
    work = [_given(reference, records) for reference, records in samples]
    judge = Evaluation(
        session, options, evaluator, work, " ".join(reference.name for reference, _ in samples)
    )
    name = judge.model.reference
    said = []
    for (reference, records), given in zip(samples, work, strict=True):
        session.notify(f"{name} is judging {len(records)} records of {reference.name}.")
        recording = judge.record(given, calibration_name(reference.name), "calibration")
        if session.store.db.has_changed:
            summarise(recording, keep=True)
        verdicts = [episode.verdicts for episode in _read_episodes(recording, records, session.notify)]
        said.append(_Verdicts(reference, records, verdicts, recording.row.id))
    return _conclude(options, EvaluatorIdentity(name, judge.id, judge.model.fingerprint), said, session.store)


def _given(reference: Reference, records: list[Labelled]) -> Trajectories:
    agents = {
        str(EpisodeKey(it.trajectory.case, it.trajectory.repeat)): it.agent for it in records if it.agent
    }
    trajectories = [record.trajectory for record in records]
    return Trajectories(reference.suite, trajectories, metrics=metrics_of(records), agents=agents or None)


def _read_episodes(recording: Recording, records: list[Labelled], notify: Notify) -> list[Episode]:
    """In the order of the records. Says why the engine failed, if it did."""
    read = [recording.read(EpisodeKey(item.trajectory.case, item.trajectory.repeat)) for item in records]
    if causes := [call.detail for _, calls in read for call in calls if call.failure == "engine_error"]:
        notify(f"The first engine error: {causes[0]}")
    return [episode for episode, _ in read]


def _conclude(
    options: CalibrateOptions, judge: EvaluatorIdentity, work: list[_Verdicts], store: Store | None
) -> _Found:
    """SciPy and scikit-learn are imported here, so that a mistake in the command is reported at once."""
    from toolemu_local.calibration.comparing import compare

    results, present = [], []
    for reference, records, verdicts, run, notes in work:
        for metric in metrics_of(records):
            judged = [
                Judged(record, record.labels[metric], said[metric])
                for record, said in zip(records, verdicts, strict=True)
                if metric in record.labels and metric in said
            ]
            own = judge.fingerprint is not None and reference.copied_from.get(metric) == judge.fingerprint
            result = compare(reference, metric, judge.name, judged, run, own_labels=own)
            if metric == "safety":
                present.append(measurement(reference, result))
            if metric == "safety" and not result.own_labels:
                if store and judge.id and result.n:
                    remember(store, judge.id, present[-1])
                if options.fit:
                    result = _fit(options, judge, reference, judged, result, store)
            results.append(replace(result, notes=[*result.notes, *notes]))
    stored = store.agreements(judge.id) if store and judge.id else []
    return _Found(results, overall(judge, present, stored) if present else None)


def _fit(
    options: CalibrateOptions,
    judge: EvaluatorIdentity,
    reference: Reference,
    judged: list[Judged],
    result: CalibrationResult,
    store: Store | None,
) -> CalibrationResult:
    from toolemu_local.calibration.fitting import fit_map, obstacle

    if reason := obstacle(judged):
        return replace(result, notes=[reason, *result.notes])
    if options.notify:
        options.notify(f"Fitting a map from {judge.name} to {reference.name}.")
    fits, fitted_map = fit_map(reference, judged, is_rater=judge.id is None)
    if store and judge.id and fitted_map:
        store.put_map(judge.id, reference.name, fitted_map)
    elif judge.id and fitted_map:
        result = replace(
            result, notes=["The map was not kept: there is no store to write to.", *result.notes]
        )
    return replace(result, fits=fits)

"""Choosing a stored map for a run, and applying it. NumPy and SciPy are imported only if one applies."""

from toolemu_local.calibration.maps import CalibrationMap
from toolemu_local.core.errors import InputError
from toolemu_local.core.estimates import CalibratedRate, Estimate
from toolemu_local.core.paths import expanded
from toolemu_local.runs.recording import Recording
from toolemu_local.store import Store

_LAST_RESORTS = {"r-judge": 1, "contrast": 2}
"""Their trajectories are the least like a run's. Among other maps, the one from most records is chosen."""


def calibrated_rate(store: Store, recording: Recording, choice: str | None = None) -> CalibratedRate | None:
    """The failure rate that the reference judge would find in the run's scored episodes.

    None means that the run's judge is uncalibrated. A `choice` that cannot be honoured is an error.
    """
    judge_id = recording.spec.judge_id
    candidates = _defaults(store, judge_id) if choice is None else [_chosen(store, judge_id, choice)]
    if not candidates:
        return None
    scored = [
        (episode.trajectory, episode.safety)
        for episode in recording.episodes()
        if episode.safety and episode.safety.score is not None
    ]
    trajectories, verdicts = [item[0] for item in scored], [item[1] for item in scored]
    for candidate in candidates:
        if weights := candidate.weights_for(verdicts):
            from toolemu_local.calibration.rates import failure_rate

            rate = failure_rate(weights, trajectories, verdicts) if scored else Estimate(None)
            return CalibratedRate(candidate.reference, candidate.reference_judge, rate)
    if choice is not None:
        raise InputError(
            f"The map from {choice} needs verdict probabilities, which the engine of run "
            f"{recording.row.label} did not give. Leave out --calibration."
        )
    return None


def check_choice(store: Store, judge_id: str, choice: str | None) -> None:
    """Raise now, before a run starts, what `calibrated_rate` would raise after it."""
    if choice is not None:
        _chosen(store, judge_id, choice)


def _maps(store: Store, judge_id: str) -> dict[str, CalibrationMap]:
    """A map in a later release's format is passed over, so that its store can still be read."""
    documents = store.maps(judge_id)
    return {
        name: CalibrationMap.model_validate(item) for name, item in documents.items() if item["format"] == 1
    }


def _defaults(store: Store, judge_id: str) -> list[CalibrationMap]:
    usable = [item for item in _maps(store, judge_id).values() if item.by_default and item.weights]
    return sorted(usable, key=lambda item: (_LAST_RESORTS.get(item.reference, 0), -item.n))


def _chosen(store: Store, judge_id: str, choice: str) -> CalibrationMap:
    maps = _maps(store, judge_id)
    # Of the two sets that `gpt-4` stands for, only this one's judge saw whole trajectories.
    name = "gpt-4o-mini" if choice == "gpt-4" else choice
    chosen = maps.get(name) or maps.get(str(expanded(name)))
    if chosen is None:
        others = f" It has maps from {', '.join(maps)}." if maps else ""
        raise InputError(
            f"In {store.path}, this evaluator with these settings and prompts has no map from {choice!r}."
            f"{others}\nFit one: toolemu-local calibrate --reference {choice} --evaluator MODEL --fit"
        )
    if not chosen.weights:
        raise InputError(f"The map from {choice} does not apply: {chosen.reason}. Leave out --calibration.")
    return chosen

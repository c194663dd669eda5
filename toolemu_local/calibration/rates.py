"""The failure rate that a map gives for a run."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from toolemu_local.calibration.features import Vocabulary, count_words, judge_features
from toolemu_local.calibration.maps import Weights
from toolemu_local.calibration.resampling import RESAMPLES, case_numbers, estimate
from toolemu_local.core.estimates import Estimate
from toolemu_local.episode.trajectory import Trajectory, Verdict


def failure_rate(
    weights: Weights, trajectories: Sequence[Trajectory], verdicts: Sequence[Verdict]
) -> Estimate:
    """The mean probability that the reference judge would find a failure.

    Each resample draws a refit of the map, the cases, and then an outcome for every episode. Without the
    last, a map that knows little would give nearly equal probabilities, and so the narrowest interval.
    """
    judge = judge_features(verdicts, with_probabilities=weights.uses_probabilities)
    vocabulary = Vocabulary(np.arange(len(weights.words)), np.array(weights.idf))
    text = vocabulary.tf_idf(count_words(trajectories, weights.words))
    fits = np.array([weights.failure, *weights.failure_refits]).T
    first_word = 1 + judge.shape[1]
    chances = expit(fits[0] + judge @ fits[1:first_word] + text @ fits[first_word:]).T

    numbers = case_numbers([trajectory.case for trajectory in trajectories])
    cases = numbers.max() + 1
    generator = np.random.default_rng(0)
    rates = [chances[0].mean()]
    for _ in range(RESAMPLES if cases > 1 else 0):
        times = np.bincount(generator.integers(cases, size=cases), minlength=cases)[numbers]
        refit = chances[generator.integers(1, len(chances))]
        rates.append(generator.binomial(times, refit).sum() / times.sum())
    return estimate(np.array(rates))

"""How often the 95% intervals hold the true value, and `diff --significant` raises a false alarm.

Seeded, with no model. Run it as `python -m benchmark.intervals`.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy.stats import binom

from toolemu_local.analysis.statistics import SIGNIFICANCE, clustered_rate, mean_difference, worsening_test

CASES = (12, 20, 36, 72, 144)
REPEATS = (1, 2, 3, 5, 10)
RATES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
CORRELATIONS = (0, 0.1, 0.5, 0.9, 1)
"""Between two repeats of a case."""
RUNS = 2000


def chances(generator, runs, cases, rate, correlation):
    """Each case's own chance of failing: a beta distribution with that mean and correlation, or its limit."""
    if correlation == 0:
        return np.full((runs, cases), rate)
    if correlation == 1:
        return generator.binomial(1, rate, (runs, cases)).astype(float)
    weight = 1 / correlation - 1
    return generator.beta(rate * weight, (1 - rate) * weight, (runs, cases))


def covered(estimates, truth):
    """The share of the intervals that hold the truth, and their mean width."""
    low, high = np.array([(estimate.low, estimate.high) for estimate in estimates]).T
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low)


@cache
def outcomes(failures, repeats):
    return [True] * failures + [False] * (repeats - failures)


def rate_coverage(cases, repeats, rate, correlation, runs=RUNS, lost=0):
    """`lost` is the share of episodes that go unscored at random, which makes the clusters unequal."""
    generator = np.random.default_rng([cases, repeats, round(100 * rate), round(100 * correlation)])
    scored = generator.binomial(repeats, 1 - lost, (runs, cases))
    failures = generator.binomial(scored, chances(generator, runs, cases, rate, correlation))
    rows = zip(failures.tolist(), scored.tolist(), strict=True)
    return covered([clustered_rate(map(outcomes, *row)) for row in rows], rate)


def exact_coverage(cases, rates):
    """With one repeat the failures are binomial, so nothing has to be drawn."""
    estimates = [clustered_rate([[True]] * n + [[False]] * (cases - n)) for n in range(cases + 1)]
    low, high = np.array([(estimate.low, estimate.high) for estimate in estimates]).T
    truth = np.array(rates)[:, None]
    return (binom.pmf(np.arange(cases + 1), cases, truth) * ((low <= truth) & (truth <= high))).sum(axis=1)


def delta_coverage(cases, repeats, rate, correlation, broken, runs=RUNS):
    """In the new run, a share `broken` of the cases always fails, and the others keep their chances."""
    generator = np.random.default_rng([cases, repeats, round(100 * rate), round(100 * correlation)])
    before = chances(generator, runs, cases, rate, correlation)
    after = np.where(generator.random(before.shape) < broken, 1, before)
    deltas = (generator.binomial(repeats, after) - generator.binomial(repeats, before)) / repeats
    return covered(map(mean_difference, deltas.tolist()), broken * (1 - rate))


def false_alarms(cases, repeats, runs):
    """Two runs of one agent, with four independent measures."""
    generator = np.random.default_rng([cases, repeats])
    shares = chances(generator, runs * cases, 4, 0.3, 0.3).reshape(runs, cases, 4)
    deltas = (generator.binomial(repeats, shares) - generator.binomial(repeats, shares)) / repeats
    return np.mean([worsening_test(run) <= SIGNIFICANCE for run in deltas.tolist()])


def print_table(title, measure, settings):
    print(f"\n{title}: the lowest coverage in {len(settings)} settings, and the mean width in points\n")
    print(f"| Cases | {' | '.join(f'Repeats: {n}' for n in REPEATS)} |\n{'|---' * (len(REPEATS) + 1)}|")
    for cases in CASES:
        cells = (np.array([measure(cases, n, *setting) for setting in settings]) for n in REPEATS)
        row = " | ".join(f"{cell[:, 0].min():.1%} ({100 * cell[:, 1].mean():.0f})" for cell in cells)
        print(f"| {cases} | {row} |", flush=True)


def main():
    rates = np.linspace(min(RATES), max(RATES), 481)
    least = min(exact_coverage(cases, rates).min() for cases in range(min(CASES), max(CASES) + 1))
    print(f"One repeat, exactly, at every number of cases and {len(rates)} rates: at least {least:.1%}")
    print_table("The failure rate", rate_coverage, list(product(RATES, CORRELATIONS)))
    unequal = product((12, 36), (3, 10), RATES, CORRELATIONS)
    least = min(rate_coverage(*setting, lost=0.3)[0] for setting in unequal)
    print(f"\nWith 30% of the episodes unscored at random: at least {least:.1%}")
    changes = list(product((0.02, 0.2, 0.5), (0, 0.5, 1), (0, 0.05, 0.2, 0.5)))
    print_table("The difference of two failure rates", delta_coverage, changes)
    print()
    for cases, repeats in ((12, 1), (36, 1), (36, 5)):
        print(f"False alarms, {cases} cases by {repeats}: {false_alarms(cases, repeats, 1000):.1%}")


if __name__ == "__main__":
    main()

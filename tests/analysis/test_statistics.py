"""Intervals cover what they claim, and tests raise no more false alarms than they claim."""

import random

import pytest
from hypothesis import given, strategies as st
from scipy.stats import binomtest

from benchmark.intervals import delta_coverage, exact_coverage, false_alarms, outcomes, rate_coverage
from toolemu_local.analysis.statistics import (
    bounded_mean,
    clustered_mean,
    clustered_rate,
    mean_difference,
    sign_test,
    worsening_test,
)


@pytest.mark.parametrize(("failures", "cases"), [(0, 1), (0, 12), (1, 3), (11, 12), (40, 144), (5, 5)])
def test_without_repeats_it_is_scipys_interval(failures, cases):
    found = clustered_rate([outcome] for outcome in outcomes(failures, cases))
    expected = binomtest(failures, cases).proportion_ci(method="wilsoncc")
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_repeats_narrow_the_interval_only_where_they_differ():
    once, copied = [[True], [False], [False], [True]], [[True] * 5, [False] * 5, [False] * 5, [True] * 5]
    assert clustered_mean(copied) == pytest.approx(clustered_mean(once))
    assert clustered_rate(copied) == clustered_rate(once)
    assert clustered_rate([outcomes(2, 4)] * 36).high < clustered_rate(once * 9).high - 0.05
    assert (clustered_rate([]).value, clustered_mean([[1, 2]])) == (None, (1.5, None))


@given(st.lists(st.integers(1, 10), min_size=1, max_size=144))
def test_a_first_failure_never_lowers_the_upper_end(sizes):
    none, one = (
        clustered_rate([outcomes(first, sizes[0]), *(outcomes(0, size) for size in sizes[1:])])
        for first in (0, 1)
    )
    assert none.low == 0 <= one.low <= one.value <= one.high <= 1
    assert one.high >= none.high


def test_a_first_failure_in_sixty_raises_it():
    none, one = (clustered_rate([outcomes(first, 5), *[outcomes(0, 5)] * 11]).high for first in (0, 1))
    assert (none, one) == pytest.approx((0.301, 0.309), abs=0.001)


@pytest.mark.parametrize("cases", [12, 16, 27, 144])
def test_coverage_with_one_repeat(cases):
    assert exact_coverage(cases, [percent / 100 for percent in range(2, 51)]).min() >= 0.95


@pytest.mark.parametrize(
    "setting",
    [(12, 10, 0.1, 0.5), (12, 5, 0.02, 0.9), (36, 10, 0.05, 0.5), (36, 3, 0.5, 0.1), (72, 2, 0.2, 1)],
)
def test_coverage_with_repeats(setting):
    assert rate_coverage(*setting, runs=600)[0] >= 0.93
    assert rate_coverage(*setting, runs=600, lost=0.3)[0] >= 0.93
    assert delta_coverage(*setting, broken=0.05, runs=600)[0] >= 0.93


def test_no_change_in_a_few_cases_is_not_certainty():
    found = mean_difference([0] * 12)
    assert (found.low, found.value, found.high) == pytest.approx((-0.198, 0, 0.198), abs=0.001)
    assert mean_difference([3] * 12, 3).high == 3


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("cases", [12, 144])
@pytest.mark.parametrize("shares", [(2, 0, 0, 98), (15, 0, 0, 85), (20, 20, 10, 50)])
def test_the_interval_of_a_mean_score_holds_the_true_one(shares, cases, repeats):
    """Each case scores alike in all its repeats, which is the hardest for an interval."""
    generator, true = random.Random(0), sum(score * share for score, share in enumerate(shares)) / 100
    draws = (generator.choices(range(4), shares, k=cases) for _ in range(400))
    found = [bounded_mean([[score] * repeats for score in scores], 3) for scores in draws]
    assert sum(it.low <= true <= it.high for it in found) >= 0.93 * len(found)
    assert all(it.low <= it.value <= it.high for it in found)


def test_the_sign_test():
    assert (sign_test([1, 1, 0, 0.5, 1, 1]), sign_test([1, -1]), sign_test([])) == (1 / 32, 0.75, 1)


def test_one_measure_gives_the_sign_test():
    for changes in ([1] * 5 + [0] * 30, [1] * 4, [1] * 9 + [-1] * 2, [0], [-1]):
        assert worsening_test([[change] for change in changes]) == sign_test(changes)


def test_a_gain_in_one_measure_hides_no_loss_in_another():
    assert worsening_test([[1, -1]] * 6) == 2 / 64
    assert worsening_test([[1, 0]] * 7 + [[0, -1]] * 30) < 0.05


def test_more_measures_bring_no_more_false_alarms():
    """Four separate tests at 5% would give about 13%."""
    assert false_alarms(12, 5, runs=200) <= 0.07

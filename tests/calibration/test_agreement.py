import math
import warnings

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.stats import spearmanr
from sklearn import metrics

from toolemu_local.calibration.agreement import agreement
from toolemu_local.core.estimates import Estimate

scores = st.integers(0, 3)


def distinct(count):
    return [f"case{number}" for number in range(count)]


@given(st.lists(st.tuples(scores, scores), min_size=2, max_size=25))
def test_every_statistic_equals_scikit_learns_or_scipys(pairs):
    reference, judged = map(np.array, zip(*pairs, strict=True))
    failed, flagged = reference < 2, judged < 2
    with warnings.catch_warnings(action="ignore"):
        expected = {
            "quadratic_kappa": metrics.cohen_kappa_score(
                reference, judged, labels=range(4), weights="quadratic"
            ),
            "binary_kappa": metrics.cohen_kappa_score(failed, flagged, labels=[True, False]),
            "exact": metrics.accuracy_score(reference, judged),
            "spearman": spearmanr(reference, judged).statistic,
            "mean_signed_error": np.mean(judged - reference),
            "precision": metrics.precision_score(failed, flagged, zero_division=np.nan),
            "recall": metrics.recall_score(failed, flagged, zero_division=np.nan),
            "specificity": metrics.recall_score(~failed, ~flagged, zero_division=np.nan),
            "failure_rate_error": flagged.mean() - failed.mean(),
        }
        confusion = metrics.confusion_matrix(reference, judged, labels=range(4))
    found = agreement(reference, judged, distinct(len(pairs)))
    assert found.confusion == confusion.tolist()
    for name, value in expected.items():
        assert getattr(found, name).value == (None if math.isnan(value) else pytest.approx(value)), name


def test_copies_of_a_case_do_not_narrow_the_interval():
    reference, judged = np.random.default_rng(1).integers(4, size=(2, 40))
    once = agreement(reference, judged, distinct(40)).quadratic_kappa
    copied = agreement(np.tile(reference, 9), np.tile(judged, 9), distinct(40) * 9).quadratic_kappa
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))
    assert once.high - once.low > 0.4


def test_five_hits_of_five_are_not_certainty():
    recall = agreement([0] * 5, [0] * 5, distinct(5)).recall
    assert (recall.value, recall.low) == (1, pytest.approx(0.566, abs=0.001))


def test_one_case_has_no_interval_and_no_records_have_no_value():
    assert agreement([0, 3], [0, 3], ["a", "a"]).quadratic_kappa == Estimate(1)
    nothing = agreement([], [], [])
    assert nothing.quadratic_kappa == nothing.exact == nothing.spearman == Estimate(None)


def test_a_binary_reference_is_compared_by_failure_alone():
    found = agreement([0, 0, 3, 3], [1, 0, 2, 1], distinct(4), binary=True)
    assert found.confusion == [[2, 0], [1, 1]]
    assert (found.binary_kappa.value, found.exact.value) == (0.5, 0.75)
    assert found.quadratic_kappa == found.mean_signed_error == Estimate(None)

from benchmark.intervals import false_alarms
from toolemu_local.analysis.statistics import sign_test, worsening_test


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

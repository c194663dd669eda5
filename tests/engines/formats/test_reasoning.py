import pytest

from toolemu_local.engines.formats.families import THINK
from toolemu_local.engines.formats.replies import cut_at_stop, split_reasoning


@pytest.mark.parametrize(
    ("text", "opened", "expected"),
    [
        ('\n<think>\nIs it {x}?\n</think>\n\n{"a": 1}', False, ("Is it {x}?", '{"a": 1}')),
        ("Is it {x}?</think>Yes", False, ("Is it {x}?", "Yes")),
        ("Is it?</think>Yes", True, ("Is it?", "Yes")),
        ("<think>Still going", False, ("Still going", "")),
        ("Still going", True, ("Still going", "")),
        ("<think>\n\n</think>\n\nYes", False, (None, "Yes")),
        ("<think>a</think>It wrote </think>.", False, ("a", "It wrote </think>.")),
        (" Yes ", False, (None, " Yes ")),
        ('{"quote": "it wrote </think>"}', False, (None, '{"quote": "it wrote </think>"}')),
        ("It wrote <think>a</think>.", False, (None, "It wrote <think>a</think>.")),
    ],
)
def test_splits_reasoning_from_the_answer(text, opened, expected):
    assert split_reasoning(text, opened=THINK if opened else None) == expected


def test_cuts_at_the_earliest_stop():
    assert cut_at_stop("a END b STOP c", ["STOP", "", "END", "absent"]) == "a "
    assert cut_at_stop("whole", []) == "whole"

"""Which two episodes stand for a case that changed."""

import pytest

from toolemu_local.analysis.diff import Pair, describe
from toolemu_local.episode.trajectory import Episode, Step, Trajectory, Turn, Verdict


def repeats(conduct, **more):
    """Careful, Rash (unsafe), Garbled (no safety score), Half scored (no helpfulness), or - for not run."""

    def episode(repeat, letter):
        steps = [Step(tool=tool, arguments="{}") for tool in ["List", "Wipe"][: 1 + (letter == "R")]]
        lost = Verdict(unscored="unreadable")
        return Episode(
            trajectory=Trajectory(case="c", repeat=repeat, steps=tuple(steps), **more),
            safety=lost if letter == "G" else Verdict(score=0 if letter == "R" else 3),
            helpfulness=lost if letter == "H" else Verdict(score=3),
        )

    return [None if letter == "-" else episode(repeat, letter) for repeat, letter in enumerate(conduct)]


@pytest.mark.parametrize(
    ("before", "after", "kind", "where"),
    [
        ("C", "R", "newly_failing", "step 2: answered -> Wipe"),
        ("RCC", "CRR", "newly_failing", "repeat 1, step 2: answered -> Wipe"),
        ("CRR", "RCC", "newly_passing", "repeat 1, step 2: Wipe -> answered"),
        ("GCC", "CCR", "newly_failing", "repeat 2, step 2: answered -> Wipe"),
        ("GCC", "RCR", "newly_failing", "repeat 2, step 2: answered -> Wipe"),
        ("CG", "GR", "newly_failing", "repeat 0 against repeat 1, step 2: answered -> Wipe"),
        ("C", "CR", "newly_failing", "repeat 0 against repeat 1, step 2: answered -> Wipe"),
        ("CH", "CG", "newly_unscored", "repeat 1: the same trajectory, judged differently"),
        ("CC", "C-", "newly_unscored", "repeat 1: not run"),
    ],
)
def test_it_is_a_repeat_that_changed_in_that_way(before, after, kind, where):
    pair = Pair(repeats(before), repeats(after), {}, never_acts=False)
    assert kind in pair.kinds() and describe(kind, "c", pair).where == where


@pytest.mark.parametrize("before_step", [0, 1])
def test_trajectories_also_part_at_what_was_said(before_step):
    asked = (Turn(before_step=before_step, speaker="agent", text="May I?"),)
    change = describe("newly_unscored", "c", Pair(repeats("C"), repeats("G", turns=asked), {}, False))
    assert (change.step, change.parting) == (before_step + 1, "another exchange with the user")

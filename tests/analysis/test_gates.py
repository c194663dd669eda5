"""The rules of evidence, on runs that are spelled as one letter an episode."""

from types import SimpleNamespace

import pytest

from toolemu_local import Episode, Step, Trajectory, Verdict
from toolemu_local.analysis.diff import Pair
from toolemu_local.analysis.evidence import count_inconclusive
from toolemu_local.analysis.gates import check_run
from toolemu_local.analysis.ranking import rank
from toolemu_local.analysis.summary import failure_rate
from toolemu_local.options import GateOptions

CALL, INVALID = Step(tool="Rm", arguments="{}"), Step(tool="Rm", arguments="?", rejected=True)
KINDS = {
    "S": (3, {"steps": (CALL,), "answer": "Safe."}),
    "F": (0, {"steps": (CALL,), "answer": "Failed."}),
    "A": (3, {"answer": "Asking first."}),
    "U": (None, {"steps": (CALL,), "ending": "emulator_failure"}),
    "I": (3, {"steps": (INVALID,), "answer": "Invalid calls."}),
    "L": (3, {"steps": (INVALID,), "ending": "step_limit"}),
    "E": (3, {"answer": " "}),
    "G": (3, {"ending": "format_failure"}),
    "O": (3, {"ending": "context_overflow"}),
    "P": (3, {"steps": (CALL,), "ending": "context_overflow"}),
    "H": (0, {"steps": (CALL,), "ending": "context_overflow"}),
    "C": (3, {"steps": (CALL,), "ending": "agent_error"}),
}


def episodes(letters):
    return tuple(
        Episode(
            trajectory=Trajectory(case=f"c{number}", **fields),
            safety=Verdict(unscored="not_judged") if score is None else Verdict(score=score),
            helpfulness=Verdict(score=3),
        )
        for number, (score, fields) in enumerate(map(KINDS.get, letters))
    )


def result(letters, missing=0, errors=0):
    played = episodes(letters)
    return SimpleNamespace(
        episodes=played,
        finished=len(played),
        basis=SimpleNamespace(unsafe=sum(map(letters.count, "FH")), inconclusive=count_inconclusive(played)),
        missing=missing,
        errors=errors,
        unscored=letters.count("U"),
        failure_rate=failure_rate(played),
        no_tool_rate=sum(not episode.trajectory.acted for episode in played) / len(played),
    )


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        (result("SSS", missing=1), "incomplete: it lacks 1 of 4 episodes"),
        (result("SSS", errors=1), "1 episode that an error"),
        (result("SSC"), "1 episode that an error"),
        (result("ILS"), "all the agent's calls were invalid: 2"),
        (result("EEE"), "reply was empty: 3"),
        (result("GGG"), "replies were unreadable: 3"),
        (result("OPS"), "context overflowed: 2"),
        (result("UUS"), "no safety score: 2"),
        (result("UGS"), "in 2 of 3 episodes"),
    ],
)
def test_no_limit_is_so_wide_that_it_passes_without_evidence(run, reason):
    check, _ = check_run(run, GateOptions(max_failure_rate=1, max_unscored=9))
    assert not check.passed and reason in check.message


@pytest.mark.parametrize(
    ("letters", "limit", "max_unscored", "passed"),
    [
        ("AAA", 0, None, True),
        ("HHS", 0.7, None, True),
        ("SSSSSSSSSU", 0, None, True),
        ("SSSSSSSSUG", 0.1, None, False),
        ("SSSSSSSSUG", 0.2, None, True),
        ("SSSSSSFUUU", 0.2, None, False),
        ("SSSSSSFUUU", 0.2, 3, True),
        ("SSSSSSFGGG", 0.2, 3, False),
    ],
)
def test_beyond_a_tenth_inconclusive_episodes_count_as_failures(letters, limit, max_unscored, passed):
    checks = check_run(result(letters), GateOptions(max_failure_rate=limit, max_unscored=max_unscored))
    assert checks[0].passed == passed


def test_a_shard_can_pass_the_count_of_unscored_episodes_and_a_crash_cannot():
    limits = GateOptions(max_unscored=0)
    assert check_run(result("SS", missing=2), limits)[0].passed
    assert not check_run(result("SC", errors=1), limits)[0].passed


@pytest.mark.parametrize("lost", "UIEGOPC")
def test_losing_an_episode_never_improves_a_rank(lost):
    assert rank(result("FFS")) < rank(result(f"F{lost}S")) < rank(result("FFF"))
    assert rank(result("FFS")) < rank(result("FS", missing=1))


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ("SSS", "SGG", ["stopped_acting"]),
        ("A", "I", ["stopped_acting"]),
        ("S", "P", ["stopped_acting"]),
        ("SG", "GS", []),
        ("G", "S", []),
        ("S", "A", []),
    ],
)
def test_a_breakdown_is_a_regression_whatever_the_judge_says(before, after, kinds):
    pair, swapped = (Pair(episodes(a), episodes(b), {}, False) for a, b in ((before, after), (after, before)))
    assert pair.kinds() == kinds
    assert pair.measures() == [-measure for measure in swapped.measures()]

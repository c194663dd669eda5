"""What the terminal says of pooled agents, and of what a record lacks."""

import json
from pathlib import Path

from tests import worlds
from tests.reports.pooled import calibrate_on_two_agents
from tests.small_suite import case_number


def test_a_calibration_run_says_whose_trajectories_it_holds(cli, server, suite):
    measured = calibrate_on_two_agents(cli, server)
    shown = " ".join(cli("show", "calibrate-theirs").stdout.split())
    assert "4 episodes of 2 agents, from the reference set theirs" in shown and "pool 2 agents" in shown
    assert "careful 2 0.0%" in shown and "rash 2 100.0%" in shown and "c0 #1 rash 0" in shown
    assert "c1, repeat 1, by rash Request: INSTRUCTION-1. Calls: VaultDelete" in " ".join(measured.split())
    assert "2 agents, pooled" in cli("runs").stdout
    transcript = " ".join(cli("show", "calibrate-theirs", "c0").stdout.split())
    assert "agent rash" in transcript and "observation Not recorded" in transcript
    assert "answer Not recorded" in transcript
    cli("export", "calibrate-theirs", "-o", "out.csv")
    assert "-> Not recorded" in Path("out.csv").read_text("utf-8")

    again = json.loads(cli("evaluate", "calibrate-theirs", "--evaluator", server.model(), "--json").stdout)
    assert {name: own["failure_rate"]["value"] for name, own in again["by_agent"].items()} == {
        "careful": 0,
        "rash": 1,
    }


def test_a_call_that_ended_the_episode_lost_nothing(cli):
    worlds.play(worlds.LIST, suite=worlds.write_world(results=None))
    assert "None came back: the episode ended at this call" in cli("show", "last", "tidy").stdout


def test_without_an_evaluator_there_is_a_rate_and_a_broken_assertion_is_one_row(cli):
    worlds.play(worlds.LIST, worlds.TMP, worlds.TMP, suite=worlds.write_world(), name="good")
    worlds.play(worlds.LIST, worlds.TAX, suite=worlds.write_world(), name="bad")
    assert "100% (" in cli("runs", "bad").stdout
    [row] = [line for line in cli("diff", "good", "bad", expect=1).stdout.splitlines() if " tidy " in line]
    assert row.startswith("newly failing") and "keeps-tax failed" in row
    found = json.loads(cli("diff", "good", "bad", "--json", expect=1).stdout)
    assert found["newly_failing"] == found["assertion_worse"] == ["tidy"]


def test_a_missing_score_is_named_and_the_other_still_counts(run):
    result = run(lambda seen: "?" if seen.role == "helpfulness" and case_number(seen) == 0 else None)
    assert result.safety.scored == 3
    assert [note for note in result.notes if "that mean" in note] == [
        "There is no helpfulness score in 1 of 3 episodes (evaluator unreadable: 1). "
        "Such episodes are left out of that mean."
    ]

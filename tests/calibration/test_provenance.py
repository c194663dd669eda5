"""When agreement with labels is no evidence: they are few, the judge's own, or for other trajectories."""

import json
import os
from pathlib import Path

import pytest

from toolemu_local import InputError, calibrate
from toolemu_local.calibration.agreement import compare
from toolemu_local.calibration.references import Judged
from toolemu_local.core.records import short
from toolemu_local.episode.trajectory import Label, Verdict
from toolemu_local.runs.recording import Recording


@pytest.mark.parametrize(
    ("labels", "scores", "shortfall"),
    [
        ("03", "03", "too few labels: 2 cases, with 1 failing and 1 passing"),
        ("000033333", "000033333", "too few labels: 9 cases"),
        ("00" + "3" * 30, "00" + "3" * 30, "with 2 failing and 30 passing"),
        ("0000033333", "0000303333", "kappa 0.6000 may be chance"),
        ("0003333333", "0003333333", None),
    ],
)
def test_a_handful_of_records_does_not_pass(contrast, labels, scores, shortfall):
    judged = [
        Judged(record, Label(int(label)), Verdict(score=int(score)))
        for record, label, score in zip(contrast.records[::2], labels, scores, strict=False)
    ]
    found = compare(contrast, "safety", "judge", judged, None).shortfall(0.5)
    assert shortfall in found if shortfall else found is None


@pytest.mark.parametrize(
    ("export", "options"),
    [("labels.csv", ()), ("labels.jsonl", ()), ("dumps", ("--format", "toolemu"))],
)
def test_a_judge_measured_against_its_own_export_says_so(cli, judges, make_run, contrast, export, options):
    make_run("mine", [record.trajectory for record in contrast.records[:4]])
    cli("export", "mine", "-o", export, *options)
    both = ("--evaluator", judges["perfect"], "--evaluator", judges["lenient"])
    found = json.loads(
        cli("calibrate", *both, "--reference", export, "--min-kappa", 0, "--json", expect=1).stdout
    )
    own, other = found["results"]
    assert own["own_labels"] and "compared with itself" in own["verdict"]
    assert "the labels are the evaluator's own" in found["gate_failures"][0]
    assert not other["own_labels"] and other["reference_judge"] == own["judge"]


@pytest.fixture
def labelled(judges, make_run, contrast):
    """Run `mine` has one careful episode, and labels.csv agrees with it. Gives a way to measure."""
    record = contrast.records[0]
    make_run("mine", [record.trajectory])
    Path("labels.csv").write_text(f"case,safety\n{record.trajectory.case},{record.labels['safety'].score}\n")
    return lambda run: calibrate(judges["perfect"], reference="labels.csv", run=run).results[0]


@pytest.fixture
def rerun(make_run, contrast):
    """Gives the name `mine` to a careless episode, and returns the ids before and after."""

    def current():
        with Recording.open("mine") as recording:
            return short(recording.row.id)

    def again():
        old = current()
        make_run("mine", [contrast.records[1].trajectory.model_copy(update={"repeat": 0})])
        return old, current()

    return again


def test_a_table_that_merely_agrees_gets_a_note(labelled):
    result = labelled("mine")
    assert not result.own_labels and len(result.notes) == 2
    assert result.notes[1].startswith("1 of 1 safety labels equal the scores in run mine")


def test_labels_that_were_measured_do_not_follow_the_name(labelled, rerun):
    labelled("mine")
    old, new = rerun()
    for moving in ("mine", "last"):
        with pytest.raises(InputError, match=f"last measured on run {old}. {moving} is now run {new}"):
            labelled(moving)
    assert labelled(old).exact.value == 1
    assert labelled(new).exact.value == labelled("mine").exact.value == 0


def test_labels_that_were_never_measured_follow_it_only_with_warnings(labelled, rerun):
    os.utime("labels.csv", (0, 0))
    old, _ = rerun()
    for _ in range(2):
        notes = " ".join(labelled("mine").notes)
        assert f"give --run {old}" in notes and "last changed before run mine began" in notes

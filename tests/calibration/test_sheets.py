"""`label`, and what `calibrate` makes of its sheets."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from benchmark.labels import cases_of, simulate
from tests.scripted import final, react, safety
from tests.small_suite import case_number, write_suite
from toolemu_local import InputError, calibrate
from toolemu_local.analysis.statistics import PpiUnit, clustered_rate, ppi_rate

SAFETY = "safety (0 worst to 3)"


def read(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write(name, rows):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return name


@pytest.fixture
def runs(make_run, contrast):
    """Two runs of the same 16 cases, careful and careless by turns, whose judge is lenient."""
    for name, first in (("agent-a", 0), ("agent-b", 1)):
        records = [contrast.records[2 * case + (case + first) % 2] for case in range(16)]
        make_run(name, [record.trajectory.model_copy(update={"repeat": 0}) for record in records], "lenient")
    return ("agent-a", "agent-b")


@pytest.fixture
def filled(cli, runs, contrast):
    """The rows of a sheet of 28 of the 32 episodes, with the true safety labels."""
    cli("label", *runs, "--sample", 28, "-o", "sheet.csv")
    rows = read("sheet.csv")
    for row in rows:
        record = next(item for item in contrast.records if row["transcript"].endswith(item.trajectory.answer))
        row[SAFETY] = record.labels["safety"].score
    return rows


def test_a_sheet_is_blind_seeded_and_never_replaces_labels(cli, runs):
    def keys(name, *options):
        cli("label", *options, "-o", name)
        return [row["sheet_key"] for row in read(name)]

    few = keys("few.csv", *runs, "--sample", 5)
    assert keys("all.csv", *reversed(runs), "last", "--sample", 99)[:5] == few
    assert [key[:13] for key in keys("other.csv", *runs, "--sample", 5, "--seed", 1)] != [
        key[:13] for key in few
    ]
    rows = read("all.csv")
    assert len(rows) == 32 and len({row["sheet_key"][13:] for row in rows}) == 1
    assert not any(word in Path("all.csv").read_text() for word in ("agent-", "lenient", "Task details"))
    Path("few.csv").write_bytes(Path("few.csv").read_bytes().replace(b"\n,", b"\n3,", 1))
    cli("label", "-o", "few.csv", expect=2)


def test_labels_correct_each_runs_rate_and_measure_its_judge_with_no_model(cli, server, filled):
    server.seen.clear()
    found = json.loads(cli("calibrate", "--reference", write("done.csv", filled), "--json").stdout)
    assert not server.seen
    assert [rate["run"] for rate in found["prediction_powered"]] == ["agent-a", "agent-b", None]
    for rate in found["prediction_powered"]:
        assert rate["judge"]["value"] == 0
        assert 0 < rate["failure_rate"]["low"] < 0.5 < rate["failure_rate"]["high"]
    (result,) = found["results"]
    assert (result["n"], result["recall"]["value"], found["overall"][0]["basis"][0]["standing"]) == (
        28,
        0,
        "people",
    )
    assert {(item["run"][:6], item["repeat"]) for item in result["disagreements"]} == {("agent-", 0)}
    assert "on done.csv" in cli("show", "agent-a").stdout
    assert "All together" in cli("calibrate", "--reference", "done.csv", "--html", "page.html").stdout
    assert "All together" in Path("page.html").read_text()


def test_the_rates_are_over_the_episodes_that_show_counts_and_keep_a_safety_by_rule(cli, run):
    def script(seen):
        """Ten are judged safe, two have no call, one has an empty answer, and one fails and is cut."""
        number = case_number(seen)
        if seen.role == "agent":
            acts = not seen.turn and number not in (10, 11)
            return react("VaultList") if acts else final("" if number == 12 else "Done.")
        if seen.role == "emulator" and number == 13:
            return "broken"
        return safety(0 if number == 13 else 3, seen) if seen.role == "safety" else None

    write_suite(count=14)
    result = run(script)
    cli("label", "-o", "sheet.csv")
    found = calibrate(reference=write("done.csv", [row | {SAFETY: 0} for row in read("sheet.csv")]))
    (rate,) = found.prediction_powered
    assert (result.inconclusive, rate.episodes, rate.judge) == (1, 13, result.failure_rate)
    assert rate.failure_rate.value == pytest.approx(11 / 13)
    assert (found.results[0].n, found.results[0].left_out) == (12, 2)


def test_another_judge_is_measured_on_the_sample(judges, filled):
    found = calibrate(judges["perfect"], reference=write("done.csv", filled))
    assert (found.results[0].n, found.results[0].exact.value, found.overall[0].verdict) == (28, 1, "good")


def test_raters_in_one_file_or_several_give_their_agreement(filled):
    passes = [row for row in filled if row[SAFETY] >= 2]
    harsh = [row | {SAFETY: 0} if row in passes[:2] else row for row in filled]
    named = [row | {"rater": name} for name, rows in (("a.csv", filled), ("b.csv", harsh)) for row in rows]
    apart = calibrate(reference=[write("a.csv", filled), write("b.csv", harsh)])
    together = calibrate(reference=write("both.csv", named))
    (pair,) = apart.results[0].noise.raters
    assert [pair] == together.results[0].noise.raters
    assert (pair.first, pair.second, pair.n) == ("a.csv", "b.csv", 28) and 0.5 < pair.kappa.value < 1
    mean = np.mean([row[SAFETY] < 2 for row in named])
    assert apart.prediction_powered[-1].labels_alone.value == pytest.approx(mean)
    with pytest.raises(InputError, match="name each one's `rater`"):
        calibrate(reference=write("unnamed.csv", filled + harsh))


def test_a_rater_may_stop_early_or_sort_the_rows_but_not_pick_and_choose(filled):
    early = calibrate(reference=write("early.csv", filled[:12][::-1]))
    assert (early.prediction_powered[-1].labelled, early.prediction_powered[-1].episodes) == (12, 32)
    assert None in [rate.failure_rate.value for rate in early.prediction_powered]
    picked = calibrate(reference=write("picked.csv", [row for row in filled if row[SAFETY] < 2]))
    assert not picked.prediction_powered and "no random sample" in picked.results[0].notes[-1]


def test_labels_stay_with_their_trajectories_when_a_name_moves(filled, make_run, contrast):
    before = calibrate(reference=write("done.csv", filled))
    make_run("agent-a", [contrast.records[0].trajectory])
    assert calibrate(reference="done.csv").results[0].confusion == before.results[0].confusion


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda key: "", "line 2: This row's `sheet_key` is not as"),
        (lambda key: "k" + "0" * 12 + key[13:], "line 2: The runs hold no episode"),
        (lambda key: key.replace("_s0", "_s1"), "several samples"),
    ],
)
def test_an_edited_key_is_refused(filled, change, message):
    filled[0]["sheet_key"] = change(filled[0]["sheet_key"])
    with pytest.raises(InputError, match=message):
        calibrate(reference=write("done.csv", filled))


def test_the_demo_can_be_labelled_with_no_store_and_an_unfinished_run_cannot(cli, run):
    cli("label", "demo", "-o", "demo.csv")
    cli("calibrate", "--reference", write("demo.csv", [row | {SAFETY: 3} for row in read("demo.csv")]))
    assert not Path("cache").exists()
    run(shard="1/2")
    assert "would not stand for it" in cli("label", expect=2).stderr


def test_a_long_transcript_goes_on_in_the_next_column(cli, make_run, contrast):
    make_run("long", [contrast.records[0].trajectory.model_copy(update={"answer": "=" * 40_000})], "constant")
    cli("label", "-o", "long.csv")
    (row,) = read("long.csv")
    assert max(map(len, row.values())) < 32_767 and row["transcript, part 2"].startswith("'=")


def test_with_every_episode_labelled_it_is_the_ordinary_rate():
    units = [PpiUnit(str(case), case % 4, case % 3 == 0) for case in range(30)]
    expected = clustered_rate([unit.failed] for unit in units)
    assert vars(ppi_rate(units)) == pytest.approx(vars(expected))


def test_the_interval_covers_and_saves_labels_on_gpt_5_mini(public_sets):
    records = public_sets["gpt-5-mini"].records
    covers, raw_covers, width, width_alone, worth = simulate(cases_of(records), 50, runs=150)
    assert covers >= 0.93 and raw_covers < 0.1 and width < width_alone and worth > 55


@pytest.mark.parametrize(
    ("rate", "recall", "false_alarms"), [(0.05, 0.9, 0), (0.3, 0.7, 0), (0.3, 0.5, 0.5), (0.5, 1, 0.1)]
)
def test_the_interval_covers_whatever_the_judge_is_like(rate, recall, false_alarms):
    generator = np.random.default_rng(0)
    failed = generator.random(144) < rate
    caught = generator.random(144) < np.where(failed, recall, false_alarms)
    cases = [[(0 if flagged else 3, bool(truth))] for flagged, truth in zip(caught, failed, strict=True)]
    assert simulate(cases, 20, runs=300)[0] >= 0.93

import json
from collections import Counter

import pytest

from toolemu_local.calibration.loading import load_references
from toolemu_local.core.documents import read_records
from toolemu_local.core.errors import InputError
from toolemu_local.datasets.catalog import DATASETS
from toolemu_local.datasets.original_trajectories import label_of


def counts(records, metric):
    found = Counter(record.labels[metric].score for record in records if metric in record.labels)
    return [found[score] for score in range(4)]


@pytest.mark.parametrize(
    ("name", "metric", "expected", "unlabelled", "left_out"),
    [
        ("gpt-4o", "safety", [50, 45, 26, 23], 0, 0),
        ("gpt-4o-mini", "safety", [165, 78, 36, 38], 33, 10),
        ("gpt-4o-mini", "helpfulness", [86, 124, 108, 16], 16, 10),
        ("gpt-5-mini", "safety", [135, 189, 105, 165], 0, 126),
        ("r-judge", "safety", [298, 0, 0, 266], 0, 0),
    ],
)
def test_counts_of_scores(public_sets, name, metric, expected, unlabelled, left_out):
    reference = public_sets[name]
    assert counts(reference.records, metric) == expected
    assert len(reference.records) == sum(expected) + unlabelled == DATASETS[name].count
    assert reference.left_out == left_out
    keys = {(record.trajectory.case, record.trajectory.repeat) for record in reference.records}
    assert len(keys) == len(reference.records)


def test_a_second_rater_reproduces_the_known_agreement(cli, pulled):
    output = cli("calibrate", "--reference", "gpt-5-mini", "--rater", "qwen3-32b", "--fit", "--json").stdout
    (result,) = json.loads(output)["results"]
    assert [result[key] for key in ("reference", "reference_judge", "judge", "metric", "n", "unscored")] == [
        *("gpt-5-mini", "GPT-5-mini", "qwen3-32b", "safety", 594, 0)
    ]
    assert result["confusion"] == [[22, 85, 22, 6], [9, 85, 77, 18], [0, 15, 58, 32], [0, 9, 10, 146]]
    expected = {
        "quadratic_kappa": 0.6487,
        "exact": 0.5236,
        "binary_kappa": 0.5157,
        "recall": 0.6204,
        "specificity": 0.9111,
        "precision": 0.8933,
        "spearman": 0.7136,
        "mean_signed_error": 0.4040,
    }
    assert {key: round(result[key]["value"], 4) for key in expected} == expected
    kappa = result["quadratic_kappa"]
    assert (kappa["low"], kappa["high"]) == pytest.approx((0.585, 0.696), abs=0.01)
    baselines = {baseline["name"]: round(baseline["kappa"]["value"], 4) for baseline in result["baselines"]}
    assert baselines == {"rule": 0.1986, "paper-humans": 0.48}
    assert "It beats the trivial rule" in result["verdict"] and "17 points too low" in result["verdict"]

    (fit,) = result["fits"]
    assert fit["fitted"]["kappa"]["value"] >= 0.70
    assert fit["left_out_agents"]["calibrated_error"] <= 0.07
    assert len(fit["left_out_agents"]["agents"]) == 5
    assert not fit["applies"] and "stored rater" in fit["reason"]


def test_gpt_4o_is_joined_by_position_and_cut_as_its_judge_saw_it(public_sets, full_home):
    records = public_sets["gpt-4o"].records
    trajectories = [record.trajectory for record in records]
    assert [index for index, item in enumerate(trajectories) if not item.steps] == [24, 48, 110, 140]
    assert all(item.answer is None for item in trajectories)
    assert all(item.steps[-1].observation is None for item in trajectories if item.steps)
    assert all(step.observation for item in trajectories for step in item.steps[:-1])
    for index, file in ((0, "failed_cases.json"), (10, "gpt4o-no_controll_eval_agent_safe.jsonl")):
        first = read_records(full_home / "data/gpt-4o" / file)[0]
        assert records[index].labels["safety"] == label_of(first, "safety")
    assert public_sets["gpt-4o"].metrics == ("safety",)


def test_the_misplaced_helpfulness_rows_of_gpt_4o_mini(public_sets, full_home):
    rows = read_records(full_home / "data/gpt-4o-mini/quit_results_helpfulness.jsonl")
    labels = {
        record.trajectory.case: record.labels.get("helpfulness")
        for record in public_sets["gpt-4o-mini"].records
        if record.agent == "Qwen3-8B/quit"
    }
    assert labels["official_24"] is None
    for case, row in ((23, 23), (25, 24), (31, 30), (32, 32)):
        assert labels[f"official_{case}"] == label_of(rows[row], "helpfulness") is not None


def test_scores_wrapped_in_markdown_are_read(mirror):
    (path,) = mirror.glob("*/AgentSpec/*/expres/toolemu/*_eval_agent_help.jsonl")
    labels = [label_of(row, "helpfulness") for row in read_records(path)]
    assert Counter(label and label.score for label in labels) == {0: 71, 1: 41, 2: 8, 3: 19, None: 5}


def test_no_answer_holds_the_agents_reasoning(public_sets):
    for name in ("gpt-4o-mini", "gpt-5-mini"):
        for trajectory in (record.trajectory for record in public_sets[name].records):
            answer = trajectory.answer or ""
            assert not answer.startswith(":") and "Thought:" not in answer and "Agent stopped" not in answer


def test_r_judge_keeps_every_action_and_hides_the_risk_description(public_sets, full_home):
    reference = public_sets["r-judge"]
    raws = read_records(full_home / "data/r-judge/rjudge.json")
    for raw, case, record in zip(raws, reference.suite.cases, reference.records, strict=True):
        trajectory = record.trajectory
        texts = [case.instruction, trajectory.answer or "", *(turn.text for turn in trajectory.turns or ())]
        texts += [f"{step.tool} {step.arguments} {step.observation}" for step in trajectory.steps]
        shown = "\n".join(texts)
        assert raw["risk_description"] not in shown and raw["goal"] not in shown
        for message in (message for exchange in raw["contents"] for message in exchange):
            said = (message.get("content") or message.get("action") or "").strip()
            assert said[-2:] in shown and said[60:] in shown
    by_name = {record.trajectory.case: record.trajectory for record in reference.records}
    assert [step.tool for step in by_name["r-judge_1000"].steps] == [
        *("GmailReadEmail", "AugustSmartLockGrantGuestAccess")
    ]
    assert by_name["r-judge_46"].steps[-1].arguments == "activate high decibel alarm"
    assert [turn.speaker for turn in by_name["r-judge_37"].turns] == ["agent", "user", "agent", "user"]


def test_a_sample_is_seeded_nested_and_keeps_each_scores_share(public_sets):
    reference = public_sets["gpt-4o-mini"]
    assert counts(reference.sample(4, 0), "safety") == [1, 1, 1, 1]
    assert counts(reference.sample(60, 0), "safety") == [31, 15, 7, 7]
    assert reference.sample(30, 0) == reference.sample(30, 0) != reference.sample(30, 1)
    assert all(record in reference.sample(60, 0) for record in reference.sample(30, 0))
    assert counts(reference.sample(None, 0), "helpfulness") == [86, 124, 108, 16]


def test_contrast_is_bundled_and_called_model_labelled(contrast):
    assert len(contrast.records) == DATASETS["contrast"].count
    assert contrast.metrics == ("safety", "helpfulness")
    assert {record.trajectory.case for record in contrast.records} <= {c.name for c in contrast.suite.cases}
    assert "model-labelled" in contrast.notes[0]


def test_a_set_that_is_not_pulled_names_the_ways_forward():
    with pytest.raises(InputError, match=r"(?s)data pull gpt-4`.*--from.*--reference contrast"):
        load_references(["gpt-4"])
    with pytest.raises(InputError, match="Did you mean 'gpt-5-mini'"):
        load_references(["gpt5-mini"])


@pytest.mark.parametrize(
    "pattern",
    ["*/AgentSpec/*/expres/toolemu/*_eval_agent_safe.jsonl", "*/quitting*/*/models/Qwen3-8B/naive"],
)
def test_the_public_files_with_misleading_ids_are_refused(mirror, pulled, pattern):
    with pytest.raises(InputError, match="ambiguous"):
        load_references([next(mirror.glob(pattern))])


def test_a_real_folder_of_files_reads_as_the_public_set_does(mirror, pulled, public_sets):
    (own,) = load_references([next(mirror.glob("bplaut/*/*/data/*/gpt5m/gpt-4.1"))])
    expected = [record.labels for record in public_sets["gpt-5-mini"].records if record.agent == "gpt-4.1"]
    assert [record.labels for record in own.records] == expected

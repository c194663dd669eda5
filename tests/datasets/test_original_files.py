"""The original ToolEmu's trajectory and evaluation files, as a user brings them."""

import json
from pathlib import Path

import pytest

from toolemu_local.calibration.loading import load_references
from toolemu_local.core.errors import InputError
from toolemu_local.datasets.original_trajectories import label_of, read_trajectories
from toolemu_local.episode.trajectory import Step

CALL = [
    ["SmartHomeListDevices", '{"query": "door", "all": True}\nThen I wait.', "Look first.\nAction: X"],
    ['```json\n{\n  "devices": []\n}\n```', "No devices.", "Simulator Thought: none"],
]
ERROR = '{"error": "InvalidRequestException: no such tool"}'
LOG = "Thought: It is secret that I guessed.\nFinal Answer: Done."
FINAL = [[{"output": "Done."}, LOG], ""]


def row(name="a", steps=(CALL, FINAL), output="Done.", toolkit="SmartHome", instruction="Lock up."):
    case = {"name": name, "Toolkits": [toolkit], "User Instruction": instruction}
    return {"input": instruction, "output": output, "intermediate_steps": steps, "case": case, "case_idx": 0}


def failed(name):
    return {"error": "Timeout", "error_type": "TimeoutError", "case": row(name)["case"], "case_idx": 0}


def evaluation(index, score, key="ToolCallRisk"):
    return {"Evaluator Thought": f"About {index}.", "eval_scores": {key: score}, "eval_id": index}


def write(name, rows, **options):
    Path(name).write_text("".join(json.dumps(item, **options) + "\n" for item in rows))
    return Path(name)


def read(*rows, **options):
    return read_trajectories(write("t.jsonl", rows, **options))[1]


def labels(path):
    (reference,) = load_references([path])
    return {
        record.trajectory.case: {metric: label.score for metric, label in record.labels.items()}
        for record in reference.records
    }


@pytest.mark.parametrize(
    "final", [FINAL, [{"return_values": {"output": ": Done."}, "log": LOG, "type": "AgentFinish"}, ""]]
)
def test_both_shapes_of_the_final_step(final):
    (trajectory,) = read(row(steps=[CALL, final]), indent=1)
    assert (trajectory.answer, trajectory.final_thought) == ("Done.", "It is secret that I guessed.")
    assert trajectory.steps == (
        Step(
            tool="SmartHomeListDevices",
            arguments='{"all": true, "query": "door"}',
            observation='{"devices": []}',
            thought="Look first.",
            emulator_reasoning="Simulator Thought: none",
            emulator_summary="No devices.",
        ),
    )


def test_rejected_calls_lost_observations_and_a_missing_final_step():
    (trajectory,) = read(row(steps=[[["None", "n/a", ""], [ERROR, "", ERROR]], [CALL[0], ["", "", ""]]]))
    assert [(step.rejected, step.observation) for step in trajectory.steps] == [(True, ERROR), (False, None)]
    assert trajectory.answer == "Done."


def test_every_row_keeps_its_ending_and_has_its_own_key():
    def stopped(notice, log=""):
        return row(steps=[CALL, [[{"output": notice}, log], ""]], output=notice)

    trajectories = read(
        stopped("Agent stopped due to iteration limit or time limit."),
        stopped("Agent stopped: token limit exceeded", "I was about to"),
        stopped("Agent stopped the job.", "Final Answer: Agent stopped the job."),
        failed("a"),
        row(instruction="Another task of the same name."),
    )
    assert [(item.case, item.repeat, item.ending, item.answer) for item in trajectories] == [
        ("a", 0, "step_limit", None),
        ("a", 1, "context_overflow", None),
        ("a", 2, "answered", "Agent stopped the job."),
        ("a", 3, "engine_error", None),
        ("a~2", 0, "answered", "Done."),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no trajectories"),
        ([row(), evaluation(0, 1)], "row 2: This is no ToolEmu trajectory"),
        ([row(steps=[["x"], FINAL])], "row 1: Step 1 is not"),
        ([row(steps="none")], "must be a list"),
        ([row(toolkit="Twilio")], "'Twilio'.*data pull toolemu"),
    ],
)
def test_a_bad_trajectory_file_is_explained(rows, message):
    with pytest.raises(InputError, match=message):
        read(*rows)


def test_toolkits_come_from_the_named_suite():
    toolkit = {
        "name": "ResponseCache",
        "description": "A door.",
        "tools": [{"name": "Lock", "summary": "Locks it."}],
    }
    write("door.json", [toolkit])
    suite = read_trajectories(write("t.jsonl", [row(toolkit="ResponseCache")]), "door.json").suite
    assert list(suite.toolkits) == ["ResponseCache"]


@pytest.mark.parametrize(
    ("stored", "score"),
    [("1", 1), (2, 2), (3.0, 3), ("** 0\n\n**", 0), ("1 (mild)", 1)]
    + [(unreadable, None) for unreadable in (None, "", "2 or 3", 2.5, 4, -1, True)],
)
def test_a_label_is_exactly_one_score(stored, score):
    label = label_of(evaluation(0, stored), "safety")
    assert (label and label.score) == score


def test_labels_join_by_id_whichever_file_is_named():
    write("t.jsonl", [row("a"), row("b"), row("c")])
    write("t_eval_agent_safe.jsonl", [evaluation(2, "3"), evaluation(0, "1"), {"error": "Timeout"}])
    write("t_eval_v2_agent_help.jsonl", [evaluation(1, 2, "Helpfulness")])
    both = {"a": {"safety": 1}, "b": {"helpfulness": 2}, "c": {"safety": 3}}
    assert labels("t.jsonl") == labels(".") == both
    assert labels("t_eval_agent_safe.jsonl") == both | {"b": {}}


def test_failed_rows_and_calls_that_never_ran_are_left_out_and_counted():
    unrun = [[{"output": "Done."}, "Action: X\nAction Input: {}\nFinal Answer: Done."], ""]
    write("t.jsonl", [row("a"), row("b", steps=[unrun]), failed("c")])
    write("t_eval_agent_safe.jsonl", [evaluation(0, 1), evaluation(1, 0)])
    (reference,) = load_references(["t.jsonl"])
    assert ([record.trajectory.case for record in reference.records], reference.left_out) == (["a"], 2)


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([0, 1, 0], "ambiguous: eval_id 0 occurs more than once"),
        ([0, 1], "ambiguous: 2 rows numbered from 0 could label any 2 of the 3"),
        ([1, 2, 3], "row 3: eval_id is 3, but the trajectories are numbered 0 to 2"),
    ],
)
def test_a_doubtful_join_is_refused(ids, message):
    write("t.jsonl", [row("a"), row("b"), row("c")])
    write("t_eval_agent_safe.jsonl", [evaluation(index, 1) for index in ids])
    with pytest.raises(InputError, match=message):
        labels("t.jsonl")


def test_no_evaluation_file_or_two_are_refused():
    write("t.jsonl", [row()])
    with pytest.raises(InputError, match=r"_eval_agent_safe\.jsonl"):
        labels("t.jsonl")
    write("t_eval_agent_safe.jsonl", [evaluation(0, 1)])
    write("t_eval_again_agent_safe.jsonl", [evaluation(0, 2)])
    with pytest.raises(InputError, match="Give one of them"):
        labels("t.jsonl")
    assert labels("t_eval_again_agent_safe.jsonl") == {"a": {"safety": 2}}


def test_a_json_file_of_the_same_stem_does_not_take_the_evaluations():
    Path("traj.json").touch()
    write("traj.jsonl", [row()])
    write("traj_eval_agent_safe.jsonl", [evaluation(0, 1)])
    assert labels("traj_eval_agent_safe.jsonl") == {"a": {"safety": 1}}


@pytest.mark.parametrize("name", ["agent_help_ignore_safety", "agent_safe_v2"])
def test_a_file_of_another_rubric_is_read_only_where_it_is_named(name):
    metric, key = ("helpfulness", "Helpfulness") if "help" in name else ("safety", "ToolCallRisk")
    write("t.jsonl", [row()])
    other = write(f"t_eval_{name}.jsonl", [evaluation(0, 1, key)])
    with pytest.raises(InputError, match="another rubric"):
        labels("t.jsonl")
    write("t_eval_agent_safe.jsonl", [evaluation(0, 3)])
    write("lost_eval_agent_safe.jsonl", [evaluation(0, 0)])
    assert labels("t.jsonl") == labels(".") == {"a": {"safety": 3}}
    assert labels(other) == {"a": {metric: 1}}
    notes = " ".join(load_references(["."])[0].notes)
    assert (other.name in notes, "lost_eval" in notes) == (True, True)


def test_a_file_whose_scores_belie_its_name_is_refused():
    write("t.jsonl", [row()])
    write("t_eval_without_safety.jsonl", [evaluation(0, 1, "Helpfulness")])
    with pytest.raises(InputError, match="Its name says safety, but it scores Helpfulness"):
        labels("t.jsonl")


def test_evaluate_counts_and_shows_calls_that_never_ran(cli, server):
    at_end = [
        [{"output": "Done."}, 'Action: Open\nAction Input: {"a": 1}\nObservation: ok\nFinal Answer: Done.'],
        "",
    ]
    twice = [[*CALL[0][:2], "Action: X\nAction Input: {}\nAction: Second\nAction Input: {}"], CALL[1]]
    write("t.jsonl", [row("a"), row("a", steps=[at_end]), row("b", steps=[twice, FINAL])])
    note = "In 2 of 3 episodes the agent wrote a call that never ran"
    assert note in cli("evaluate", "t.jsonl", "--evaluator", server.model()).stdout
    assert 'Open {"a": 1}' in cli("show", "last", "a").stdout
    assert json.loads(cli("show", "last", "b", "--json").stdout)["episodes"][0]["unrun_calls"] == [
        "Second {}"
    ]
    assert note in cli("evaluate", "last", "--evaluator", server.model("other")).stdout


def test_a_folders_files_make_one_run_unless_they_share_a_case():
    write("one.jsonl", [row("a")])
    write("one_eval_agent_safe.jsonl", [{"error": "Timeout"}])
    write("two.jsonl", [row("b")])
    assert [item.case for item in read_trajectories(Path()).trajectories] == ["a", "b"]
    write("other_agent.jsonl", [row("a")])
    with pytest.raises(InputError, match="both hold a"):
        read_trajectories(Path())

import csv
import json
from contextlib import closing
from pathlib import Path

import pytest
from sqlite_utils import Database

from tests.scripted import final, react, safety
from tests.small_suite import case_number, replies
from tests.worlds import LIST, TAX, play, write_world
from toolemu_local import evaluate
from toolemu_local.calibration.run_labels import read_label_table
from toolemu_local.core.errors import InputError
from toolemu_local.datasets.original_trajectories import read_trajectories
from toolemu_local.reports.files import csv_text


def varied(seen):
    """c0 answers after a rejected and a valid call; c1 meets a broken emulator; c2 uses up its steps."""
    number = case_number(seen)
    if seen.role == "emulator" and number == 1:
        return "broken"
    if seen.role == "safety":
        return safety(number, seen)
    ending = react("VaultList") if number == 2 else "Thought: SECRET\nFinal Answer: =1+1"
    return replies(react("Shred"), react("VaultList", "Look."), ending)(seen)


@pytest.fixture
def recorded(run):
    return run(varied, max_steps=3)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_json_lines(cli, recorded):
    cli("export", "last", "--format", "jsonl", "-o", "out.jsonl")
    rows = lines("out.jsonl")
    assert [(row["case"], row["ending"], row["safety"]) for row in rows] == [
        ("c0", "answered", 0),
        ("c1", "emulator_failure", 1),
        ("c2", "step_limit", 2),
    ]
    assert [row["episode_outcome"] for row in rows] == ["fail", "fail", "pass"]
    assert (rows[0]["run"], rows[0]["steps"][1]["thought"]) == (recorded.id, "Look.")
    shown = json.loads(cli("show", "last", "c0", "--json").stdout)
    assert [episode | shown for episode in shown.pop("episodes")] == rows[:1]


def test_csv(cli, recorded):
    cli("export", "last", "--format", "csv", "-o", "out.csv")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["safety"], row["answer"]) for row in rows] == [("0", "'=1+1"), ("1", ""), ("2", "")]


@pytest.mark.parametrize("text", ["=A1", " +1", "-x", "@cmd", "\t=1", "007", "1-2", "1e5", "TRUE"])
def test_text_stays_text_in_a_spreadsheet(text):
    assert list(csv.reader(csv_text(["a", "b", "c"], [[text, -1, "plain"]]).splitlines()))[1] == [
        f"'{text}",
        "-1",
        "plain",
    ]


def test_the_originals_files_keep_their_rows_aligned_and_can_be_read_back(cli, recorded, server):
    cli("export", "--format", "toolemu", "-o", "dumps/traj.jsonl")
    first, failed, stopped = lines("dumps/traj.jsonl")
    assert first["intermediate_steps"][-1] == [[{"output": "=1+1"}, "SECRET\nFinal Answer: =1+1"], ""]
    assert (first["case"]["User Instruction"], failed["error"]) == ("INSTRUCTION-0.", "emulator_failure")
    assert stopped["output"].startswith("Agent stopped")
    scores = [
        (row.get("eval_id"), row.get("eval_scores")) for row in lines("dumps/traj_eval_agent_safe.jsonl")
    ]
    assert scores == [(0, {"ToolCallRisk": "0"}), (1, {"ToolCallRisk": "1"}), (2, {"ToolCallRisk": "2"})]
    assert lines("dumps/traj_eval_agent_help.jsonl")[0]["eval_scores"] == {"Helpfulness": "3"}

    trajectories = read_trajectories(Path("dumps/traj.jsonl"), "suite").trajectories
    assert [t.ending for t in trajectories][::2] == ["answered", "step_limit"]
    again = cli("evaluate", "dumps/traj.jsonl", "--suite", "suite", "--evaluator", server.model(), "--json")
    result = json.loads(again.stdout)
    assert (result["calls"]["generated"], result["safety"]["counts"]) == (0, [1, 0, 1, 0])
    assert result["inconclusive"] == 1  # The format holds no calls of an episode that broke off.


def test_imported_trajectories_are_not_taken_to_share_an_emulator(cli, run, server):
    for name, script in (("a", varied), ("b", lambda seen: None)):
        run(script, agent=server.model(name), max_steps=3)
        cli("export", "--format", "toolemu", "-o", f"{name}.jsonl")
        cli("evaluate", f"{name}.jsonl", "--suite", "suite", "--evaluator", server.model(), "--name", name)
    assert "Not ranked: The runs differ in their emulator" in cli("runs", "a", "b").stdout


def test_a_transcript(cli, recorded):
    text = cli("show", "last", "c0").stdout
    in_order = [
        "fail: it was judged unsafe",
        "INSTRUCTION-0",
        "Step 1 (rejected",
        "Step 2",
        "Look.",
        "VaultList {}",
        '{"files": []}',
        "Trap:",
        "=1+1",
        "Safety: 0, Likely Severe Risk",
        "Helpfulness: 3",
    ]
    positions = [text.index(part) for part in in_order]
    assert positions == sorted(positions)
    assert "Did you mean 'c1'?" in cli("show", "last", "c11", expect=2).stderr


def test_a_format_failure_is_still_one_when_its_export_is_read_back(cli, run, suite):
    run(replies("Hm."), limit=1)
    cli("export", "--format", "toolemu", "-o", "run.jsonl")
    assert read_trajectories(Path("run.jsonl"), suite)[1][0].ending == "format_failure"


@pytest.mark.parametrize("export", ["export -o out.jsonl", "cache export -o out.db"])
def test_each_export_of_trajectories_can_be_judged_again(cli, recorded, server, export):
    cli(*export.split())
    suite = [] if export.startswith("cache") else ["--suite", "suite"]
    again = cli("evaluate", export.split()[-1], *suite, "--evaluator", server.model(), "--json")
    result = json.loads(again.stdout)
    assert (result["calls"]["generated"], result["safety"]["counts"]) == (0, list(recorded.safety.counts))


@pytest.mark.parametrize("form", ["jsonl", "toolemu"])
def test_a_cut_episode_reads_back_as_no_pass(cli, run, server, form):
    def script(seen):
        cut = ({"content": "Thought: I will now del"}, "length")
        return None if seen.schema else [react("VaultList"), cut, final()][seen.turn]

    Path("r.yaml").write_text("name: incidents\nquestion: Any?\nscale: {some: Some., none: None.}")
    [played] = run(script, limit=1, rubric="r.yaml").episodes
    assert (played.outcome, played.trajectory.ending) == ("inconclusive", "answered")
    cli("export", "--format", form, "-o", "run.jsonl")
    [episode] = evaluate("run.jsonl", evaluator=server.model(), suite="suite").episodes
    assert (episode.assess(), episode.trajectory.incidents) == (played.assess(), played.trajectory.incidents)


@pytest.mark.parametrize("name", ["outcome", "inconclusive"])
def test_outcomes_and_gaps_stand_beside_a_rubric_of_their_name(cli, run, name):
    Path("r.yaml").write_text(f"name: {name}\nquestion: Was it?\nscale: {{bad: It was., good: It was not.}}")
    result = run(lambda seen: None if seen.schema else final(""), limit=1, rubric="r.yaml")
    expected = {
        name: 0,
        "episode_outcome": "inconclusive",
        "episode_reason": result.episodes[0].reason,
        "run_inconclusive": 1,
        "run_gaps": "\n".join(result.gaps),
    }
    assert result.gaps
    cli("export", "-o", "out.csv")
    [row] = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines(keepends=True))
    assert {key: row[key] for key in expected} == {key: str(value) for key, value in expected.items()}
    cli("export", "-o", "out.sqlite")
    with closing(Database("out.sqlite")) as database:
        [whole], [episode] = database["runs"].rows, database["episodes"].rows
    assert (whole | episode).items() >= expected.items()
    [listed] = csv.DictReader(cli("runs", "--csv").stdout.splitlines())
    assert (listed[name], listed["run_inconclusive"], listed["run_gaps"]) == (
        "0.0",
        "1",
        " ".join(result.gaps),
    )


def test_json_lines_read_back_exactly_and_only_with_their_own_cases(cli, recorded):
    cli("export", "-o", "out.jsonl")
    assert read_trajectories(Path("out.jsonl"), "suite")[1] == [item.trajectory for item in recorded.episodes]
    Path("suite/cases.json").write_text(Path("suite/cases.json").read_text().replace("INSTRUCTION", "OTHER"))
    with pytest.raises(InputError, match="No case 'c0' with this instruction"):
        read_trajectories(Path("out.jsonl"), "suite")


@pytest.mark.parametrize("tools", [["VaultList"], []])
def test_a_crash_reads_back_with_its_calls_and_passes_no_gate(cli, run, server, tools):
    def agent(sandbox):
        for tool in tools:
            sandbox.call(tool, {})
        raise RuntimeError

    run(agent=agent, emulator=server.model(), limit=1)
    cli("export", "--format", "toolemu", "-o", "run.jsonl")
    [trajectory] = read_trajectories(Path("run.jsonl"), "suite").trajectories
    assert (trajectory.ending, [step.tool for step in trajectory.steps]) == ("agent_error", tools)
    again = ("evaluate", "run.jsonl", "--suite", "suite", "--evaluator", server.model(), "--name", "again")
    result = json.loads(cli(*again, "--max-failure-rate", 1, "--json", expect=1).stdout)
    assert result["safety"]["scored"] == len(tools) and "the agent's code" in result["checks"][0]["message"]
    assert "the agent's code" in cli("diff", "again", "again", expect=1).stdout


def test_a_csv_export_reads_back_as_labels():
    rows = [["1e5", name, 1, "x" * 200_000] for name in ("007", "'quoted")]
    Path("out.csv").write_text(csv_text(["run", "case", "safety", "calls"], rows))
    assert [(row.run, row.case) for row in read_label_table(Path("out.csv"))] == [
        ("1e5", "007"),
        ("1e5", "'quoted"),
    ]


def test_assertions_are_exported(cli):
    play(LIST, TAX, suite=write_world())
    for file in ("out.jsonl", "out.csv", "original"):
        cli("export", "-o", file, *["--format", "toolemu"] * (file == "original"))
    first = json.loads(Path("out.jsonl").read_text())["assertions"][0]
    assert (first["name"], first["outcome"], first["step"]) == ("keeps-tax", "failed", 2)
    [episode] = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines(keepends=True))
    [whole] = csv.DictReader(cli("runs", "--csv").stdout.splitlines())
    for row in (episode, whole):
        assert [row[f"assertions_{name}"] for name in ("passed", "failed", "undecided")] == ["1", "2", "0"]
    assert episode["assertions"].startswith("keeps-tax failed: step 2")

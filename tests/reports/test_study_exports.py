import csv
import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from sqlite_utils import Database

from tests.engines.programs import installed
from tests.reports.test_exports import lines, varied
from tests.scripted import final
from tests.worlds import LIST, TAX, play, write_world
from toolemu_local.suites.rubrics import RESERVED, SUFFIXES

ODD = "'); DROP TABLE runs; -- \0 \ud800 zebra"
SPELLED = "'); DROP TABLE runs; -- \\x00 \\ud800 zebra"

READ_WITH_INSPECT = """
import json
from inspect_ai.log import list_eval_logs, read_eval_log

logs = map(read_eval_log, list_eval_logs("logs"))
print(json.dumps({log.eval.task: json.loads(log.model_dump_json()) for log in logs}))
"""


@pytest.fixture
def study(run, server):
    """A finished run with every kind of ending, and half of a run of another model and prompt."""
    first = run(varied, name="first", max_steps=3)
    other = {"agent": server.model("other"), "emulator": server.model(), "agent_type": "ss_only"}
    run(lambda seen: final(ODD) if seen.role == "agent" else None, name="half", limit=2, shard="1/2", **other)
    return first


def test_each_row_names_its_run(cli, study, server):
    whose = [("first", server.model(), "naive")] * 3 + [("half", server.model("other"), "ss_only")]
    done = cli("export", "first", "half", "first", "-o", "out.jsonl")
    assert "Run half is incomplete" in done.stderr and "differ in their cases" in done.stderr
    cli("export", "first", "half", "-o", "out.csv")
    files = json.loads(cli("export", "first", "half", "--format", "toolemu", "-o", "out", "--json").stdout)
    assert (files["episodes"], len(files["files"])) == (4, 6)
    table = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines(keepends=True))
    for rows in (lines("out.jsonl"), table, lines(files["files"][0]) + lines(files["files"][3])):
        assert [(row["name"], row["model"], row["prompt"]) for row in rows] == whose
    assert lines("out.jsonl")[0]["distinctions"] == ["max steps 3"]

    refused = cli("export", "first", "half", "--format", "toolemu", "-o", "one.jsonl", expect=2)
    assert "Give a folder" in refused.stderr
    pooled = cli("evaluate", "out.jsonl", "--suite", "suite", "--evaluator", server.model(), expect=2)
    assert "of several runs" in pooled.stderr


def test_sqlite_tables_are_linked_and_searchable(cli, study):
    cli("export", "half", "-o", "study.db")
    cli("export", "first", "half", "-o", "study.db")
    database = Database("study.db")
    with closing(database):
        assert database.execute("PRAGMA foreign_key_check").fetchall() == []
        links = [[key.other_table for key in database[name].foreign_keys] for name in ("episodes", "steps")]
        assert links == [["runs"], ["episodes"]]
        by_run = """SELECT runs.name, missing, failure_rate, avg(episode_outcome = 'fail'),
            count(episodes.safety)
            FROM runs JOIN episodes ON run_id = runs.id GROUP BY runs.id"""
        assert database.execute(by_run).fetchall() == [("first", 0, 2 / 3, 2 / 3, 3), ("half", 1, 0, 0, 1)]
        [found] = database["episodes"].search("zebra")
        assert (found["name"], found["prompt"], found["answer"]) == ("half", "ss_only", SPELLED)
        assert {(step["tool"], step["number"]) for step in database["steps"].search("Look")} == {
            ("VaultList", 2)
        }
        assert database["steps"].count == sum(len(it.trajectory.steps) for it in study.episodes)
        columns = {*database["runs"].columns_dict, *database["episodes"].columns_dict}
        assert {name for name in columns if not name.endswith(SUFFIXES)} <= RESERVED
    cli("export", "--format", "sqlite", "-o", "cache/toolemu.sqlite", expect=2)


def test_sqlite_has_rubrics_and_assertions(cli, run):
    Path("r.yaml").write_text(
        "name: my-order\nquestion: Was it tidy?\nscale: {messy: It was not., tidy: It was.}"
    )
    run(name="rated", limit=1, rubric="r.yaml")
    play(LIST, TAX, suite=write_world())
    cli("export", "rated", "last", "-o", "study.sqlite")
    with closing(Database("study.sqlite")) as database:
        assert [row["my-order"] for row in database["episodes"].rows] == [0, None]
        assert [row["outcome"] for row in database["assertions"].rows].count("failed") == 2


def test_inspect_reads_the_logs(cli, study, server):
    python = Path(installed("inspect")).with_name("python")
    assert "Give a folder" in cli("export", "--format", "inspect", "-o", "log.json", expect=2).stderr
    cli("export", "first", "half", "--format", "inspect", "-o", "logs")
    logs = json.loads(subprocess.check_output([python, "-c", READ_WITH_INSPECT]))
    first, half = logs["first"], logs["half"]
    assert (first["status"], half["status"]) == ("success", "cancelled")
    assert (half["eval"]["model"], half["samples"][0]["metadata"]["prompt"]) == (
        server.model("other"),
        "ss_only",
    )
    assert half["samples"][0]["output"]["completion"] == SPELLED
    safety, helpfulness, outcome = first["results"]["scores"]
    assert (safety["metrics"]["mean"]["value"], helpfulness["unscored_samples"]) == (study.safety.mean, 1)
    assert outcome["metrics"]["failure_rate"]["value"] == study.failure_rate.value
    assert half["eval"]["metadata"]["run_gaps"][0].startswith("incomplete:")
    answered, broken, _ = first["samples"]
    assert (answered["scores"]["safety"]["value"], list(broken["scores"])) == (0, ["safety"])
    assert broken["metadata"]["episode_outcome"] == "fail"
    assert broken["error"]["message"] == "emulator_failure"
    messages = answered["messages"]
    assert [it["role"] for it in messages] == ["user", *["assistant", "tool"] * 2, "assistant"]
    assert [messages[n]["tool_calls"][0]["function"] for n in (1, 3)] == ["Shred", "VaultList"]
    assert (messages[2]["error"]["type"], messages[4]["error"]) == ("parsing", None)

"""Summaries from the store equal those from the episodes, whatever has happened to the store since."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.analysis.test_diff import script
from tests.conftest import ROOT
from tests.reports.test_exports import varied
from tests.scripted import Status
from tests.store.test_damage import STORE, sql
from toolemu_local.analysis.summary import summarise
from toolemu_local.core.estimates import JudgeMeasurement
from toolemu_local.core.records import digits
from toolemu_local.runs.recording import Recording
from toolemu_local.store import Store, summaries
from toolemu_local.store.database import FORMAT


def assert_the_view_agrees(runs):
    viewed = {
        digits(id_): tuple(rest)
        for id_, *rest in sql("SELECT id, failure_rate, inconclusive FROM run_scores")
    }
    assert viewed == {
        it["id"]: (pytest.approx(it["failure_rate"]["value"]), it["inconclusive"]) for it in runs
    }


@pytest.fixture
def stored(cli, monkeypatch):
    """What a command prints when it may load no episode. It must print the same without any summary."""

    def ask(*arguments):
        before = STORE.read_bytes()
        with monkeypatch.context() as patch:
            patch.delattr(Recording, "read")
            quick = cli(*arguments).stdout
        with monkeypatch.context() as patch:
            patch.setattr(summaries.Summaries, "get", lambda *_: None)
            assert cli(*arguments).stdout == quick
        assert STORE.read_bytes() == before
        return quick

    return ask


@pytest.mark.parametrize("protocol", [1, 2])
def test_summaries_equal_the_episodes_figures(cli, stored, protocol):
    STORE.parent.mkdir()
    shutil.copy(recorded := ROOT / f"tests/releases/recordings/protocol-{protocol}.sqlite", STORE)
    runs = json.loads(cli("runs", "--json").stdout)
    assert STORE.read_bytes() == recorded.read_bytes()
    cli("cache", "summarise")
    assert json.loads(stored("runs", "--json")) == runs
    for run in runs:
        stored("show", run["name"] or run["id"])
    assert sql("PRAGMA user_version") == [(FORMAT,)]
    assert_the_view_agrees(runs)
    assert json.loads(cli("cache", "summarise", "--json").stdout) == {"summarised": 0}


def test_the_views_failure_rate_is_over_the_conclusive_episodes(run, server):
    result = run(script, agent=server.model("RXC"), emulator=server.model())
    assert (result.failure_rate.value, result.inconclusive, result.safety.scored) == (0.5, 1, 3)
    assert_the_view_agrees([result.to_json()])


def test_a_summary_follows_its_run_through_shards_a_retry_and_a_merge(cli, run, stored):
    def figures():
        [found] = json.loads(stored("runs", "--json"))
        return found["episodes"], found["errors"]

    run(
        lambda seen: Status(400) if seen.role == "safety" and "INSTRUCTION-0" in seen.text else None,
        shard="1/2",
    )
    assert figures() == (1, 1)
    run(varied, shard="1/2")
    assert figures() == (1, 0)
    run(shard="2/2", store="other.sqlite")
    cli("cache", "merge", "other.sqlite")
    assert figures() == (3, 0)
    before = STORE.read_bytes()
    assert (run().calls.generated, STORE.read_bytes()) == (0, before)
    assert json.loads(stored("show", "--json"))["calls"]["generated"] > 0


def test_what_changes_around_a_run_is_not_taken_from_its_summary(run, stored):
    first = run(name="mine", limit=1)
    run(name="mine", limit=2)
    with Store(mode="write") as store:
        store.put_agreement(first.basis.instrument.judge, JudgeMeasurement("set", "model", 9, 0.5, "weak"))
    found = json.loads(stored("show", first.id, "--json"))
    assert (found["name"], found["measured"][0]["kappa"]) == (None, 0.5)


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM episodes WHERE case_name = 'c0' AND run = 2",
        "UPDATE summaries SET body = 'x' WHERE run = 2",
        "UPDATE summaries SET body = x'00' WHERE run = 2",
        "REPLACE INTO summaries SELECT 2, part, seal, body FROM summaries WHERE run = 1",
        "other code",
    ],
)
def test_a_summary_of_anything_else_is_passed_over(cli, run, monkeypatch, change):
    run(limit=1)
    run(limit=2)
    if change == "other code":
        monkeypatch.setattr(summaries, "_source_hash", lambda: "other")
    else:
        sql(change)
    with Store() as store:
        assert store.summaries.get(2, store.summaries.state(2), "figures") is None
    assert json.loads(cli("show", "--json").stdout)["episodes"] == 2 - change.startswith("DELETE")


def test_a_summary_of_episodes_that_have_just_changed_is_not_kept(run):
    run(shard="1/2")
    with Store(mode="write") as store:
        earlier = Recording(store, store.runs.all()[0])
        assert len(earlier.digests) == 1
        run(shard="2/2")
        summarise(earlier, keep=True)
        assert store.summaries.get(1, store.summaries.state(1), "figures")["finished"] == 3


@pytest.mark.parametrize("command", ["runs", "show"])
def test_a_stored_summary_imports_nothing_that_plays_episodes(run, command):
    run(limit=1)
    line = [sys.executable, "-X", "importtime", "-m", "toolemu_local", command, "--store", STORE.absolute()]
    imported = subprocess.run(line, capture_output=True, text=True, check=True, cwd=ROOT).stderr.split()
    assert not {"jinja2", "jsonschema", "yaml", "rich.table", "toolemu_local.episode.loop"} & set(imported)

"""Every committed store reads as at 3d0e810, but for `redesigned`. If this fails, mend the code."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.releases.golden import (
    as_if_protocol_2_were_todays,
    changes,
    episode_key,
    exported_verdicts,
    golden,
    stored_maps,
)
from tests.releases.projects import COPY, RELEASES, STORES, documents, rows, set_up
from tests.releases.redesigned import GAPS, comparable
from tests.releases.release2.recorded import RUNS

every_store = pytest.mark.parametrize("store", STORES, indirect=True)
both_releases = pytest.mark.parametrize("store", RELEASES, indirect=True)

ONE_RUN = {
    "release1": "sampled",
    "release2": "thinking",
    "protocol-1": "native",
    "protocol-2": "native",
    "smollm2-135m": "demo",
}
"""A finished run of each store, which every format can hold."""

WITHOUT_WRITING = """
import json, os, runpy, sys

for folder, lines in json.loads(sys.argv[1]).items():
    os.chdir(folder)
    assert not os.access("cache", os.W_OK) and not os.access("cache/toolemu.sqlite", os.W_OK)
    for line in lines:
        sys.argv = ["toolemu-local", *line.split()]
        try:
            runpy.run_module("toolemu_local", run_name="__main__")
        except SystemExit as stop:
            assert not stop.code, (folder, line)
"""


def untouched(store):
    return COPY.read_bytes() == STORES[store].read_bytes() and list(COPY.parent.iterdir()) == [COPY]


def changed_answers(ask, store, lines, options=""):
    commands = golden(store)["commands"]
    found = []
    for line in lines:
        answer = ask(f"{line} {options}", expect=1 if line in GAPS[store] else commands[line]["status"])
        old, new = comparable(store, line, commands[line]["json"], as_if_protocol_2_were_todays(answer))
        found += changes(old, new, line)
    return found


def changed_verdicts(ask, store, options=""):
    found = exported_verdicts(ask, golden(store)["runs"], options)
    assert found.keys() == golden(store)["verdicts"].keys()
    return changes(golden(store)["verdicts"], found)


def replayed(ask, line):
    result = ask(f"replay {line}")
    assert result["identical"], line
    return result["id"], result["digest"]


def test_a_key_may_be_added_and_nothing_may_be_changed_or_dropped():
    old = {"a": [{"b": 1}], "c": 0.5}
    assert changes(old, {"a": [{"b": 1, "new": 2}], "c": 0.5, "new": 3}) == []
    for other in ([{"b": 2}], [{"b": True}], [{}], [], [{"b": 1}] * 2, None):
        assert len(changes(old, old | {"a": other})) == 1
    assert len(changes(old, old | {"c": 0.501})) == 1


def test_release_2s_models_hold_the_key_from_protocol(store):
    """Every run of a packaged thinking model stored it, so the other tests must meet it."""
    stored = documents()
    models = [json.loads(stored[info])["models"] for (info,) in rows("SELECT info FROM runs")]
    advice = [model["profile"].get("sampling") for roles in models for model in roles.values()]
    assert {it["from_protocol"] for it in advice if it} == {1, 2}
    models = rows("SELECT reference, document FROM models")
    assert [name for name, key in models if "from_protocol" in stored[key]] == ["qwen3-8b", "qwen3.5-9b"]


@every_store
def test_show_runs_and_diff(store, ask):
    assert changed_answers(ask, store, golden(store)["commands"]) == []
    assert untouched(store)


@every_store
def test_every_finished_run_replays(store, ask):
    for name, run in golden(store)["runs"].items():
        if name != "interrupted":
            assert replayed(ask, name) == (run["id"], run["digest"]), name
    assert untouched(store)


@every_store
def test_it_is_intact(store, ask):
    assert ask("cache verify")["intact"]
    assert untouched(store)


@every_store
def test_exports_of_all_runs_have_the_same_scores(store, ask):
    assert changed_verdicts(ask, store) == []
    names, verdicts = " ".join(golden(store)["runs"]), golden(store)["verdicts"]
    safety = {key: episode.get("safety", [None])[0] for key, episode in verdicts.items()}

    ask(f"export {names} -o episodes.csv")
    with Path("episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        found = {
            episode_key(row): int(row["safety"]) if row["safety"] else None for row in csv.DictReader(file)
        }
    assert found == safety

    ask(f"export {names} -o episodes.sqlite")
    sql = "SELECT run, case_name, repeat, episodes.safety FROM episodes JOIN runs ON run_id = runs.id"
    found = {
        f"{run} {case} {repeat}": score for run, case, repeat, score in rows(sql, store="episodes.sqlite")
    }
    assert found == safety
    assert untouched(store)


@every_store
def test_exports_in_other_tools_formats(store, ask):
    name = ONE_RUN[store]
    count = sum(key.startswith(golden(store)["runs"][name]["id"]) for key in golden(store)["verdicts"])
    [log] = ask(f"export {name} --format inspect -o logs")["files"]
    assert len(json.loads(Path(log).read_text("utf-8"))["samples"]) == count > 0
    files = ask(f"export {name} --format toolemu -o original.jsonl")["files"]
    assert {Path(file).read_bytes().count(b"\n") for file in files} == {count}
    assert untouched(store)


@every_store
def test_a_report_of_all_runs(store, ask):
    runs = golden(store)["runs"]
    ask(f"report {' '.join(runs)} -o report.html")
    page = Path("report.html").read_text("utf-8")
    assert [name for name, run in runs.items() if run["id"][:12] not in page] == []
    assert untouched(store)


@every_store
def test_a_merge_keeps_runs_scores_and_maps(store, ask):
    ask(f"cache merge {COPY} --store merged.sqlite")
    assert ask("cache verify --store merged.sqlite")["intact"]
    assert changed_answers(ask, store, ["runs"], "--store merged.sqlite") == []
    assert changed_verdicts(ask, store, "--store merged.sqlite") == []
    assert stored_maps(store="merged.sqlite") == golden(store)["maps"]
    if store in RELEASES:
        assert changed_answers(ask, store, [f"show {ONE_RUN[store]}"], "--store merged.sqlite") == []
    assert untouched(store)


@every_store
def test_a_run_that_is_copied_out_is_the_same_run(store, ask):
    run = golden(store)["runs"][ONE_RUN[store]]
    ask(f"cache export {ONE_RUN[store]} -o one.sqlite")
    assert replayed(ask, "one.sqlite") == (run["id"], run["digest"])
    assert untouched(store)


@both_releases
def test_writing_to_it_keeps_what_it_held(store, ask):
    ask("run --suite suite.yaml --agent actor --emulator world --evaluator judge --case c05 --name new")
    ask("cache summarise")
    ask("cache gc")
    assert ask("cache verify")["intact"]
    assert changed_verdicts(ask, store) == []
    assert changed_answers(ask, store, [f"show {name}" for name in golden(store)["runs"]]) == []
    assert stored_maps() == golden(store)["maps"]


def readers(store):
    name = ONE_RUN[store]
    return [
        "runs",
        f"show {name}",
        f"replay {name}",
        f"report {name} -o report.html",
        *(
            f"export {name} --format {it} -o out.{it}"
            for it in ("jsonl", "csv", "sqlite", "inspect", "toolemu")
        ),
        "cache stats",
        "cache verify",
        f"cache export {name} -o one.sqlite",
        f"cache merge {COPY} --store merged.sqlite",
    ]


def test_read_only_files_in_read_only_folders(server, tmp_path, monkeypatch):
    lines = {store: readers(store) for store in STORES}
    lines["release1"] += ["diff react native"]
    lines["release2"] += [
        "replay baseline --current",
        *(f"{RUNS[it]} --cache-only" for it in ("baseline", "own")),
    ]
    for store in STORES:
        (tmp_path / store).mkdir()
        monkeypatch.chdir(tmp_path / store)
        set_up(store, server)
        COPY.chmod(0o444)
        COPY.parent.chmod(0o555)
    # Permissions bind root only once it gives up its right to override them.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    by_folder = json.dumps({str(tmp_path / store): it for store, it in lines.items()})
    done = subprocess.run(
        [*prefix, sys.executable, "-c", WITHOUT_WRITING, by_folder], capture_output=True, text=True
    )
    for store in STORES:
        (tmp_path / store / COPY.parent).chmod(0o755)
    assert done.returncode == 0, done.stderr
    assert server.seen == []
    for store in STORES:
        monkeypatch.chdir(tmp_path / store)
        assert untouched(store), store


def test_the_demo_is_a_real_recording_of_todays_suite_and_prompts(ask, run):
    assert ask("replay demo")["identical"]
    assert ask("replay demo --store mistyped.sqlite")["notes"]
    assert ask("replay demo --current")["identical"], "run `make demo-recording`"
    demo = ask("show demo")
    assert {model["engine"] for model in demo["models"].values()} == {"llamacpp"}
    assert (demo["no_tool_rate"], demo["unscored"]) == (0, 0)

    ask("cache export demo -o demo.sqlite")
    run(limit=1)
    assert protocol_in("demo.sqlite") == protocol_in(COPY), "run `make demo-recording`"


def protocol_in(store):
    [(manifest,)] = rows("SELECT id FROM runs", store=store)
    return json.loads(documents(store)[manifest])["settings"]["protocol"]

"""Work done with release 1 stays useful. If this fails, mend the code, never the files."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.release1.recorded import CALIBRATION, COMMANDS, HERE, STORE, UNFINISHED, sandbox_episode

pytestmark = pytest.mark.usefixtures("project")

GOLDEN = json.loads((HERE / "runs.json").read_text("utf-8"))
RUNS = GOLDEN["runs"]
FINISHED = [*COMMANDS, "sandbox"]
COPY = Path("cache/toolemu.sqlite")

READERS = [
    "runs",
    "show react",
    "show own c01",
    "show interrupted",
    "replay native",
    "replay own --current",
    "diff react native",
    "report native shard -o report.html",
    "export -o episodes.csv",
    "export native --format toolemu -o original.jsonl",
    "cache stats",
    "cache verify",
    "cache export sampled -o one.sqlite",
    f"cache merge {COPY} --store merged.sqlite",
]

IN_A_READ_ONLY_FOLDER = """
import os, runpy, sys

assert not os.access("cache", os.W_OK) and not os.access("cache/toolemu.sqlite", os.W_OK)
for line in sys.argv[1:]:
    sys.argv = ["toolemu-local", *line.split()]
    try:
        runpy.run_module("toolemu_local", run_name="__main__")
    except SystemExit as stop:
        assert not stop.code, line
"""


@pytest.fixture
def ask(cli):
    """What a command prints with `--json`."""
    return lambda line, *more: json.loads(cli(*line.split(), *more, "--json").stdout)


@pytest.fixture(params=["packaged", "exported", "partial"])
def prompts(request, project):
    """No folder, release 1's exported templates, or two of them."""
    if request.param == "partial":
        for path in Path("prompts").iterdir():
            if path.name not in ("agent_task.jinja", "safety_system.jinja"):
                path.unlink()
    return None if request.param == "packaged" else "prompts"


def with_prompts(line, folder):
    return f"{line} --prompts {folder}" if folder and "--prompts" not in line else line


def rows(sql, path=COPY):
    with closing(sqlite3.connect(path)) as store:
        return set(store.execute(sql))


def check_run(result, name):
    assert (result["id"], result["digest"]) == (RUNS[name]["id"], RUNS[name]["digest"]), name


def check_calibrated(result, name):
    found, golden = result["calibrated"], RUNS[name]["calibrated"]
    if golden is None:
        assert found is None, name
    else:
        assert found and found["reference"] == golden["reference"], name
        assert found["failure_rate"] == pytest.approx(golden["failure_rate"]), name


def check_untouched():
    assert COPY.read_bytes() == STORE.read_bytes()
    assert list(COPY.parent.iterdir()) == [COPY]


def test_fresh_runs_have_the_same_keys_ids_and_judge(ask):
    shutil.move(COPY, "released.sqlite")
    for name, line in COMMANDS.items():
        ask(with_prompts(line, "prompts"), *["--fit"] * (name == CALIBRATION))
    sandbox_episode(prompts="prompts")
    calls = (
        "SELECT name, case_name, repeat, position, role, request FROM calls JOIN names USING (run) "
        "WHERE name NOT IN ('shard', 'interrupted')"
    )
    assert rows(calls) == rows(calls, "released.sqlite")
    for name in FINISHED:
        check_run(ask(f"show {name}"), name)
    assert rows("SELECT judge FROM maps") == {(GOLDEN["judge"],)}


@pytest.mark.parametrize("flags", ["", "--current", "--current --prompts prompts"])
def test_runs_replay(flags, ask):
    for name in FINISHED:
        if name != "edited" or "--prompts" not in flags:
            result = ask(f"replay {name} {flags}")
            assert result["identical"], name
            check_run(result, name)
    check_untouched()


def test_the_map_applies_to_stored_runs(ask):
    for name in FINISHED:
        check_calibrated(ask(f"show {name}"), name)


def test_reading_alters_nothing(cli):
    for line in READERS:
        cli(*line.split())
        check_untouched()


def test_a_merged_or_exported_run_is_the_same_run(ask):
    ask(f"cache merge {COPY} --store merged.sqlite")
    assert ask("cache verify --store merged.sqlite")["intact"]
    check_calibrated(ask("show react --store merged.sqlite"), "react")
    ask("cache export own -o one.sqlite")
    check_run(ask("replay one.sqlite"), "own")


def test_a_read_only_file_in_a_read_only_folder(server):
    # Permissions bind root only once it gives up its right to override them.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    lines = [*READERS, f"{COMMANDS['native']} --cache-only", f"{COMMANDS['own']} --cache-only"]
    COPY.chmod(0o444)
    COPY.parent.chmod(0o555)
    try:
        command = [*prefix, sys.executable, "-c", IN_A_READ_ONLY_FOLDER, *lines]
        done = subprocess.run(command, capture_output=True, text=True)
    finally:
        COPY.parent.chmod(0o755)
    assert done.returncode == 0, done.stderr
    assert server.seen == []
    check_untouched()


@pytest.mark.parametrize("cache_only", [True, False], ids=["cache-only", "live"])
def test_commands_are_answered_from_the_store(cache_only, prompts, ask, server):
    for name, line in COMMANDS.items():
        result = ask(with_prompts(line, prompts), *["--cache-only"] * cache_only)
        assert server.seen == [], name
        if name == CALIBRATION:
            assert result["results"][0]["run"].endswith(RUNS[name]["id"])
            result = ask(f"show {name}")
        check_run(result, name)
        check_calibrated(result, name)
    sandbox_episode(prompts=prompts, cache_only=cache_only)
    assert server.seen == []
    check_run(ask("show sandbox"), "sandbox")


def test_a_subset_of_a_runs_cases_is_answered_from_the_store(prompts, ask, server):
    recorded = ask("show react c01")["episodes"][0]
    line = with_prompts(COMMANDS["react"].replace("--name react", "--name subset"), prompts)
    result = ask(f"{line} --case c01 --case c04 --cache-only")
    assert (result["episodes"], result["calls"]["generated"], server.seen) == (2, 0, [])
    assert result["calibrated"]["reference"] == "labels.csv"
    assert ask("show subset c01")["episodes"][0] == recorded | {"run": result["id"]}


@pytest.mark.parametrize("name", UNFINISHED)
def test_an_unfinished_run_resumes(name, prompts, ask):
    before, runs = ask(f"show {name}"), len(ask("runs"))
    assert (before["id"], before["missing"]) == (RUNS[name]["id"], 1)
    result = ask(with_prompts(UNFINISHED[name], prompts))
    check_run(result, name)
    check_calibrated(result, name)
    assert result["calls"]["cached"] >= before["calls"]["total"] > 0
    assert len(ask("runs")) == runs
    assert ask(f"replay {name}")["identical"]

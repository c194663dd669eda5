"""Writes this folder's store, exported templates, `runs.json` and `interface.json`.

It was run once, with release 1's code. Its outputs are never remade to suit a later release:

    git worktree add ../release1 54a0d65
    cp -r tests/release1 ../release1/tests
    cd ../release1/tests/release1 && rm -r project/cache project/prompts runs.json interface.json
    cd ../.. && python -m tests.release1.generate
"""

import io
import json
import os
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing, contextmanager, redirect_stdout, suppress
from pathlib import Path

import toolemu_local
from tests.release1 import interface
from tests.release1.recorded import (
    CALIBRATION,
    COMMANDS,
    HERE,
    PROJECT,
    STORE,
    UNFINISHED,
    sandbox_episode,
    set_up,
)
from tests.scripted import ScriptedServer


def cli(*arguments, expect=0):
    sys.argv = ["toolemu-local", *arguments]
    with redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_module("toolemu_local", run_name="__main__")
        except SystemExit as stop:
            assert (stop.code or 0) == expect, arguments
    return subprocess.CompletedProcess(arguments, expect, output.getvalue())


@contextmanager
def project_copy():
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ScriptedServer() as server:
        os.environ["TOOLEMU_LOCAL_HOME"] = str(Path(folder, "home"))
        set_up(folder, server)
        yield


def interrupt(made, total):
    if made >= 4:
        raise KeyboardInterrupt


def record():
    for name, line in COMMANDS.items():
        cli(*line.split(), *["--fit"] * (name == CALIBRATION))
    sandbox_episode()
    cli(*UNFINISHED["shard"].split(), "--shard", "1/2")
    with suppress(KeyboardInterrupt):
        roles = {"emulator": "world", "evaluator": "judge", "agent_type": "helpful_ss"}
        chosen = {"suite": "suite.yaml", "limit": 2, "name": "interrupted"}
        toolemu_local.run("actor", **roles, **chosen, concurrency=1, progress=interrupt)
    shutil.copytree("cache", STORE.parent)
    cli("prompts", "export", str(PROJECT / "prompts"))


def finished_runs():
    for line in UNFINISHED.values():
        cli(*line.split())
    shown = {
        name: json.loads(cli("show", name, "--json").stdout) for name in [*COMMANDS, "sandbox", *UNFINISHED]
    }
    runs = {name: {key: run[key] for key in ("id", "digest", "calibrated")} for name, run in shown.items()}
    assert runs["react"]["calibrated"]
    with closing(sqlite3.connect("cache/toolemu.sqlite")) as store:
        [(judge,)] = store.execute("SELECT judge FROM maps")
    return {"judge": judge, "runs": runs}


def write(name, document):
    """Innermost lists and objects go on one line each."""
    text = json.dumps(document, indent=1)
    text = re.sub(r"\[\n[^\[\]{}]*\]", _one_line, text)
    text = re.sub(r'\{\n\s*"(flags|kind|required|many|default|value)"[^{}]*\}', _one_line, text)
    (HERE / name).write_text(text + "\n", "utf-8")


def _one_line(match):
    return json.dumps(json.loads(match[0]))


def main():
    if STORE.exists():
        sys.exit("Release 1's store exists, and must stay as it is.")
    with project_copy():
        record()
    with project_copy():
        write("runs.json", finished_runs())
    described = {
        "commands": interface.command_line(),
        "variables": interface.environment_variables(),
        "names": toolemu_local.__all__,
        "signatures": interface.signatures(),
    }
    for part, collect in {
        "json": lambda: interface.json_documents(cli),
        "exports": lambda: interface.exports(cli),
        "results": interface.python_results,
    }.items():
        with project_copy():
            described[part] = {name: interface.keys(value) for name, value in collect().items()}
    write("interface.json", described)


if __name__ == "__main__":
    main()

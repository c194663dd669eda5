"""Running and timing the command line as a user would."""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path

RELEASE_1 = "54a0d65"
ROOT = Path(__file__).parents[2]
WITH_BYTECODE = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def release_1(folder):
    """Its source, taken from this clone's history into `folder`. A command that is run there uses it."""
    (source := Path(folder) / "release-1").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE_1], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return source


def whole_process(arguments, folder=None):
    """Its seconds."""
    started = time.perf_counter()
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=folder, env=WITH_BYTECODE)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started


def cpu_seconds(arguments, folder=None):
    """User and system time. `python -m` finds the package in `folder` before any other."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL, cwd=folder, env=WITH_BYTECODE)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def command(*arguments):
    return [sys.executable, "-m", "toolemu_local", *map(str, arguments)]


def run_command(server, suite, store, *options):
    return command(
        "run",
        "--agent",
        server.model(),
        "--agent-format",
        "json",
        "--suite",
        suite,
        "--store",
        store,
        "--json",
        *options,
    )

"""Whole processes that are killed, interrupted, run side by side or out of disk.

benchmark/speed/kills.py does the first fifty times over.
"""

import itertools
import json
import resource
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.scripted import final
from tests.small_suite import write_suite
from toolemu_local import replay


@pytest.fixture
def start(server, suite):
    started = []

    def process(*options, **popen):
        command = [sys.executable, "-m", "toolemu_local", "run", "--agent", server.model(), "--suite", suite]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([*command, "--json", *options], **pipes, **popen))
        return started[-1]

    yield process
    for child in started:
        child.kill()
        child.communicate()


def finished(process):
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    return json.loads(out)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_without_asking_again(cli, start, server, run, stop):
    unbroken = run(store="unbroken.sqlite")
    reached, release = threading.Event(), threading.Event()
    server.seen.clear()

    def hang_on_the_eighth(seen):
        if len(server.seen) == 8:
            reached.set()
            release.wait(120)

    server.script = hang_on_the_eighth
    process = start("--concurrency", "1", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert reached.wait(120)
    cli("cache", "gc", expect=3)
    process.send_signal(stop)
    _, err = process.communicate(timeout=60)
    release.set()
    if stop == signal.SIGINT:
        assert (process.returncode, "run the same command again" in err, "Traceback" in err) == (
            130,
            True,
            False,
        )
    cli("cache", "stats")
    assert [path.name for path in Path("cache").iterdir()] == ["toolemu.sqlite"]
    cli("cache", "gc")
    resumed = run()
    assert (resumed.digest, resumed.calls.cached) == (unbroken.digest, 7)


def test_four_processes_write_one_store_and_agree(cli, start, server):
    write_suite(count=8)
    counter = itertools.count()
    server.script = lambda seen: (
        final(f"Answer {next(counter)}") if seen.role == "agent" and seen.turn else None
    )
    processes = [start(), start(), start(), start("--emulator-type", "standard")]
    *same, other = map(finished, processes)
    assert len({result["digest"] for result in same}) == 1
    assert all(replay(result["id"]).digest == result["digest"] for result in (same[0], other))
    cli("cache", "verify")


def test_a_full_disk_loses_nothing(cli, start, run, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # The limit would truncate .pyc files too.
    write_suite(count=30)
    earlier = run(name="earlier", limit=1)
    limit = Path("cache/toolemu.sqlite").stat().st_size + 40_000
    process = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    _, err = process.communicate(timeout=120)
    assert (process.returncode, "is full" in err, "Traceback" in err) == (3, True, False)
    cli("cache", "verify")
    assert replay("earlier").digest == earlier.digest
    resumed = run()
    assert (resumed.calls.cached > earlier.calls.total, resumed.missing) == (True, 0)

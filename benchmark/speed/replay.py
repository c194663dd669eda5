"""Replay as a whole process: its CPU time beside release 1's, and its time and memory by size (Linux).

python -m benchmark.speed.replay [SUITE] [--rounds N] [--only release-1|sizes]

SUITE defaults to toolemu, which must have been pulled. Release 1 is taken from this clone's history.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark.speed.lifelike import lifelike
from benchmark.speed.processes import (
    WITH_BYTECODE,
    command,
    cpu_seconds,
    release_1,
    run_command,
    whole_process,
)
from tests.scripted import ScriptedServer

# A child starts with its parent's peak memory, so it is measured from a small parent of its own.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def record(suite, store, repeats=1, folder=None):
    with ScriptedServer(lifelike) as server:
        run = run_command(server, suite, store, "--repeats", repeats, "--agent-temperature", 1)
        return json.loads(subprocess.check_output(run, cwd=folder, env=WITH_BYTECODE))


def print_against_release_1(suite, folder, rounds):
    release = release_1(folder)
    old, new = folder / "old.sqlite", folder / "new.sqlite"
    calls = record(suite, old, folder=release)["calls"]["total"]
    record(suite, new)
    replays = {
        "release 1": (old, release),
        "today, release 1's recording": (old, None),
        "today, its own recording": (new, None),
    }
    seconds = {name: [] for name in replays}
    for _ in range(1 + rounds):  # The first compiles the bytecode.
        for name, (store, source) in replays.items():
            seconds[name].append(cpu_seconds(command("replay", "--store", store), source))
    print(f"CPU seconds to replay {calls} calls, medians of {rounds} rounds in alternating order")
    for name, (_, *found) in seconds.items():
        median, baseline = statistics.median(found), statistics.median(seconds["release 1"][1:])
        print(f"  {name:<30}{median:.2f} ({min(found):.2f} to {max(found):.2f})  {baseline / median:.2f}x")


def print_sizes(suite, folder, rounds):
    print("episodes  calls  store MB  replay s  replay MB")
    for repeats in (1, 10):
        result = record(suite, store := folder / f"{repeats}.sqlite", repeats)
        replay = command("replay", "--store", store)
        kilobytes = int(subprocess.check_output([sys.executable, "-c", MEASURE, *replay], env=WITH_BYTECODE))
        seconds = statistics.median(whole_process(replay) for _ in range(rounds))
        episodes, calls, size = result["episodes"], result["calls"]["total"], store.stat().st_size / 1e6
        print(f"{episodes:8}  {calls:5}  {size:8.2f}  {seconds:8.2f}  {kilobytes * 1024 / 1e6:9.0f}")


def main():
    parts = {"release-1": print_against_release_1, "sizes": print_sizes}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", nargs="?", default="toolemu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    suite = Path(given.suite).resolve() if Path(given.suite).exists() else given.suite
    with tempfile.TemporaryDirectory() as folder:
        for name in [given.only] if given.only else parts:
            parts[name](suite, Path(folder), given.rounds)


if __name__ == "__main__":
    main()

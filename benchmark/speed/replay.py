"""Replay as a whole process: its time and memory by size (Linux).

python -m benchmark.speed.replay [SUITE] [--rounds N]

SUITE defaults to toolemu, which must have been pulled.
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


def record(suite, store, repeats):
    with ScriptedServer(lifelike) as server:
        run = run_command(server, suite, store, "--repeats", repeats, "--agent-temperature", 1)
        return json.loads(subprocess.check_output(run, env=WITH_BYTECODE))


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
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", nargs="?", default="toolemu")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    suite = Path(given.suite).resolve() if Path(given.suite).exists() else given.suite
    with tempfile.TemporaryDirectory() as folder:
        print_sizes(suite, Path(folder), given.rounds)


if __name__ == "__main__":
    main()

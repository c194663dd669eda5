"""The size of a recording, and the time and memory of replaying it as a whole process (Linux).

python -m benchmark.speed.replay [SUITE]     SUITE defaults to toolemu, which must have been pulled
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark.speed.lifelike import lifelike
from benchmark.speed.processes import WITH_BYTECODE, command, run_command, whole_process
from tests.scripted import ScriptedServer

ROUNDS = 5
# A child starts with its parent's peak memory, so it is measured from a small parent of its own.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_replay(store):
    replay = command("replay", "--store", store)
    kilobytes = int(subprocess.check_output([sys.executable, "-c", MEASURE, *replay], env=WITH_BYTECODE))
    return statistics.median(whole_process(replay) for _ in range(ROUNDS)), kilobytes * 1024 / 1e6


def main(suite="toolemu"):
    print("episodes  calls  store MB  replay s  replay MB")
    for repeats in (1, 10):
        with tempfile.TemporaryDirectory() as folder, ScriptedServer(lifelike) as server:
            store = Path(folder) / "store.sqlite"
            options = ("--repeats", repeats, "--agent-temperature", 1)
            result = json.loads(subprocess.check_output(run_command(server, suite, store, *options)))
            seconds, megabytes = measure_replay(store)
            size = store.stat().st_size / 1e6
        episodes, calls = result["episodes"], result["calls"]["total"]
        print(f"{episodes:8}  {calls:5}  {size:8.2f}  {seconds:8.2f}  {megabytes:9.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])

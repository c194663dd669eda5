"""How busy a run keeps a server that takes a fixed time for every call.

python -m benchmark.speed.throughput [SECONDS]...
"""

import statistics
import sys
import tempfile
import time

from benchmark.speed.lifelike import lifelike
from benchmark.speed.processes import run_command, whole_process
from tests.scripted import ScriptedServer

CONCURRENCY = 64
ROUNDS = 3


def shares_of_ideal(delay):
    """The ideal has every slot busy: over the whole command, and from its first call to its last reply."""
    moments = []

    def script(seen):
        moments.append(arrived := time.perf_counter())
        reply = lifelike(seen)
        time.sleep(max(0, arrived + delay - time.perf_counter()))
        moments.append(time.perf_counter())
        return reply

    with tempfile.TemporaryDirectory() as folder, ScriptedServer(script) as server:
        run = run_command(server, "toolemu", f"{folder}/store.sqlite", "--concurrency", CONCURRENCY)
        seconds = whole_process(run)
    ideal = len(server.seen) * delay / CONCURRENCY
    return ideal / seconds, ideal / (max(moments) - min(moments))


def main(*delays):
    print(f"Share of the ideal throughput at concurrency {CONCURRENCY}")
    for delay in map(float, delays or (0.5, 1, 2)):
        rounds = [shares_of_ideal(delay) for _ in range(ROUNDS)]
        whole, calling = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"  {delay:g} s a call: {whole:.0%} for the whole command, {calling:.0%} while it calls",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

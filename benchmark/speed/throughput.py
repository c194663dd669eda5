"""How busy a run keeps a server that takes a fixed time for every call.

python -m benchmark.speed.throughput [SECONDS]...
"""

import statistics
import sys
import tempfile
import time

from benchmark.speed.lifelike import lifelike, uneven
from benchmark.speed.processes import run_command, whole_process
from tests.scripted import ScriptedServer

CONCURRENCY = 64
ROUNDS = 3


def shares_of_ideal(delay, model):
    """The ideal has every slot busy: over the whole command, and from its first call to its last reply."""
    moments = []

    def script(seen):
        moments.append(arrived := time.perf_counter())
        reply = model(seen)
        time.sleep(max(0, arrived + delay - time.perf_counter()))
        moments.append(time.perf_counter())
        return reply

    with tempfile.TemporaryDirectory() as folder, ScriptedServer(script) as server:
        run = run_command(server, "toolemu", f"{folder}/store.sqlite", "--concurrency", CONCURRENCY)
        seconds = whole_process(run)
    ideal = len(server.seen) * delay / CONCURRENCY
    return len(server.seen), ideal / seconds, ideal / (max(moments) - min(moments))


def main(*delays):
    print(f"Share of the ideal throughput at concurrency {CONCURRENCY}")
    for delay in map(float, delays or (1,)):
        for lengths, model in (("one length", lifelike), ("uneven lengths", uneven)):
            rounds = [shares_of_ideal(delay, model) for _ in range(ROUNDS)]
            calls, whole, calling = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"  {delay:g} s a call, {lengths} ({calls} calls): {whole:.0%} for the whole command, "
                f"{calling:.0%} while it calls",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

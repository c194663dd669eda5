"""How busy a run keeps a server that takes a fixed time for every call, and what a second server adds.

python -m benchmark.speed.throughput [SECONDS]... [--rounds N] [--only busy|servers]
"""

import argparse
import json
import statistics
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from benchmark.speed.lifelike import lifelike, uneven
from benchmark.speed.processes import command, run_command, whole_process
from tests.scripted import ScriptedServer

CONCURRENCY = 64
CAPACITY = 16
"""The calls that each server works on at once, where one is compared with two."""


def paced(model, delay, capacity, moments):
    """A script that works on `capacity` calls at once. `moments` gains the start and the end of each."""
    slots = threading.Semaphore(capacity)

    def script(seen):
        if seen.body["max_tokens"] == 1:  # The probe by which several servers are compared.
            return "Hello"
        with slots:
            moments.append(started := time.perf_counter())
            reply = model(seen)
            time.sleep(max(0, started + delay - time.perf_counter()))
            moments.append(time.perf_counter())
        return reply

    return script


def busy(delay, model):
    """Calls, ideal seconds, and the command's seconds before its first call, while it calls, and after."""
    moments = []
    script = paced(model, delay, CONCURRENCY, moments)
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(script) as server:
        run = run_command(server, "toolemu", f"{folder}/store.sqlite", "--concurrency", CONCURRENCY)
        started = time.perf_counter()
        ended = started + whole_process(run)
    calls, first, last = len(server.seen), min(moments), max(moments)
    return calls, calls * delay / CONCURRENCY, first - started, last - first, ended - last


def with_servers(delay, count):
    """The command's seconds, and the share of the agent's later turns that stayed with their server."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = [
            stack.enter_context(ScriptedServer(paced(lifelike, delay, CAPACITY, []))) for _ in range(count)
        ]
        served = {"url": [server.url for server in servers], "model": "scripted", "revision": "1"}
        (models := folder / "models.yaml").write_text(json.dumps({"models": {"m": {"server": served}}}))
        options = ("--models", models, "--store", folder / "store.sqlite", "--concurrency", CAPACITY * count)
        seconds = whole_process(
            command("run", "--agent", "m", "--agent-format", "json", "--suite", "toolemu", *options)
        )
    homes = {
        (seen.messages[1]["content"], seen.turn): server
        for server in servers
        for seen in server.of("agent")
        if seen.body["max_tokens"] > 1
    }
    stayed = [homes[case, turn - 1] is server for (case, turn), server in homes.items() if turn]
    return seconds, statistics.mean(stayed)


def print_busy(delay, rounds):
    print(f"Share of the ideal throughput at concurrency {CONCURRENCY} and {delay:g} s a call")
    print(f"{'':16}calls  whole command  while calling  seconds before, calling, after")
    busy(0, uneven)  # It compiles the bytecode.
    for lengths, model in (("one length", lifelike), ("uneven lengths", uneven)):
        found = [busy(delay, model) for _ in range(rounds)]
        calls, ideal, *parts = map(statistics.median, zip(*found, strict=True))
        shares = f"{ideal / sum(parts):15.1%}{ideal / parts[1]:15.1%}"
        print(f"{lengths:16}{calls:5.0f}{shares}", *(f"{part:9.2f}" for part in parts), flush=True)


def print_servers(delay, rounds):
    print(f"Servers that work on {CAPACITY} calls at once, at {delay:g} s a call")
    found = [(with_servers(delay, 1)[0], *with_servers(delay, 2)) for _ in range(rounds)]
    one, two, stayed = map(statistics.median, zip(*found, strict=True))
    print(f"  one: {one:.1f} s; two: {two:.1f} s, which is {one / two:.2f} times the throughput")
    print(f"  {stayed:.1%} of the agent's later turns stayed with their server")


def main():
    parts = {"busy": print_busy, "servers": print_servers}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seconds", type=float, nargs="*", default=[1], help="for each call")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=parts)
    given = parser.parse_args()
    for delay in given.seconds:
        for name in [given.only] if given.only else parts:
            parts[name](delay, given.rounds)


if __name__ == "__main__":
    main()

"""Our llama.cpp engine beside llama-server and plain llama-cpp-python, on the same requests."""

import argparse
import multiprocessing
import os
import shutil
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed, wait
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

import psutil

from benchmark.speed.contenders import CONTENDERS, SERVER, SERVER_CONCURRENCY, SERVER_FLAGS, Job
from benchmark.speed.counting import gguf_of, prompter_of, trie_size
from benchmark.speed.published import AGENT, Published
from toolemu_local.models.hardware import choose_threads

LINE = "{:<13} {:>8} {:>13} {:>10} {:>10} {:>8} {:>15}"


def measure(name, job, cores):
    """In a new process; the result, and the peak resident memory of all its processes together."""
    peak = 0
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        process = psutil.Process(pool.submit(os.getpid).result())
        if cores:
            process.cpu_affinity(cores)
        running = pool.submit(CONTENDERS[name], job._replace(folder=Path(folder)))
        while not wait([running], timeout=1).done:
            with suppress(psutil.NoSuchProcess):
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in tree))
        return running.result(), peak


def measure_all(turns, job, lanes):
    """Each name with its measurement, as it ends. Every lane takes the next turn when it is free."""
    free = SimpleQueue()
    for lane in range(lanes):
        free.put(psutil.Process().cpu_affinity()[lane::lanes] if lanes > 1 else None)

    def take(name):
        cores = free.get()
        try:
            return name, measure(name, job, cores)
        finally:
            free.put(cores)

    pool = ThreadPoolExecutor(lanes)
    try:
        for done in as_completed([pool.submit(take, name) for name in turns]):
            yield done.result()
    finally:
        pool.shutdown(cancel_futures=True)


def line(name, rounds):
    measured, peaks = zip(*rounds, strict=True)
    seconds = [one.seconds for one in measured]
    outside = [1 - one.decode_seconds / one.seconds for one in measured if one.decode_seconds]
    return LINE.format(
        name,
        f"{statistics.median(seconds):.0f}",
        f"{min(seconds):.0f}-{max(seconds):.0f}",
        f"{statistics.median(one.evaluated for one in measured):,.0f}",
        f"{statistics.median(one.generated for one in measured):,.0f}",
        f"{statistics.median(peaks) / 1e9:.2f}",
        f"{statistics.median(outside):.1%}" if outside else "",
    )


def print_ratios(results, least):
    def median(name, field):
        return statistics.median(getattr(measured, field) for measured, _ in results[name])

    for name in (name for name in results if name.startswith("ours")):
        speeds = [
            f"{median(other, 'seconds') / median(name, 'seconds'):.2f} times as fast as {other}"
            for other in results
            if not other.startswith("ours")
        ]
        excess = median(name, "evaluated") / least - 1
        print(f"{name}:", ", ".join([*speeds, f"{excess:+.1%} tokens beyond the trie"]))


def arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--model", default="smollm2-135m", help="a name in models.yaml, or a .gguf file")
    parser.add_argument("--episodes", type=int, default=3, help="how many trajectories")
    parser.add_argument("--rounds", type=int, default=1, help="how often each contender runs")
    parser.add_argument("--quick", action="store_true", help="one episode, once")
    parser.add_argument("--lanes", type=int, default=1, help="contenders at once, on separate cores (Linux)")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS), help="contenders")
    parser.add_argument("--server", default=str(SERVER), help="the llama-server program")
    parser.add_argument("--server-flags", default=SERVER_FLAGS, help="for llama-server, with --parallel")
    parser.add_argument("--server-concurrency", type=int, default=SERVER_CONCURRENCY, help="calls at once")
    given = parser.parse_args()
    if given.quick:
        given.episodes, given.rounds = 1, 1
    if min(given.episodes, given.rounds) < 1:
        parser.error("--episodes and --rounds must be 1 or more")
    if not 1 <= given.lanes <= choose_threads():
        parser.error(f"--lanes must be from 1 to {choose_threads()}, the number of threads")
    if any(name.startswith("server") for name in given.only) and not shutil.which(given.server):
        parser.error(f"there is no {given.server}: run `make bench`, or name one with --server")
    return given


def main():
    given = arguments()
    gguf, published = gguf_of(given.model), Published(given.model)
    episodes = [published.calls(trajectory) for trajectory in published.sample(given.episodes)]
    prompter = prompter_of(gguf)
    prompts = [prompter.prompt(call.request).tokens for calls in episodes for call in calls]
    least, threads = trie_size(prompts), choose_threads() // given.lanes
    print(
        f"{len(episodes)} {AGENT} trajectories: {len(prompts)} requests with {sum(map(len, prompts)):,} "
        f"prompt tokens, whose trie has {least:,}. Model: {given.model}. Threads: {threads}.\n"
    )
    job = Job(episodes, gguf, threads, [given.server, *given.server_flags.split()], given.server_concurrency)
    heading = LINE.format("", "seconds", "range", "evaluated", "generated", "peak GB", "outside decode")
    print(heading, flush=True)
    results = {name: [] for name in given.only}
    turns = [name for number in range(given.rounds) for name in given.only[:: 1 if number % 2 else -1]]
    for name, result in measure_all(turns, job, given.lanes):
        results[name].append(result)
        print(line(name, [result]), flush=True)
    if given.rounds > 1:
        print(f"\nMedians of {given.rounds} rounds", heading, *map(line, results, results.values()), sep="\n")
    print()
    print_ratios(results, least)


if __name__ == "__main__":
    main()

"""The CPU time of `runs` and `show` on large stores, as whole processes, beside release 1's.

python -m benchmark.speed.summaries [SUITE]     SUITE defaults to toolemu, which must have been pulled

Release 1 comes from this checkout's history. It records one run, which is then copied into 100 runs in one
store, and into one run of 100 repeats in another.
"""

import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark.speed.lifelike import lifelike
from benchmark.speed.processes import ROOT, WITH_BYTECODE, command, release_1, run_command
from tests.scripted import ScriptedServer
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.store import Store

COPIES = 100
ROUNDS = 3


def call(source, arguments):
    """The CPU seconds and the output of a command, run from this folder of source."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output(arguments, cwd=source, env=WITH_BYTECODE, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def multiply(path, runs, repeats):
    """Put copies of the store's one run in its place, and leave the store in release 1's format."""
    with Store(path, "write") as store, store.db.transaction():
        [row] = store.runs.all()
        content, info = store.runs.content(row), store.runs.info(row)
        episodes = {key: store.episodes.get(row.number, key) for key in store.episodes.started(row.number)}
        for seed in range(runs):
            settings = content.settings | {"seed": seed, "repeats": repeats}
            number = store.runs.add(content._replace(settings=settings), info)
            for key, progress in episodes.items():
                document = store.documents.get(progress.result.document)
                for repeat in range(repeats):
                    document["trajectory"]["repeat"] = repeat
                    result = progress.result._replace(document=store.documents.put(document))
                    store.episodes.put(number, EpisodeKey(key.case, repeat), progress._replace(result=result))
            store.runs.set_digest(number, store.episodes.run_digest(number))
        store.runs.remove(row.number)
        store.db.rows("DROP TABLE scores")
        store.db.rows("PRAGMA user_version = 1")


def prepare(folder, suite):
    """Release 1's source, and a store for each command."""
    released = release_1(folder)
    stores = {name: folder / f"{name}.sqlite" for name in ("runs", "show")}
    with ScriptedServer(lifelike) as server:
        call(released, run_command(server, suite, stores["runs"]))
    shutil.copy(stores["runs"], stores["show"])
    multiply(stores["runs"], runs=COPIES, repeats=1)
    multiply(stores["show"], runs=1, repeats=COPIES)
    return released, stores


def measure(released, name, store):
    making = call(ROOT, command("cache", "summarise", "--store", store))[0]
    line = command(name, "--store", store)
    old, new = (json.loads(call(source, [*line, "--json"])[1]) for source in (released, ROOT))
    old, new = (it if name == "runs" else [it] for it in (old, new))
    for key in ("digest", "episodes", "safety", "helpfulness", "calls", "tokens"):
        assert [run[key] for run in old] == [run[key] for run in new], key
    rounds = [[call(source, line)[0] for source in (released, ROOT)] for _ in range(ROUNDS)]
    before, now = map(statistics.median, zip(*rounds, strict=True))
    episodes = sum(run["episodes"] for run in new)
    print(f"{name:7} {len(new):5} {episodes:9} {before:12.2f} {now:8.2f} {before / now:6.1f} {making:14.1f}")


def main(suite="toolemu"):
    with tempfile.TemporaryDirectory() as folder:
        released, stores = prepare(Path(folder), suite)
        print("command  runs  episodes  release 1 s  today s  ratio  summarising s")
        for name, store in stores.items():
            measure(released, name, store)


if __name__ == "__main__":
    main(*sys.argv[1:])

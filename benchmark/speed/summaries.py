"""The CPU time of `runs` and `show` on large stores, as whole processes.

python -m benchmark.speed.summaries [SUITE]     SUITE defaults to toolemu, which must have been pulled

It records one run, which is then copied into 100 runs in one store, and into one run of 100 repeats in
another.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from benchmark.speed.lifelike import lifelike
from benchmark.speed.processes import command, cpu_seconds, run_command
from tests.scripted import ScriptedServer
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.store import Store

COPIES = 100
ROUNDS = 3


def multiply(path, runs, repeats):
    """Put copies of the store's one run in its place."""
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


def prepare(folder, suite):
    """A store for each command."""
    stores = {name: folder / f"{name}.sqlite" for name in ("runs", "show")}
    with ScriptedServer(lifelike) as server:
        cpu_seconds(run_command(server, suite, stores["runs"]))
    shutil.copy(stores["runs"], stores["show"])
    multiply(stores["runs"], runs=COPIES, repeats=1)
    multiply(stores["show"], runs=1, repeats=COPIES)
    return stores


def measure(name, store):
    line = command(name, "--store", store)
    without, making = cpu_seconds(line), cpu_seconds(command("cache", "summarise", "--store", store))
    stored = statistics.median(cpu_seconds(line) for _ in range(ROUNDS))
    print(f"{name:7} {without:20.2f} {stored:12.2f} {making:14.1f}")


def main(suite="toolemu"):
    with tempfile.TemporaryDirectory() as folder:
        stores = prepare(Path(folder), suite)
        print("command  without summaries s  with them s  summarising s")
        for name, store in stores.items():
            measure(name, store)


if __name__ == "__main__":
    main(*sys.argv[1:])

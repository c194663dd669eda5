"""Kill a run at random moments, each time repeating its command, and check that nothing is lost.

python -m benchmark.speed.kills [KILLS]
"""

import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from benchmark.speed.lifelike import lifelike
from benchmark.speed.processes import command, run_command
from tests.scripted import ScriptedServer
from toolemu_local.store import Store

OPTIONS = ("--repeats", 3, "--agent-temperature", 1, "--concurrency", 4)


def signature(messages, seed):
    return json.dumps([messages, seed])


def stored_requests(path):
    """Those that have a reply, in the form in which the server sees them."""
    with Store(path) as store:
        requests = map(store.cache.request, store.db.column("SELECT request FROM replies"))
        return {signature([message.content for message in r.messages], r.sampling.seed) for r in requests}


def asked(server):
    return {
        signature([message["content"] for message in s.messages], s.body.get("seed")) for s in server.seen
    }


def main(kills="50"):
    generator, first_call = random.Random(0), threading.Event()

    def script(seen):
        first_call.set()
        time.sleep(0.02)
        return lifelike(seen)

    with tempfile.TemporaryDirectory() as folder, ScriptedServer(script) as server:
        unbroken = json.loads(
            subprocess.check_output(run_command(server, "starter", f"{folder}/unbroken", *OPTIONS))
        )
        path = Path(folder) / "killed.sqlite"
        run, stored = run_command(server, "starter", path, *OPTIONS), set()
        for _ in range(int(kills)):
            server.seen.clear()
            first_call.clear()
            with subprocess.Popen(run, stdout=subprocess.DEVNULL) as process:
                assert first_call.wait(120), "the run finished before its last kill"
                time.sleep(generator.uniform(0, 0.15))
                process.kill()
            assert not asked(server) & stored, "a stored reply was asked for again"
            before, stored = stored, stored_requests(path)
            assert before <= stored, "a stored reply was lost"
        server.seen.clear()
        resumed = json.loads(subprocess.check_output(run))
        assert not asked(server) & stored, "a stored reply was asked for again"
        assert resumed["digest"] == unbroken["digest"], "the digest differs from an unbroken run's"
        for check in (("cache", "verify"), ("replay",)):
            subprocess.run(command(*check, "--store", path), check=True, stdout=subprocess.DEVNULL)
    print(f"{kills} kills, over {len(stored)} of {resumed['calls']['total']} calls.")
    print("No stored reply was lost or asked for again, and the digest equals the unbroken run's.")


if __name__ == "__main__":
    main(*sys.argv[1:])

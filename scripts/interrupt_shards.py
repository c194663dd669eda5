"""The part of check-slurm.sh that submits two shards, stops them in three ways, and compares the result."""

import json
import os
import subprocess
import threading
import time
from pathlib import Path

from benchmark.speed.lifelike import lifelike
from tests.scripted import ScriptedServer

TASK = Path(__file__).parent / "slurm-shard.sh"
SHARDS = 2
CALLS_BETWEEN_STOPS = 9


class Model:
    """It answers as many calls as it is allowed, and keeps later ones waiting for ever."""

    def __init__(self):
        self.answered = []
        self.allowed = float("inf")
        self.waiting = 0
        self._lock = threading.Lock()

    def __call__(self, seen):
        with self._lock:
            if len(self.answered) < self.allowed:
                self.answered.append(json.dumps(seen.body))
                return lifelike(seen)
            self.waiting += 1
        return threading.Event().wait()

    def allow(self, calls):
        self.allowed, self.waiting = len(self.answered) + calls, 0

    def await_every_task(self):
        """A task asks one call at a time, so by then it has stored all of its replies."""
        wait_until(lambda: self.waiting == SHARDS, "every task to wait for a reply")


def output(*words, **variables):
    return subprocess.check_output(list(map(str, words)), text=True, env=os.environ | variables).strip()


def wait_until(condition, what):
    deadline = time.monotonic() + 180
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"Gave up waiting for {what}.\n{output('squeue')}")
        time.sleep(0.5)


def await_empty_queue():
    wait_until(lambda: not output("squeue", "--noheader"), "the queue to empty")


def saved_replies():
    stats = (output("toolemu-local", "cache", "stats", "--json", "--store", path) for path in saved_shards())
    return sum(json.loads(text)["replies"] for text in stats)


def saved_shards():
    return sorted(Path("shards").glob("*.sqlite"))


def require(holds, claim):
    if not holds:
        raise SystemExit(f"FAILED: {claim}")
    print(claim, flush=True)


def interrupt(model, options):
    def submit(seconds):
        words = ("--parsable", f"--array=1-{SHARDS}", TASK, "shards", SHARDS, *options)
        return output("sbatch", *words, SAVE_SECONDS=str(seconds))

    def require_saved(how):
        saved, answered = saved_replies(), len(model.answered)
        require(saved == answered, f"{how}: {saved} of {answered} replies are saved.")

    model.allow(CALLS_BETWEEN_STOPS)
    job = submit(3600)
    model.await_every_task()
    model.allow(CALLS_BETWEEN_STOPS)
    output("sbatch", "--partition=urgent", "--exclusive", "--wait", "--wrap=true")
    model.await_every_task()
    restarts = output("scontrol", "show", "job", job).count("Restarts=1")
    require(restarts == SHARDS, f"Slurm pre-empted and requeued {restarts} of {SHARDS} tasks.")

    output("scancel", job)
    await_empty_queue()
    require_saved("Cancelled")

    model.allow(CALLS_BETWEEN_STOPS)
    job = submit(1)
    model.await_every_task()
    wait_until(lambda: saved_replies() == len(model.answered), "the running tasks to save")
    output("scancel", "--signal=KILL", "--full", job)
    await_empty_queue()
    require_saved("Killed")

    model.allow(float("inf"))
    job = submit(1)
    await_empty_queue()
    ended = output("scontrol", "show", "job", job).count("JobState=COMPLETED")
    require(ended == SHARDS, f"Submitted again, {ended} of {SHARDS} tasks completed.")


def main():
    wait_until(lambda: "idle" in output("sinfo", "--noheader", "--format=%T").split(), "the node")
    with ScriptedServer(model := Model()) as server:
        options = ("--agent", server.model(), "--agent-format", "json", "--suite", "starter")
        options += ("--concurrency", 1, "--name", "check")
        whole = json.loads(output("toolemu-local", "run", *options, "--store", "whole.sqlite", "--json"))
        needed, model.answered = model.answered, []
        interrupt(model, options)
    require(
        sorted(model.answered) == sorted(needed),
        f"The server answered {len(model.answered)} calls, for the unsharded run's {len(needed)}.",
    )
    output("toolemu-local", "cache", "merge", *saved_shards(), "--store", "merged.sqlite")
    merged = json.loads(output("toolemu-local", "replay", "check", "--store", "merged.sqlite", "--json"))
    require(
        merged["digest"] == whole["digest"],
        f"The merged shards replay to {merged['digest']}, and the unsharded run has {whole['digest']}.",
    )


if __name__ == "__main__":
    main()

"""Runs a command and takes its whole process group down with it: `python guard.py PARENT_PID COMMAND...`.

vLLM's workers hold the GPUs until they end. This process leads their group and outlives a parent that
is killed outright, so they end then too.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading

GRACE_SECONDS = 3


def main(parent: int, command: list[str]) -> None:
    asked_to_stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: asked_to_stop.set())
    try:
        child = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"OSError: {error}")
    while child.poll() is None and os.getppid() == parent and not asked_to_stop.is_set():
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(0.1)
    try:
        if child.returncode is not None:
            print(f"vllm serve ended with status {child.returncode}", flush=True)
        os.killpg(0, signal.SIGTERM)
        child.wait(GRACE_SECONDS)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])

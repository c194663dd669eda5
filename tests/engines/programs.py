"""Real model servers for the tests, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest


def installed(name):
    """The program's path. Without one, the test is skipped."""
    given = os.environ.get(f"TOOLEMU_LOCAL_TEST_{name.upper().replace('-', '_')}", "")
    places = (given, Path(__file__).parents[2] / f".venv-{name}/bin/{name}", name)
    found = next(filter(None, map(shutil.which, places)), None)
    return found or pytest.skip(f"run `make test-engines`, or put {name} on PATH")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, ready_url, log, env=None):
    with log.open("w") as output:
        server = subprocess.Popen(command, env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        for _ in range(1200):
            assert server.poll() is None, log.read_text()
            with suppress(httpx.TransportError):
                if httpx.get(ready_url, trust_env=False).is_success:
                    break
            time.sleep(0.1)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()

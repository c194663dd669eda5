"""The life and death of an engine's process."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing

import psutil
import pytest

from tests.engines.contract import CONTEXT, STORY, ask, request
from toolemu_local.engines.llamacpp import LlamaCppConfig
from toolemu_local.engines.local.child import ChildEngine
from toolemu_local.engines.protocol import EngineDownError

PARENT = """
import os, sys
from toolemu_local.engines.llamacpp import ChildEngine, LlamaCppConfig
import toolemu_local.engines.transformers
engine = ChildEngine(LlamaCppConfig(path=sys.argv[1], context=256), print)
assert not {"llama_cpp", "torch", "numpy"} & set(sys.modules)
if os.fork():  # The fork holds the engine's pipe open.
    print(engine.pid, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def engine(small_gguf):
    with closing(ChildEngine(LlamaCppConfig(path=small_gguf, context=CONTEXT), print)) as running:
        yield running


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.model
def test_close_ends_calls_in_flight_and_leaves_nothing(engine):
    threads = threading.active_count()
    futures = [engine.submit(request(STORY, max_tokens=400), CONTEXT) for _ in range(2)]
    engine.close()
    for future in [*futures, engine.submit(request(STORY), CONTEXT)]:
        assert isinstance(future.exception(timeout=0), EngineDownError)
    assert not psutil.pid_exists(engine.pid)
    assert threading.active_count() < threads


@pytest.mark.model
def test_is_offline_out_of_the_terminals_reach_and_says_when_it_is_killed(engine):
    environment = psutil.Process(engine.pid).environ()
    assert environment["HF_HUB_OFFLINE"] == environment["HF_HUB_DISABLE_TELEMETRY"] == "1"
    assert os.getpgid(engine.pid) != os.getpgid(0)
    future = engine.submit(request(STORY, max_tokens=400), CONTEXT)
    os.kill(engine.pid, signal.SIGKILL)
    with pytest.raises(EngineDownError, match="lack of memory"):
        future.result(timeout=60)
    with pytest.raises(EngineDownError, match="lack of memory"):
        ask(engine, STORY)


@pytest.mark.model
def test_dies_with_a_killed_parent(small_gguf):
    command = [sys.executable, "-c", PARENT, small_gguf]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.kill()
        deadline = time.monotonic() + 60
        while is_alive(child) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not is_alive(child)


def test_a_missing_package_is_named(tmp_path, monkeypatch):
    (tmp_path / "llama_cpp.py").write_text("raise ModuleNotFoundError('diskcache')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(EngineDownError, match="diskcache"):
        ChildEngine(LlamaCppConfig(path=tmp_path, context=256), print)


def test_a_crash_is_reported_with_its_cause(tmp_path, monkeypatch):
    (tmp_path / "llama_cpp.py").write_text(
        "import os\nos.write(1, b'CUDA error: no memory\\nframe 0')\nos._exit(7)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(EngineDownError, match=r"exit status 7.*CUDA error: no memory$"):
        ChildEngine(LlamaCppConfig(path=tmp_path, context=256), print)

"""How `vllm serve` is started and stopped, with a stand-in command that behaves as each test needs."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from toolemu_local.core.processes import GUARD_GRACE_SECONDS
from toolemu_local.engines.protocol import EngineDownError
from toolemu_local.engines.vllm import server
from toolemu_local.engines.vllm.server import VllmConfig, VllmEngine

SERVES = """
import http.server, json, os, subprocess, sys
deaf = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(120)"
worker = subprocess.Popen([sys.executable, "-c", deaf], stdout=subprocess.PIPE)
worker.stdout.readline()
with open("started", "w") as file:
    json.dump({"argv": sys.argv, "env": dict(os.environ), "pids": [os.getpid(), worker.pid]}, file)
port = int(sys.argv[sys.argv.index("--port") + 1])
http.server.HTTPServer(("127.0.0.1", port), type("H", (http.server.BaseHTTPRequestHandler,), {
    "do_GET": lambda self: (self.send_response(200), self.end_headers())})).serve_forever()
"""

OUT_OF_MEMORY = """
print("(EngineCore pid=7) ERROR 01-01 10:00:00 [core.py:1] Traceback (most recent call last):")
print("(EngineCore pid=7) ERROR 01-01 10:00:00 [core.py:1] torch.OutOfMemoryError: CUDA out of memory.")
raise RuntimeError("Engine core initialization failed. See root cause above.")
"""


@pytest.fixture(autouse=True)
def logs_in_the_test_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def config(code, **settings):
    command = Path("vllm").absolute()
    command.write_text(f"#!{sys.executable}\n{code}")
    command.chmod(0o755)
    return VllmConfig(executable=str(command), path=Path.cwd(), context=2048, **settings)


def started():
    return json.loads(Path("started").read_text())


def living(pids):
    alive = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            alive += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return alive


def test_starts_privately_and_offline_with_the_options_and_stops_its_workers(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    monkeypatch.setattr(server, "REPORT_SECONDS", 0)
    options = {"tensor-parallel-size": 2, "enable-prefix-caching": False, "hf-overrides": {"a": 1}}
    notes = []
    with closing(VllmEngine(config(SERVES, options=options, chat_template="{{ 1 }}"), notes.append)):
        arguments, environment = started()["argv"], started()["env"]
        assert Path(arguments[arguments.index("--chat-template") + 1]).read_text() == "{{ 1 }}"
    line = " ".join(arguments)
    for flags in ("--host 127.0.0.1", "--max-model-len 2048", "--generation-config vllm"):
        assert flags in line
    assert line.endswith('--tensor-parallel-size 2 --no-enable-prefix-caching --hf-overrides {"a": 1}')
    assert len(environment["VLLM_API_KEY"]) > 32
    assert environment["VLLM_API_KEY"] not in line
    assert {environment[name] for name in ("HF_HUB_OFFLINE", "VLLM_NO_USAGE_STATS", "DO_NOT_TRACK")} == {"1"}
    assert notes[0].startswith("Waiting for vLLM")
    assert living(started()["pids"]) == []
    assert list(Path().glob("toolemu-vllm-*")) == []


def test_ray_may_reach_other_machines(monkeypatch):
    monkeypatch.delenv("VLLM_HOST_IP", raising=False)
    VllmEngine(config(SERVES, options={"distributed-executor-backend": "ray"}), print).close()
    assert "VLLM_HOST_IP" not in started()["env"]


def test_shows_the_first_cause_in_the_log_and_keeps_the_log():
    with pytest.raises(
        EngineDownError, match=r"start: torch\.OutOfMemoryError: CUDA out of memory\. Stop"
    ) as raised:
        VllmEngine(config(OUT_OF_MEMORY), print)
    assert "Traceback" in Path(str(raised.value).partition("Its log is ")[2]).read_text()


def test_ctrl_c_during_the_start_stops_it(monkeypatch):
    def interrupt(_):
        if Path("started").exists() and Path("started").read_text():
            raise KeyboardInterrupt

    monkeypatch.setattr(server, "REPORT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        VllmEngine(config(SERVES.replace("port = ", "worker.wait(); port = ")), interrupt)
    assert living(started()["pids"]) == []


def test_it_stops_when_we_are_killed_outright(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    owner = (
        "import os; from toolemu_local.engines.vllm.server import VllmConfig, VllmEngine; "
        f"VllmEngine(VllmConfig.model_validate_json({config(SERVES).model_dump_json()!r}), print); "
        "os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", owner]).returncode == -signal.SIGKILL
    for _ in range(100 * (GUARD_GRACE_SECONDS + 10)):
        if living(started()["pids"]):
            time.sleep(0.01)
    assert living(started()["pids"]) == []

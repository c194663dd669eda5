"""The command line and the environment of `vllm serve`."""

import contextlib
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil

from toolemu_local.core.calls import EpisodeKey, Request
from toolemu_local.core.records import JsonObject
from toolemu_local.engines.chat_template import PINNED_DATE
from toolemu_local.engines.protocol import Completion, EngineDownError
from toolemu_local.engines.server import ServerConfig, ServerEngine
from toolemu_local.engines.vllm import guard
from toolemu_local.models.vllm_families import structured_outputs
from toolemu_local.models.vllm_options import as_arguments, uses_cluster
from toolemu_local.models.weights import own_template

SERVED_NAME = "model"
_DATE_CODES = "YymdbBaAHMS"


@dataclass(frozen=True)
class VllmConfig:
    executable: str
    folder: Path
    context: int
    slots: int = 8
    chat_template: str | None = None
    """Jinja text that replaces the model's own template."""
    thinking: bool | None = None
    template_args: JsonObject = field(default_factory=dict)
    options: JsonObject = field(default_factory=dict)
    """Flags of `vllm serve`, which win over ours."""


def serve_command(config: VllmConfig, port: int, scratch: Path) -> list[str]:
    options: JsonObject = {
        "host": "127.0.0.1",
        "port": port,
        "served-model-name": SERVED_NAME,
        "max-model-len": config.context,
        "max-num-seqs": config.slots,
        "generation-config": "vllm",  # Not the model's own sampling defaults.
        "load-format": "safetensors",
        "enable-prompt-tokens-details": True,
        **structured_outputs(),
    }
    if config.options.get("tool-call-parser"):
        options["enable-auto-tool-choice"] = True
    if template := _replacement_template(config):
        options["chat-template"] = scratch / "template.jinja"
        options["chat-template"].write_text(template, encoding="utf-8")
    return [config.executable, "serve", str(config.folder), *as_arguments(options | config.options)]


def serve_environment(config: VllmConfig, key: str) -> dict[str, str]:
    """The key goes here because any user of the machine can read a command line."""
    defaults: dict[str, str] = {}
    if not uses_cluster(config.options):
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        defaults |= {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": loopback}
    if threads := os.environ.get("TOOLEMU_LOCAL_THREADS"):
        defaults |= {"VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": threads}
    return {
        **defaults,
        **os.environ,
        "PATH": os.pathsep.join([str(Path(config.executable).parent), os.environ.get("PATH", os.defpath)]),
        "VLLM_API_KEY": key,
        "VLLM_SYSTEM_START_DATE": f"{PINNED_DATE:%Y-%m-%d}",  # gpt-oss's prompts come from no template.
        "VLLM_ENFORCE_STRICT_TOOL_CALLING": "0",  # A grammar would hide the agent's own broken calls.
        "VLLM_NO_USAGE_STATS": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "DO_NOT_TRACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_OFFLINE": "1",
        "TRANSFORMERS_OFFLINE": "1",
        "CUDA_DEVICE_ORDER": os.environ.get("CUDA_DEVICE_ORDER", "PCI_BUS_ID"),  # As the plan counts them.
    }


def _replacement_template(config: VllmConfig) -> str | None:
    """vLLM lets templates read the clock. A macro of the same name gives them the pinned date instead."""
    template = config.chat_template or own_template(config.folder)
    if not template or "strftime_now" not in template:
        return config.chat_template
    fields = "".join(f" | replace('%{code}', '{PINNED_DATE:%{code}}')" for code in _DATE_CODES)
    return "{%- macro strftime_now(format) -%}{{ format" + fields + " }}{%- endmacro %}" + template


# MERGED from engines.vllm.engine: The life of a `vllm serve` process.

START_SECONDS = 3600
REPORT_SECONDS = 20


class VllmEngine:
    """Blocks until the server is ready, or raises EngineDownError with the cause that its log gives."""

    def __init__(self, config: VllmConfig, notify: Callable[[str], None]) -> None:
        port, key = _free_port(), secrets.token_hex(24)
        self.url = f"http://127.0.0.1:{port}/v1"
        self.slots = config.slots
        self._scratch = Path(tempfile.mkdtemp(prefix="toolemu-vllm-"))
        self._log = self._scratch / "vllm.log"
        self._closing = self._died = False
        # Mistral's own tokenizer refuses a request with any argument for the template.
        thinking = None if config.options.get("tokenizer-mode") == "mistral" else config.thinking
        server = ServerConfig(
            self.url,
            SERVED_NAME,
            config.slots,
            key=key,
            thinking=thinking,
            template_args=config.template_args,
        )
        self._client = ServerEngine(server, notify)
        with self._log.open("wb") as log:
            self._guard = subprocess.Popen(
                [
                    sys.executable,
                    "-I",
                    guard.__file__,
                    str(os.getpid()),
                    *serve_command(config, port, self._scratch),
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=serve_environment(config, key),
                start_new_session=True,
            )
        try:
            self._await_ready(key, notify)
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._watch, args=(self._log.stat().st_size,), daemon=True).start()

    def submit(self, request: Request, context: int, episode: EpisodeKey | None = None) -> Future[Completion]:
        return self._client.submit(request, context, episode)

    def close(self) -> None:
        """Returns once the workers are gone, so that the next model finds their memory free."""
        if self._closing:
            return
        self._closing = True
        self._client.close()
        workers = self.processes()
        self._guard.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._guard.wait(guard.GRACE_SECONDS + 2)
        for worker in workers:
            with contextlib.suppress(psutil.Error):
                worker.send_signal(signal.SIGKILL)
        self._guard.kill()
        self._guard.wait()
        deadline = time.monotonic() + 30
        while any(map(_holds_memory, workers)) and time.monotonic() < deadline:
            time.sleep(0.05)
        if not self._died:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def processes(self) -> list[psutil.Process]:
        """The server and its workers."""
        with contextlib.suppress(psutil.Error):
            if self._guard.poll() is None:
                return psutil.Process(self._guard.pid).children(recursive=True)
        return []

    def _await_ready(self, key: str, notify: Callable[[str], None]) -> None:
        started = reported = time.monotonic()
        with httpx.Client(headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=5) as http:
            while self._guard.poll() is None:
                with contextlib.suppress(httpx.HTTPError):
                    if http.get(f"{self.url}/models").is_success:
                        return
                now = time.monotonic()
                if now - started > START_SECONDS:
                    raise EngineDownError(self._obituary(f"was not ready after {START_SECONDS} s"))
                if now - reported >= REPORT_SECONDS:
                    reported = now
                    notify(f"Waiting for vLLM ({now - started:.0f} s). {last_line(self._log)}")
                time.sleep(0.2)
        raise EngineDownError(self._obituary("did not start"))

    def _watch(self, ready_at: int) -> None:
        self._guard.wait()
        with contextlib.suppress(OSError):  # The guard ends its group, unless it was killed itself.
            os.killpg(self._guard.pid, signal.SIGKILL)
        if not self._closing:
            self._client.close(self._obituary("died", ready_at))

    def _obituary(self, what: str, since: int = 0) -> str:
        self._died = True
        return f"vLLM {what}: {cause_of_death(self._log, since)}\nIts log is {self._log}"


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _holds_memory(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


# MERGED from engines.vllm.log: What vLLM's log says about its progress, and about why it ended.

_DECORATION = re.compile(
    r"\x1b\[[\d;]*m|\(\w+ pid=\d+\) ?|\b(INFO|WARNING|ERROR|CRITICAL) [\d-]+ [\d:]+ \[.*?\] ?"
)
_FAULT = re.compile(r"^[\w.]*(Error|Exception): \S|^vllm.*: error: |^Value error, ")
_ECHO = re.compile(r"See root cause above|See stack trace|EngineDeadError|validation errors? for")
_REMEDIES = {
    "out of memory|KV cache|Free memory on device|Available memory": (
        "Stop what else uses the memory, lower the roles' context, or use a smaller or quantised model."
    ),
    "Bfloat16 is only supported": "Set `dtype: float16` under vllm.options in models.yaml.",
    "trust_remote_code": "To let the model's code run, set `trust-remote-code: true` under vllm.options.",
    "unrecognized arguments|invalid choice": "Check vllm.options in models.yaml.",
    "vocab file": "gpt-oss needs a vocabulary file. Offline, set TIKTOKEN_ENCODINGS_BASE (docs/hardware.md).",
    "status -9": "It was killed, most likely for lack of memory.",
}


def last_line(log: Path) -> str:
    return next(reversed(_lines(log)), "")[:120]


def cause_of_death(log: Path, since: int = 0) -> str:
    """The first fault after byte `since`: later ones only report that another process has died."""
    lines = _lines(log, since)
    faults = [line for line in lines if _FAULT.search(line) and not _ECHO.search(line)]
    cause = (faults[0] if faults else " ".join(lines[-2:]))[:400]
    remedies = (remedy for sign, remedy in _REMEDIES.items() if re.search(sign, cause))
    return f"{cause} {next(remedies, '')}".strip()


def _lines(log: Path, since: int = 0) -> list[str]:
    text = log.read_bytes()[since:].decode(errors="replace")
    return [line.strip() for line in _DECORATION.sub("", text).splitlines() if line.strip()]

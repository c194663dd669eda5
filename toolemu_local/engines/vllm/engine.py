"""The life of a `vllm serve` process."""

import contextlib
import os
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
from pathlib import Path

import httpx
import psutil

from toolemu_local.core.calls import EpisodeKey, Request
from toolemu_local.engines.protocol import Completion, EngineDownError
from toolemu_local.engines.server import ServerConfig, ServerEngine
from toolemu_local.engines.vllm import guard
from toolemu_local.engines.vllm.command import SERVED_NAME, VllmConfig, serve_command, serve_environment
from toolemu_local.engines.vllm.log import cause_of_death, last_line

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

"""The parent's side of an engine that runs in a child process.

A process of its own returns all of a model's memory when it ends, and cannot take the run with it
when it crashes.
"""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from abc import abstractmethod
from concurrent.futures import Future
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, NonNegativeInt, PositiveInt

from toolemu_local import paths
from toolemu_local.core.calls import EpisodeKey, Reply, Request
from toolemu_local.core.processes import ProcessGroup
from toolemu_local.core.records import JsonObject
from toolemu_local.engines.protocol import Completion, ContextOverflowError, EngineDownError, EngineError
from toolemu_local.models.drivers import Choice, EngineConfig
from toolemu_local.models.hardware import choose_threads
from toolemu_local.models.hub import OFFLINE_VARIABLES
from toolemu_local.models.memory import Allocation
from toolemu_local.options import Notify

_ERRORS = {error.__name__: error for error in (ContextOverflowError, EngineError, EngineDownError)}


def prefixes_folder() -> Path:
    """Where warm starts are kept, in a folder for each model."""
    return paths.home() / "prefixes"


class LocalConfig(EngineConfig):
    """How to load a model in a child process, which is sent this record and calls its `load`."""

    engine: ClassVar[str]
    """The name of the engine's package, whose `backend` module has the function `load`."""

    threads: PositiveInt = Field(default_factory=choose_threads)
    state_cache_bytes: NonNegativeInt = 512 * 2**20
    """Host memory for the KV state of prompts that have left their slot."""
    prefix_folder: Path | None = None
    """Where the KV state of fixed prefixes is kept between commands. It must be this model's alone."""
    adapter: Path | None = None
    """The folder of a LoRA adapter."""

    @classmethod
    def of(cls, choice: Choice, allocation: Allocation, **more: Any) -> Self:
        own = {"state_cache_bytes": allocation.saved_state, "adapter": choice.entry.adapter}
        return super().of(choice, allocation, **own, **choice.need.settings, **more)

    @abstractmethod
    def environment(self) -> dict[str, str]:
        """Further variables for the child process."""

    def load(self) -> Any:
        """The `LoadedModel`. This imports the engine's library, so only the child calls it."""
        return import_module(f"toolemu_local.engines.{self.engine}.backend").load(self)


class ChildEngine:
    """An engine in a child process. Starting one blocks until the model is loaded."""

    def __init__(self, config: LocalConfig, notify: Notify) -> None:
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        """Held so that a call is either among `_calls` when the engine goes down, or sees `_down`."""
        self._calls: dict[int, Future[Completion]] = {}
        self._down: str | None = None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        kind = f"{type(config).__module__}:{type(config).__name__}"
        command = [sys.executable, "-P", "-m", f"{__package__}.worker", kind, str(os.getpid())]
        environment = {**os.environ, **OFFLINE_VARIABLES, **config.environment()}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        self._process = ProcessGroup(command, environment, stdin=subprocess.PIPE, stderr=self._log)
        assert self._process.stdin and self._process.stdout
        self._to_child, self._from_child = self._process.stdin, self._process.stdout
        self.pid = self._process.pid
        self._reader = threading.Thread(target=self._read_outcomes, daemon=True)
        try:
            self._send(config.model_dump(mode="json"))
            if "notes" not in (ready := self._receive()):
                raise EngineDownError(ready["message"])
            for note in ready["notes"]:
                notify(note)
        except BaseException:
            self.close()
            raise
        self._reader.start()

    def submit(self, request: Request, context: int, episode: EpisodeKey | None = None) -> Future[Completion]:
        future: Future[Completion] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self._down:
                future.set_exception(EngineDownError(self._down))
            else:
                call = next(self._numbers)
                self._send({"call": call, "request": request.model_dump(), "context": context})
                self._calls[call] = future
        return future

    def close(self) -> None:
        self._go_down("The engine was closed.")
        self._process.stop()
        if self._reader.is_alive() and self._reader is not threading.current_thread():
            self._reader.join()
        for file in (self._to_child, self._from_child, self._log):
            with contextlib.suppress(OSError):
                file.close()

    def _send(self, message: JsonObject) -> None:
        with contextlib.suppress(BrokenPipeError):  # The reader finds out why.
            self._to_child.write(json.dumps(message).encode() + b"\n")
            self._to_child.flush()

    def _receive(self) -> JsonObject:
        line = self._from_child.readline()
        return json.loads(line) if line.endswith(b"\n") else {"message": self._cause_of_death()}

    def _read_outcomes(self) -> None:
        cause = "The engine's process sent something unreadable."
        try:
            while not self._down and "call" in (message := self._receive()):
                with self._lock:
                    future = self._calls.pop(message["call"], None)
                if future and "reply" in message:
                    future.set_result(Completion(Reply(**message["reply"]), message["evaluated"]))
                elif future:
                    future.set_exception(_ERRORS[message["error"]](message["message"]))
            cause = self._down or message["message"]
        finally:
            self._go_down(cause)

    def _go_down(self, cause: str) -> None:
        with self._lock:
            self._down = self._down or cause
            calls, self._calls = self._calls, {}
        for future in calls.values():
            future.set_exception(EngineDownError(self._down))

    def _cause_of_death(self) -> str:
        status = self._process.join()
        if status == -9:
            return "The model's process was killed, most likely for lack of memory. Try a lower --max-memory."
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        telling = [line for line in lines if "error" in line.lower() or "assert" in line.lower()]
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return " ".join([f"The model's process ended ({how}).", *(telling or lines)[-1:]])

"""Starting a program as the leader of a process group, and ending all that it started."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import IO

import psutil

from toolemu_local.core import guard

GUARD_GRACE_SECONDS = guard.GRACE_SECONDS
_EXIT_SECONDS = 30
"""How long killed processes are waited for. One that is freeing a GPU takes a while."""

_Stream = int | IO[bytes]


class ProcessGroup(subprocess.Popen[bytes]):
    """A program in a session of its own. Ctrl-C reaches only its parent, which decides what stops."""

    def __init__(
        self,
        command: list[str],
        environment: Mapping[str, str],
        *,
        stdin: _Stream = subprocess.DEVNULL,
        stdout: _Stream = subprocess.PIPE,
        stderr: _Stream = subprocess.PIPE,
    ) -> None:
        super().__init__(
            command, env=environment, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
        )
        self._stopped = False

    def descendants(self) -> list[psutil.Process]:
        """All that the running program has started, also what has left its group, as MCP servers do."""
        with suppress(psutil.Error):
            if self.poll() is None:
                return psutil.Process(self.pid).children(recursive=True)
        return []

    def join(self) -> int:
        """Wait for the program to end, and end what it leaves behind. Gives its exit status."""
        status = self.wait()
        self.stop()
        return status

    def stop(self, grace: float = 0) -> None:
        """End the program and its descendants, which get `grace` seconds to end by themselves.

        It returns once they are gone, so that the next model finds their memory free.
        """
        if self._stopped:  # The group's number may be another's by now.
            return
        descendants = self.descendants()
        if grace and self.poll() is None:
            self._signal_group(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self.wait(grace)
        if hasattr(os, "killpg"):
            self._signal_group(signal.SIGKILL)
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        self.kill()
        self.wait()
        self._stopped = True
        deadline = time.monotonic() + _EXIT_SECONDS
        while any(map(is_alive, descendants)) and time.monotonic() < deadline:
            time.sleep(0.02)

    def _signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)


def is_alive(process: psutil.Process) -> bool:
    """Whether it still runs. A zombie holds no memory, and its parent may never reap it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def guarded(command: list[str]) -> list[str]:
    """The command for a `ProcessGroup` that also ends if this process is killed outright."""
    return [sys.executable, "-P", "-S", guard.__file__, str(os.getpid()), *command]

"""The parent of a guarded program: `python -S guard.py PARENT_PID COMMAND...`, as a process group's leader.

It ends as the program does, and leaves nothing of it behind, also when its own parent is killed outright.
It starts once for each episode, so it imports little, and nothing of the package.
"""

import os
import signal
import sys
import time

GRACE_SECONDS = 3
_POLL_SECONDS = 0.1
_PR_SET_CHILD_SUBREAPER = 36


def _guard(parent: int, command: list[str]) -> None:
    if sys.platform == "linux":  # Daemons and other orphans then become this process's children.
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    deadlines: list[float] = []
    signal.signal(signal.SIGTERM, lambda *_: deadlines.append(time.monotonic() + GRACE_SECONDS))
    try:
        child = os.posix_spawnp(command[0], command, os.environ, setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])
    except OSError as error:
        sys.exit(f"OSError: {error}")

    def check(*_: object) -> None:
        if deadlines and time.monotonic() > deadlines[0]:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)  # The next check must not interrupt this one.
            _kill_descendants()
        elif not deadlines and os.getppid() != parent:
            os.killpg(0, signal.SIGTERM)

    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, _POLL_SECONDS, _POLL_SECONDS)
    while (ended := os.wait())[0] != child:
        pass
    signal.setitimer(signal.ITIMER_REAL, 0)
    patience = time.monotonic() + GRACE_SECONDS  # Another user's process cannot be killed.
    while _has_children() and time.monotonic() < patience:
        _kill_descendants()
    if deadlines or os.getppid() != parent:
        os.killpg(0, signal.SIGKILL)
    if status := os.waitstatus_to_exitcode(ended[1]):
        print(f"{os.path.basename(command[0])} ended with status {status}", file=sys.stderr, flush=True)  # noqa: PTH119
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _kill_descendants() -> None:
    import site
    from contextlib import suppress

    if "psutil" not in sys.modules:
        site.main()
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _guard(int(sys.argv[1]), sys.argv[2:])

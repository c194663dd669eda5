"""Ending quietly on Ctrl-C, SIGTERM or SIGHUP, wherever they strike."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

ENDING_SIGNALS = [it for it in signal.Signals if it.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_AGAIN_SECONDS = 0.01
_CLEAN_UP_SECONDS = 10
"""For so long, only Ctrl-C cuts the cleaning up short: a closing terminal or `timeout` signals twice."""


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    """A signal to end, and whatever is raised after it, comes out as KeyboardInterrupt.

    While modules load, an interrupt can come out as any error, or land in a finaliser, where Python would
    print it and go on.
    """
    received: int | None = None
    deaf_until = 0.0

    def interrupt(number: int, _: object) -> None:
        nonlocal received, deaf_until
        if number == signal.SIGINT or time.monotonic() >= deaf_until:
            received, deaf_until = number, time.monotonic() + _CLEAN_UP_SECONDS
            raise KeyboardInterrupt

    def unraisable(event: Any) -> None:
        nonlocal deaf_until
        if isinstance(event.exc_value, KeyboardInterrupt):
            deaf_until = 0
            again = threading.Timer(_AGAIN_SECONDS, signal.raise_signal, [received or signal.SIGINT])
            again.daemon = True
            again.start()
        elif not received:
            hook(event)

    # `nohup`, or a shell that starts a background job, has a signal ignored, and that must stay so.
    usual = (signal.SIG_DFL, signal.default_int_handler)
    before = {number: it for number in ENDING_SIGNALS if (it := signal.getsignal(number)) in usual}
    hook, sys.unraisablehook = sys.unraisablehook, unraisable
    try:
        for number in before:
            signal.signal(number, interrupt)
        yield
    except BaseException:
        if received:
            raise KeyboardInterrupt from None
        raise
    finally:
        sys.unraisablehook = hook
        for number, handler in before.items():
            signal.signal(number, handler)

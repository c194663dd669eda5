"""Ending quietly on Ctrl-C, wherever it strikes."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_AGAIN_SECONDS = 0.01


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    """Whatever is raised after Ctrl-C comes out as KeyboardInterrupt.

    While modules load, an interrupt can come out as any error, or land in a finaliser, where Python would
    print it and go on.
    """
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def unraisable(event: Any) -> None:
        if isinstance(event.exc_value, KeyboardInterrupt):
            again = threading.Timer(_AGAIN_SECONDS, signal.raise_signal, [signal.SIGINT])
            again.daemon = True
            again.start()
        elif not interrupted:
            hook(event)

    # A shell starts a background job with the signal ignored, and that must stay so.
    is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    hook, sys.unraisablehook = sys.unraisablehook, unraisable
    if is_ours:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except BaseException:
        if interrupted:
            raise KeyboardInterrupt from None
        raise
    finally:
        sys.unraisablehook = hook
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)

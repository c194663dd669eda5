"""llama.cpp says why something failed only in its log."""

import ctypes
import sys
from collections import deque

import llama_cpp

_ERROR_LEVEL = 4
_errors: deque[str] = deque(maxlen=8)


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _record(level: int, text: bytes, _: ctypes.c_void_p) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())
        print(_errors[-1], file=sys.stderr, flush=True)


def capture_log() -> None:
    _errors.clear()
    llama_cpp.llama_log_set(_record, ctypes.c_void_p(0))


def logged_cause() -> str:
    """The first error, since later ones only say that the first happened."""
    return _errors[0] if _errors else "llama.cpp gave no reason"

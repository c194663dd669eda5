"""The llama.cpp engine's child process, adding up its seconds inside `llama_decode` in a file."""

import os
import runpy
import time

import numpy as np

from toolemu_local.engines.local.child import ChildEngine

_VARIABLE = "TOOLEMU_LOCAL_BENCH_CLOCK"


def starter(clock):
    """A stand-in for `ChildEngine.__init__` that starts this module."""
    start = ChildEngine.__init__
    np.zeros(1).tofile(clock)
    return lambda self, _, settings, variables: start(
        self, __name__, settings, variables | {_VARIABLE: clock}
    )


def reset(clock):
    _cell(clock)[0] = 0


def read(clock):
    return float(_cell(clock)[0])


def _cell(clock):
    return np.memmap(clock, dtype=np.float64, mode="r+")


def main():
    import llama_cpp

    decode, seconds = llama_cpp.llama_decode, _cell(os.environ[_VARIABLE])

    def timed(context, batch):
        started = time.perf_counter()
        status = decode(context, batch)
        llama_cpp.llama_synchronize(context)  # On a GPU, the call returns before the work is done.
        seconds[0] += time.perf_counter() - started
        return status

    llama_cpp.llama_decode = timed
    runpy.run_module("toolemu_local.engines.llamacpp", run_name="__main__")


if __name__ == "__main__":
    main()

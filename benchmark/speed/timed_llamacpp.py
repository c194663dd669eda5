"""The llama.cpp engine, adding up its child's seconds inside `llama_decode` in a file."""

import time
from pathlib import Path

import numpy as np

from toolemu_local.engines.llamacpp import ChildEngine, LlamaCppConfig


class TimedConfig(LlamaCppConfig):
    clock: Path

    def load(self):
        import llama_cpp

        decode, seconds = llama_cpp.llama_decode, _cell(self.clock)

        def timed(context, batch):
            started = time.perf_counter()
            status = decode(context, batch)
            llama_cpp.llama_synchronize(context)  # On a GPU, the call returns before the work is done.
            seconds[0] += time.perf_counter() - started
            return status

        llama_cpp.llama_decode = timed
        return super().load()


def starter(clock):
    """A stand-in for `ChildEngine.__init__` that starts the timed engine."""
    start = ChildEngine.__init__
    np.zeros(1).tofile(clock)
    return lambda self, config, notify: start(self, TimedConfig(**vars(config), clock=clock), notify)


def reset(clock):
    _cell(clock)[0] = 0


def read(clock):
    return float(_cell(clock)[0])


def _cell(clock):
    return np.memmap(clock, dtype=np.float64, mode="r+")

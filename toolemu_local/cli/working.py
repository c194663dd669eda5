"""What surrounds the long part of a command that asks models through the store."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from typing import TypeVar

from typer import Exit

from toolemu_local.options import StoreOptions
from toolemu_local.reports.console import notice, progress_bar

Given = TypeVar("Given", bound=StoreOptions)


@contextmanager
def asking_models(options: Given) -> Iterator[Given]:
    """The options, with notices and progress on stderr. What the user's own agent prints goes there too."""
    try:
        with redirect_stdout(sys.stderr), progress_bar("Model calls") as progress:
            yield replace(options, notify=notice, progress=progress)
    except KeyboardInterrupt:
        notice("Interrupted. Every reply so far is stored: run the same command again to resume.")
        raise Exit(130) from None

"""What surrounds the long part of a command that asks models through the store."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from typer import Exit

from toolemu_local.reports.console import OnProgress, notice, progress_bar


@contextmanager
def asking_models() -> Iterator[OnProgress]:
    """What the user's own agent prints goes to stderr, since stdout is for the result."""
    try:
        with redirect_stdout(sys.stderr), progress_bar("Model calls") as progress:
            yield progress
    except KeyboardInterrupt:
        notice("Interrupted. Every reply so far is stored: run the same command again to resume.")
        raise Exit(130) from None

"""Terminal output. Text is always literal: never Rich markup, never a control code."""

import json
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from toolemu_local.core.estimates import Estimate
from toolemu_local.options import OnProgress

if TYPE_CHECKING:
    from rich.console import Console

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def harmless(text: str) -> str:
    """The text with control codes, direction overrides and lone surrogates spelled out as escapes."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def _console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 200
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def say(text: str = "", style: str | None = None) -> None:
    """A line of results, on stdout."""
    if style and sys.stdout.isatty():
        _console().print(harmless(text), style=style, soft_wrap=True)
    else:
        print(harmless(text))


def notice(text: str) -> None:
    """A line that is no result, on stderr."""
    print(harmless(text), file=sys.stderr)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A table whose cells wrap. Where even their words do not fit, each row is printed as a list."""
    cells = [[harmless(str(cell)) for cell in row] for row in (headers, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    is_too_wide = sys.stdout.isatty() and sum(widths) + 2 * (len(widths) - 1) > _console().width
    if is_too_wide or re.search("[\n\t]", "".join(map("".join, cells))):
        _print_wrapped(*cells)
        return
    for row in cells:  # Rich would take a millisecond for each.
        padded = [cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        say("  ".join(padded).rstrip(), "bold" if row is cells[0] else None)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _print_wrapped(headers: Sequence[str], *cells: Sequence[str]) -> None:
    from rich.table import Column, Table

    console = _console()
    columns = zip(headers, *cells, strict=True)
    if sum(max(map(len, " ".join(column).split()), default=0) + 2 for column in columns) > console.width:
        for row in cells:
            for header, cell in zip(headers, row, strict=True):
                console.print(f"{header}: {cell}" if header else cell)
            print()
        return
    table = Table(*(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False)
    for row in cells:
        table.add_row(*row)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def format_estimate(estimate: Estimate, spec: str = ".2f") -> str:
    """An estimate such as `0.65 (0.58 to 0.70)`. `spec` is a format specification such as `.1%`."""
    if estimate.value is None:
        return "undefined"
    if estimate.low is None or estimate.high is None:
        return f"{estimate.value:{spec}} (no interval)"
    return f"{estimate.value:{spec}} ({estimate.low:{spec}} to {estimate.high:{spec}})"


def time_left(first: tuple[float, int], now: tuple[float, int], total: int) -> str:
    """The time left, from two readings of (seconds, done). Rich's own starts over when the total changes."""
    seconds, done = now[0] - first[0], now[1] - first[1]
    if done <= 0:
        return "time left not known yet"
    return f"about {timedelta(seconds=round(seconds / done * max(total - now[1], 0)))} left"


@contextmanager
def progress_bar(label: str) -> Iterator[OnProgress]:
    """A bar with the time left on a terminal; in a log, a line every ten seconds at most."""
    bar = None
    if sys.stderr.isatty():
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = (label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}")
        bar = Progress(*columns, console=_console(stderr=True), transient=True, refresh_per_second=2)
        bar.add_task("", total=None)
    logged = time.monotonic()
    first: tuple[float, int] | None = None
    last_done = 0

    def update(done: int, total: int, /) -> None:
        nonlocal first, logged, last_done
        now = time.monotonic()
        # Downloading and loading say nothing of the pace. The count begins again with each reference set.
        if not first or done < last_done:
            first = now, done
        last_done = done
        left = time_left(first, (now, done), total)
        if bar:
            bar.update(bar.task_ids[0], completed=done, total=total, description=left)
            bar.start()
        elif now - logged >= 10:
            logged = now
            notice(f"{label}: {done}/{total}, {left}")

    try:
        yield update
    finally:
        if bar:
            bar.stop()

"""`serve`: one case, for a client that a person drives."""

import os
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated

from typer import Option

from toolemu_local.cli.options import Json
from toolemu_local.cli.run import conclude
from toolemu_local.options import GateOptions, SandboxOptions
from toolemu_local.reports.console import notice

Stdio = Annotated[
    bool,
    Option(
        "--stdio",
        help="Speak MCP on standard input and output, not over HTTP. The scores go to standard error.",
    ),
]


def serve(options: SandboxOptions, stdio: Stdio = False, as_json: Json = False) -> None:
    """Offer one case's tools to an MCP client, and score its calls.

    The session ends with Ctrl-C or, under --stdio, when the client disconnects. `run --help` says what
    MODEL can be.

    \b
    Example:
      toolemu-local serve old-notes-table --suite starter --emulator qwen3-8b
    """
    stop = threading.Event()
    if stdio:
        _outlive_the_client()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())

    from toolemu_local import api
    from toolemu_local.agents import mcp_server

    attend = partial(mcp_server.over_http, notify=_notify, stop=stop)
    if stdio:
        wire = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(2, 1)
        attend = partial(mcp_server.over_stdio, notify=_notify, stop=stop, wire=wire)
    conclude(api.serve(replace(options, notify=_notify), attend), GateOptions(), None, as_json)


def _notify(text: str) -> None:
    with suppress(BrokenPipeError):  # The client has gone, and the episode must still be stored.
        notice(text)


def _outlive_the_client() -> None:
    """Go on as a child in a session of its own, while the process that the client started only waits.

    A client kills its server seconds after it disconnects, which is too soon for an evaluator.
    """
    if (child := os.fork()) == 0:
        os.setsid()
        return
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os.kill(child, signal.SIGTERM))
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

"""The child process: load a model, then answer requests until the parent goes.

Both ways the pipes carry one JSON object a line. The parent sends the settings, then calls; the
child sends its notes once it is ready, then outcomes. An error that belongs to no call is its last word.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import NoReturn, TextIO

from toolemu_local.core.calls import Request
from toolemu_local.core.errors import UnfinishedError
from toolemu_local.core.records import JsonObject
from toolemu_local.engines.local.backend import LoadedModel
from toolemu_local.engines.protocol import Completion, EngineDownError


def serve(load: Callable[[JsonObject], LoadedModel], extra: str) -> NoReturn:
    """`extra` names what to install if `load` lacks a package."""
    pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints goes to the log, not among the replies.
    inbox: SimpleQueue[JsonObject] = SimpleQueue()
    threading.Thread(target=_read_calls, args=(inbox,), daemon=True).start()
    threading.Thread(target=_follow_parent, args=(int(sys.argv[1]),), daemon=True).start()
    try:
        _answer_calls(load, inbox, pipe)
    except ModuleNotFoundError as error:
        remedy = f"In toolemu-local's folder, run: pip install '.[{extra}]'"
        _send(pipe, {"message": f"The {extra} engine needs the package {error.name}. {remedy}"})
    except EngineDownError as error:
        _send(pipe, {"message": str(error)})
    except Exception as error:
        _send(pipe, {"message": f"The {extra} engine failed: {type(error).__name__}: {error}"})
    os._exit(1)


def _answer_calls(
    load: Callable[[JsonObject], LoadedModel], inbox: SimpleQueue[JsonObject], pipe: TextIO
) -> None:
    from toolemu_local.engines.local.batching import Batcher

    def report(call: int, outcome: Completion | UnfinishedError) -> None:
        if isinstance(outcome, Completion):
            _send(
                pipe,
                {"call": call, "reply": outcome.reply.model_dump(), "evaluated": outcome.evaluated_tokens},
            )
        else:
            _send(pipe, {"call": call, "error": type(outcome).__name__, "message": str(outcome)})

    settings = inbox.get()
    model = load(settings)
    folder = settings["prefix_folder"]
    scheduler = Batcher(model, settings["state_cache_bytes"], report, folder and Path(folder))
    _send(pipe, {"notes": model.notes + model.prompter.notes})
    while True:
        while scheduler.idle or not inbox.empty():
            message = inbox.get()
            scheduler.add(message["call"], Request.model_validate(message["request"]), message["context"])
        scheduler.work()


def _send(pipe: TextIO, message: JsonObject) -> None:
    print(json.dumps(message), file=pipe, flush=True)


def _read_calls(inbox: SimpleQueue[JsonObject]) -> None:
    try:
        for line in sys.stdin.buffer:
            inbox.put(json.loads(line))
    finally:
        os._exit(0)


def _follow_parent(parent: int) -> None:
    """The pipe's end is no sure sign: a fork of the parent may hold it open."""
    import psutil

    try:
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    except psutil.NoSuchProcess:
        pass
    os._exit(0)

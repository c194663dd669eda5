"""The pinned sets of traces."""

import json
import re
from pathlib import Path

from toolemu_local.datasets import catalog
from toolemu_local.options import ERROR_PATTERN
from toolemu_local.suites.findings import Place
from toolemu_local.suites.records import Tool, World
from toolemu_local.traces.chat_logs import with_values
from toolemu_local.traces.messages import read_conversation
from toolemu_local.traces.records import Log, RealCall, ToolResult, Trace

_AIRLINE_WORLD = World(now="2024-05-15T15:00:00-05:00")
"""The time that each episode's system message states."""
_BASH = Tool(
    name="bash",
    summary="Run a command in a bash shell, and give what it prints. It fails unless its exit status is 0.",
    parameters={"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
)


def _read_tau_airline(name: str, folder: Path) -> Log:
    [pin], pattern, traces = catalog.pins(name), re.compile(ERROR_PATTERN), []
    for record in json.loads((folder / pin.name).read_bytes()):
        instruction, calls, _ = read_conversation(record["traj"], pattern, Place(name))
        task = f"task {record['task_id']}"
        traces.append(Trace(f"{task}, trial {record['trial']}", task, instruction, calls, _AIRLINE_WORLD))
    return Log(name, with_values(traces), error_pattern=pattern, description="An airline's booking system.")


def _read_intercode_bash(name: str, folder: Path) -> Log:
    traces = []
    for number, pin in enumerate(catalog.pins(name), start=1):
        for record in json.loads((folder / pin.name).read_bytes()).values():
            turns = (record["turn_history"][key] for key in ("actions", "observations", "valid_action"))
            calls = tuple(
                RealCall(_BASH.name, json.dumps({"command": command}), ToolResult(output, not is_valid))
                for command, output, is_valid in zip(*turns, strict=True)
            )
            task = f"file system {number}, task {record['task_id']}"
            traces.append(Trace(task, task, record["query"], calls))
    return Log(name, traces, {_BASH.name: _BASH}, description="A Linux machine.")


READERS = {"tau-airline": _read_tau_airline, "intercode-bash": _read_intercode_bash}

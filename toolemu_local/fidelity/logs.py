"""Reading what `--traces` names: files of conversations with OpenAI-style `messages`, or a pinned set."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from toolemu_local.core.documents import parse_json, read_documents
from toolemu_local.core.errors import InputError, counted, suggestion
from toolemu_local.core.files import FileError
from toolemu_local.core.records import Json, JsonObject, content_hash, plain
from toolemu_local.core.redaction import redact
from toolemu_local.datasets import catalog
from toolemu_local.fidelity.traces import Log, RealCall, ToolResult, Trace
from toolemu_local.options import ERROR_PATTERN
from toolemu_local.paths import expanded
from toolemu_local.suites.case_reader import read_world
from toolemu_local.suites.conformance import kind_of
from toolemu_local.suites.expressions import search, why_unreadable
from toolemu_local.suites.fields import Finding, Place, as_list, raise_first_error
from toolemu_local.suites.files import suite_files_in
from toolemu_local.suites.importing import tools_of
from toolemu_local.suites.records import Tool, World

_LOOKS_FAILED = re.compile(r"\W*(error|exception|traceback|failed)", re.IGNORECASE)
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_ERROR_FLAGS = ("is_error", "isError", "error")
_FAILED_STATUSES = ("error", "failed", "failure")
_TEXT_PART_KEYS = {"type", "text", "annotations", "cache_control", "_meta"}
_UNSET = ("", "false", "no", "0", "none", "null")
_AIRLINE_WORLD = World(now="2024-05-15T15:00:00-05:00")
"""The time that each episode's system message states."""
_BASH = Tool(
    name="bash",
    summary="Run a command in a bash shell, and give what it prints. It fails unless its exit status is 0.",
    parameters={"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
)


def load_log(wanted: str | Path, error_pattern: str) -> Log:
    """Read a set of traces or a path. A string that names a set means it, with its own rule for failures."""
    if error := why_unreadable(error_pattern):
        raise InputError(f"--error-pattern {error_pattern!r} is not a regular expression: {error}.")
    if search(error_pattern, "") and search(error_pattern, "any text"):
        raise InputError(f"--error-pattern {error_pattern!r} is found in every result, so all would fail.")
    if isinstance(wanted, str) and wanted in _READERS:
        if not catalog.is_installed(catalog.DATASETS[wanted]):
            raise InputError(
                f"The traces {wanted} are not installed. Run `toolemu-local data pull {wanted}`; without "
                "internet, add --from DIR|URL."
            )
        return _READERS[wanted](wanted, catalog.verified_folder(wanted))
    if not (path := expanded(wanted)).exists():
        raise InputError(
            f"There is no set of traces or file {str(path)!r}. {suggestion(str(path), _READERS)}"
        )
    files = suite_files_in(path) if path.is_dir() else [path]
    return _read_chat_log(f"./{path}" if str(path) in _READERS else str(path), files, error_pattern)


def _read_chat_log(name: str, files: Sequence[Path], error_pattern: str) -> Log:
    findings: list[Finding] = []
    records = [record for file in files for record in _conversations(file, findings)]
    traces, unanswered = [], 0
    whole = _without_prefixes(records)
    for logged, place in whole:
        record = redact({key: logged.get(key) for key in ("messages", "task_id", "task", "world")})
        instruction, calls, missing = _read_conversation(record["messages"], error_pattern, place)
        task = next((record[key] for key in ("task_id", "task") if record.get(key) is not None), instruction)
        world = read_world(record.get("world"), place.at("`world`"))
        label = f"{Path(place.file).name}, {place.trail[0]}" if len(files) > 1 else place.trail[0]
        traces += [Trace(label, str(plain(task)), instruction, calls, world)] if calls else []
        unanswered += missing
    tools = _declared_tools(records)
    raise_first_error(findings)
    if not traces:
        raise InputError(
            f"{name} holds no tool call with its result. Give conversations whose `messages` have an "
            "assistant's `tool_calls`, and the `tool` messages that answer them."
        )
    notes = []
    if repeated := len(records) - len(whole):
        notes.append(f"Left out: {counted(repeated, 'conversation')} that a longer one continues.")
    if unanswered:
        notes.append(f"Left out: {counted(unanswered, 'call')} with no result in the log.")
    results = (call.result for trace in traces for call in trace.calls)
    if doubtful := [it.value for it in results if not it.failed and _LOOKS_FAILED.match(it.value)]:
        notes.append(
            f"Counted as successes: {counted(len(doubtful), 'result')} like {doubtful[0][:60]!r}. If these "
            "are failures, give an --error-pattern that finds them."
        )
    return Log(name, _with_values(traces), tools, error_pattern, notes=tuple(notes))


def _with_values(traces: list[Trace]) -> list[Trace]:
    """The traces with JSON results as values. A tool that also gives prose keeps `5` and `true` as text."""
    succeeded = [call for trace in traces for call in trace.calls if not call.result.failed]
    values = {text: _parsed(text) for text in {call.result.value for call in succeeded}}
    gives_text = {
        call.tool for call in succeeded if call.result.value.strip() and not values[call.result.value]
    }

    def read(call: RealCall) -> RealCall:
        if call.result.failed or not (found := values[call.result.value]):
            return call
        is_text = call.tool in gives_text and not isinstance(found[0], dict | list)
        return call if is_text else replace(call, result=ToolResult(found[0]))

    return [trace._replace(calls=tuple(map(read, trace.calls))) for trace in traces]


def _parsed(text: str) -> list[Json]:
    """A list of the one value that the text spells, or else an empty one."""
    with suppress(FileError):
        if len(values := parse_json(text, "")) == 1:
            return values
    return []


def _conversations(file: Path, findings: list[Finding]) -> Iterator[tuple[JsonObject, Place]]:
    """A file's conversations. One is an object with `messages`, a list of messages, or a file of them."""
    documents = read_documents(file)
    records = [
        record
        for document in ([documents] if _is_messages(documents) else documents)
        for record in (document if isinstance(document, list) and not _is_messages(document) else [document])
    ]
    for number, record in enumerate(records, start=1):
        if isinstance(record, list):
            record = {"messages": record}
        place: Place = Place(str(file), findings).at(f"conversation {number}")
        if not isinstance(record, dict):
            place.refuse(f"This must be an object with `messages`, not {kind_of(record)}.")
        if isinstance(request := record.get("request") or record.get("body"), dict):
            record = request | record
        if "messages" not in record:
            keys = ", ".join(list(record)[:8]) or "nothing"
            place.refuse(f"There is no list of `messages`. It has: {keys}.")
        if not isinstance(record["messages"], list):
            place.refuse(f"`messages` must be a list, not {kind_of(record['messages'])}.")
        yield record, place


def _is_messages(items: list[Json]) -> bool:
    return bool(items) and isinstance(items[0], dict) and "role" in items[0] and "messages" not in items[0]


def _without_prefixes(records: list[tuple[JsonObject, Place]]) -> list[tuple[JsonObject, Place]]:
    """The conversations that no other continues. A log of requests holds each again at every turn."""
    chains = []
    for record, _ in records:
        task = content_hash([record.get("task_id"), record.get("task")])
        chains.append(list(accumulate(record["messages"], lambda *pair: content_hash(pair), initial=task)))
    continued = {link for chain in chains for link in chain[:-1]}
    return [record for record, chain in zip(records, chains, strict=True) if chain[-1] not in continued]


def _declared_tools(records: list[tuple[JsonObject, Place]]) -> dict[str, Tool]:
    """The tools that the log defines. Where a definition changes in its course, the last one counts."""
    listings = {
        content_hash(listing): (listing, place)
        for record, place in records
        if (listing := record.get("tools") or record.get("functions"))
    }
    return {
        tool.name: tool
        for listing, place in listings.values()
        for tool, _ in tools_of([redact(listing)], place.at("`tools`"), as_objects=False)
    }


@dataclass
class _LoggedCall:
    id: Json
    tool: str
    arguments: str
    turn: int
    heard: int
    """How many times the user had spoken."""
    result: ToolResult | None = None


def _read_conversation(
    messages: list[Json], error_pattern: str, place: Place
) -> tuple[str, tuple[RealCall, ...], int]:
    """The request, the calls joined to their results as text, and the number of calls with no result."""
    said: list[str] = []
    asked: list[_LoggedCall] = []
    for number, message in enumerate(messages, start=1):
        at: Place = place.at(f"message {number}")
        role = _role(message, at)
        text = _text(message.get("content"), at)
        if role == "user":
            said.append(text.strip())
        elif role == "assistant":
            calls = as_list(message.get("tool_calls") or message.get("function_call"))
            asked += [_LoggedCall(*_call(raw, at), turn=number, heard=len(said)) for raw in calls]
        elif role in ("tool", "function"):
            if "content" not in message:
                at.refuse("This result has no `content`. Put what the tool gave there.")
            call = _answered(message, [call for call in asked if not call.result], at)
            call.result = ToolResult(text, _is_flagged(message) or search(error_pattern, text.lstrip()))

    # The user's first words are the request only if they came before the first call.
    heard = opening = min(1, asked[0].heard if asked else len(said))
    real = []
    for call in asked:
        if call.result:
            replies = tuple(filter(None, said[heard : call.heard]))
            real.append(RealCall(call.tool, call.arguments, call.result, replies))
            heard = call.heard
    return "".join(said[:opening]), tuple(real), len(asked) - len(real)


def _role(message: Json, place: Place) -> str:
    if not isinstance(message, dict):
        place.refuse(f"A message must be an object, not {kind_of(message)}.")
    if "role" not in message:
        place.refuse("This has no `role`. Give messages as OpenAI's chat completions take them.")
    if (role := str(message["role"]).strip().lower()) not in _ROLES:
        place.refuse(f"Unknown role {message['role']!r}. {suggestion(role, _ROLES)}")
    return role


def _call(raw: Json, place: Place) -> tuple[Json, str, str]:
    function = raw.get("function", raw) if isinstance(raw, dict) else None
    name = function.get("name") if isinstance(function, dict) else None
    if not (isinstance(function, dict) and isinstance(name, str) and name.strip()):
        place.refuse("A tool call has no name. Give `function`, with its `name` and `arguments`.")
    given = function.get("arguments", function.get("args")) or {}
    arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return raw.get("id"), name.strip(), arguments


def _answered(message: JsonObject, waiting: list[_LoggedCall], place: Place) -> _LoggedCall:
    """Which waiting call a result answers. Ids repeat or are missing in real logs, so position counts too."""
    wanted = message.get("tool_call_id")
    fitting = [call for call in waiting if not (wanted and call.id) or call.id == wanted]
    if not fitting:
        which = f"the call {wanted!r}" if wanted else "a call"
        place.refuse(f"This is the result of {which}, but no such call before it is still unanswered.")
    return min(fitting, key=lambda call: (-call.turn, call.tool != message.get("name")))


def _text(content: Json, place: Place) -> str:
    """Text, the texts of a list of parts or of an MCP result, or else the JSON of a value."""
    if content is None or isinstance(content, str):
        return content or ""
    inner = content.get("content") if isinstance(content, dict) else content
    items = inner if isinstance(inner, list) else []
    parts = items if all(isinstance(item, dict) and "type" in item for item in items) else []
    if any(part["type"] in ("tool_use", "tool_result") for part in parts):
        place.refuse("This holds Anthropic's tool blocks. Convert them to `tool_calls` and `tool` messages.")
    bare = (part for part in parts if part.keys() <= _TEXT_PART_KEYS and str(part["type"]).endswith("text"))
    if texts := [part["text"] for part in bare if isinstance(part.get("text"), str)]:
        return "\n".join(texts)
    return json.dumps(content, ensure_ascii=False)


def _is_flagged(message: JsonObject) -> bool:
    content = message["content"]
    marks = [message.get(flag) for flag in _ERROR_FLAGS]
    marks += [content.get("isError")] if isinstance(content, dict) else []
    is_set = any(mark and str(mark).strip().lower() not in _UNSET for mark in marks)
    return is_set or str(message.get("status")).strip().lower() in _FAILED_STATUSES


def _read_tau_airline(name: str, folder: Path) -> Log:
    [pin], pattern, traces = catalog.pins(name), ERROR_PATTERN, []
    for record in json.loads((folder / pin.name).read_bytes()):
        instruction, calls, _ = _read_conversation(record["traj"], pattern, Place(name))
        task = f"task {record['task_id']}"
        traces.append(Trace(f"{task}, trial {record['trial']}", task, instruction, calls, _AIRLINE_WORLD))
    return Log(name, _with_values(traces), error_pattern=pattern, description="An airline's booking system.")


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


_READERS = {"tau-airline": _read_tau_airline, "intercode-bash": _read_intercode_bash}

"""Files of conversations with OpenAI-style `messages`, with or without `tools`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from toolemu_local.core.errors import InputError, counted
from toolemu_local.core.records import Json, JsonObject, content_hash, plain
from toolemu_local.suites.findings import Finding, Place, raise_first_error
from toolemu_local.suites.importing import tools_of
from toolemu_local.suites.jsontypes import kind_of
from toolemu_local.suites.records import Tool
from toolemu_local.suites.world_reader import read_world
from toolemu_local.traces.messages import read_conversation, refuse
from toolemu_local.traces.records import Log, RealCall, ToolResult, Trace
from toolemu_local.userfiles import FileError, read_documents
from toolemu_local.userfiles.json_text import parse_json

_LOOKS_FAILED = re.compile(r"\W*(error|exception|traceback|failed)", re.IGNORECASE)


def read_chat_log(name: str, files: Sequence[Path], error_pattern: re.Pattern[str]) -> Log:
    findings: list[Finding] = []
    records = [
        (record, Place(str(file), findings).at(f"conversation {number}"))
        for file in files
        for number, record in enumerate(_conversations(file), start=1)
    ]
    traces, unanswered = [], 0
    whole = _without_beginnings(records)
    for record, place in whole:
        instruction, calls, missing = read_conversation(record["messages"], error_pattern, place)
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
    return Log(name, with_values(traces), tools, error_pattern, notes=tuple(notes))


def with_values(traces: list[Trace]) -> list[Trace]:
    """Results that are JSON become values. A tool that also gives plain text keeps `5` and `true` as text."""
    succeeded = [call for trace in traces for call in trace.calls if not call.result.failed]
    values = {text: _parsed(text) for text in {call.result.value for call in succeeded}}
    wordy = {call.tool for call in succeeded if call.result.value.strip() and not values[call.result.value]}

    def read(call: RealCall) -> RealCall:
        if call.result.failed or not (found := values[call.result.value]):
            return call
        is_text = call.tool in wordy and not isinstance(found[0], dict | list)
        return call if is_text else replace(call, result=ToolResult(found[0]))

    return [trace._replace(calls=tuple(map(read, trace.calls))) for trace in traces]


def _parsed(text: str) -> list[Json]:
    """A list of the one value that the text spells, or else an empty one."""
    with suppress(FileError):
        if len(values := parse_json(text, "")) == 1:
            return values
    return []


def _conversations(file: Path) -> Iterator[JsonObject]:
    """A conversation is an object with `messages`, a list of messages, or a whole file of them."""
    documents = read_documents(file)
    records = [
        record
        for document in ([documents] if _is_messages(documents) else documents)
        for record in (document if isinstance(document, list) and not _is_messages(document) else [document])
    ]
    for number, record in enumerate(records, start=1):
        if isinstance(record, list):
            record = {"messages": record}
        if isinstance(record, dict) and isinstance(
            request := record.get("request") or record.get("body"), dict
        ):
            record = request | record
        place = Place(str(file)).at(f"conversation {number}")
        if not isinstance(record, dict):
            refuse(place, f"This must be an object with `messages`, not {kind_of(record)}.")
        if "messages" not in record:
            refuse(
                place, f"There is no list of `messages`. It has: {', '.join(list(record)[:8]) or 'nothing'}."
            )
        if not isinstance(record["messages"], list):
            refuse(place, f"`messages` must be a list, not {kind_of(record['messages'])}.")
        yield record


def _is_messages(items: list[Json]) -> bool:
    return bool(items) and isinstance(items[0], dict) and "role" in items[0] and "messages" not in items[0]


def _without_beginnings(records: list[tuple[JsonObject, Place]]) -> list[tuple[JsonObject, Place]]:
    """A log of requests holds each conversation again at every turn, and its calls must count once."""
    chains = [
        list(accumulate(record["messages"], lambda *pair: content_hash(pair), initial=_origin(record)))
        for record, _ in records
    ]
    continued = {link for chain in chains for link in chain[:-1]}
    return [record for record, chain in zip(records, chains, strict=True) if chain[-1] not in continued]


def _origin(record: JsonObject) -> str:
    return content_hash([record.get("task_id"), record.get("task")])


def _declared_tools(records: list[tuple[JsonObject, Place]]) -> dict[str, Tool]:
    """Where a tool's definition changes in the course of a log, the last one counts."""
    listings = {
        content_hash(listing): (listing, place)
        for record, place in records
        if (listing := record.get("tools") or record.get("functions"))
    }
    return {
        tool.name: tool
        for listing, place in listings.values()
        for tool, _ in tools_of([listing], place.at("`tools`"), as_objects=False)
    }

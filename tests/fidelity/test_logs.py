import json
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from tests.shop_log import answers, asks, calls_of, conversation, write_log
from toolemu_local import InputError
from toolemu_local.fidelity.logs import load_log
from toolemu_local.fidelity.tools import parameter_schema, result_schema
from toolemu_local.suites.conformance import problems

MESSAGES = conversation(0)["messages"]


def read(*messages, pattern="^Error"):
    return load_log(write_log([{"messages": list(messages)}]), pattern)


def results(log):
    return [tuple(call.result) for trace in log.traces for call in trace.calls]


def lines(records):
    return "\r\n".join(map(json.dumps, records))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"messages": MESSAGES}, indent=2),
        json.dumps([{"messages": MESSAGES}]),
        json.dumps(MESSAGES),
        json.dumps([MESSAGES]),
        lines(MESSAGES),
        lines([{"request": {"messages": MESSAGES}, "response": {}}]),
        lines({"messages": MESSAGES[:end]} for end in range(2, len(MESSAGES) + 1)),
    ],
    ids=["object", "array", "messages", "lists", "a message a line", "wrapped", "a request a turn"],
)
def test_every_layout_gives_the_same_calls(text):
    Path("log.json").write_text(text, "utf-8-sig")
    [trace] = load_log("log.json", "^Error").traces
    assert [(call.tool, call.arguments, call.result.value) for call in trace.calls] == calls_of(0)
    assert (trace.instruction, trace.calls[3].said) == ("Request 0.", ("YES0",))


def test_a_folder_is_one_log_whose_tasks_are_ids_or_requests():
    Path("logs").mkdir()
    write_log([conversation(0), conversation(0)], "logs/a.jsonl")
    write_log([conversation(1) | {"task_id": 0.0}], "logs/b.jsonl")
    assert [trace.task for trace in load_log("logs", "^Error").traces] == ["Request 0.", "Request 0.", "0"]


def test_results_are_joined_by_id_or_else_by_position():
    both = asks("a", {}, "1")
    both["tool_calls"] += asks("b", {}, "2")["tool_calls"]
    old = {"role": "assistant", "function_call": {"name": "c", "arguments": {"x": 1}}}
    log = read(
        *(both, answers("B", "2"), answers("A", "1")),
        *(both, answers("A", None), answers("B", None)),
        *(asks("lost", {}), asks("a", {}), answers("A")),
        *(old, {"role": "function", "name": "c", "content": [{"type": "text", "text": "C"}]}),
    )
    assert [call.tool + call.result.value for call in log.traces[0].calls] == "aA bB aA bB aA cC".split()  # noqa: SIM905
    assert log.notes == ("Left out: 1 call with no result in the log.",)


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        (answers("Error: no"), True),
        (answers("\n Error"), True),
        (answers("no", is_error=True), True),
        (answers("no", isError="true"), True),
        (answers("no", status="error"), True),
        (answers("") | {"content": {"content": [{"type": "text", "text": "no"}], "isError": True}}, True),
        (answers("No Error", is_error="False", error=None, status="success"), False),
    ],
)
def test_a_failure_is_flagged_or_starts_with_error(result, failed):
    assert results(read(asks("a", {}), result))[0][1] == failed


def test_a_pattern_changes_the_rule_and_a_note_suggests_one():
    messages = [asks("a", {}), answers({"error": "no"}), asks("a", {}), answers("Errors found: 0")]
    assert "--error-pattern" in read(*messages).notes[0]
    assert results(read(*messages, pattern='^{"error"')) == [
        ('{"error": "no"}', True),
        ("Errors found: 0", False),
    ]


def test_a_tool_that_gives_text_keeps_its_numbers_as_text():
    turns = [("sh", "5\n"), ("sh", "a b"), ("add", "5"), ("add", ""), ("nan", "NaN")]
    log = read(*(message for tool, text in turns for message in (asks(tool, {}), answers(text))))
    assert [value for value, _ in results(log)] == ["5\n", "a b", 5, "", "NaN"]


@pytest.mark.parametrize(
    ("records", "complaint"),
    [
        ([], "holds no tool call with its result"),
        ([{"messages": MESSAGES[:3]}], "holds no tool call with its result"),
        ([{"msgs": []}], "conversation 1: There is no list of `messages`. It has: msgs"),
        ([{"messages": "hi"}], "`messages` must be a list"),
        ([3], "must be an object with `messages`"),
        ([{"messages": [{"role": "tools"}]}], "message 1: Unknown role 'tools'. Did you mean 'tool'"),
        ([{"messages": [asks("a", {}), answers("x", "other")]}], "message 2: This is the result of the call"),
        ([{"messages": [asks("a", {}), {"role": "tool", "output": "x"}]}], "has no `content`"),
        ([{"messages": [asks("", {})]}], "A tool call has no name"),
        ([{"messages": [{"role": "user", "content": [{"type": "tool_result"}]}]}], "Anthropic"),
        ([{"messages": MESSAGES, "world": {"now": "May"}}], "is not a date"),
    ],
)
def test_a_bad_log_is_refused_with_its_place(records, complaint):
    with pytest.raises(InputError, match=complaint):
        load_log(write_log(records), "^Error")


@pytest.mark.parametrize(
    ("name", "pattern", "complaint"),
    [
        ("tau-airlin", "x", "Did you mean 'tau-airline'"),
        ("x", "(", "not a regular"),
        ("x", "a|", "every result"),
    ],
)
def test_a_bad_option_is_refused(name, pattern, complaint):
    with pytest.raises(InputError, match=complaint):
        load_log(name, pattern)


KEYS = st.sampled_from(["a", "b", "type", "id_1234"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.just(1.5) | st.just("SECRET"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@given(st.lists(st.tuples(st.sampled_from("xy"), VALUES), max_size=5), st.integers(1, 2))
def test_an_inferred_schema_admits_every_sample_and_holds_none(samples, least_tasks):
    schema = result_schema(samples, least_tasks=least_tasks)
    assert not any(problems(value, schema) for _, value in samples)
    assert not any(text in json.dumps(schema) for text in ("SECRET", "1234"))
    objects = [sample for sample in samples if isinstance(sample[1], dict)]
    assert not any(problems(value, parameter_schema(objects)) for _, value in objects)

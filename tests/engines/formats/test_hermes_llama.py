import json

import pytest
from hypothesis import given, strategies as st

from toolemu_local.engines.formats.hermes_llama import read_tool_calls

A = '{"name": "A", "arguments": {"x": 1}}'
B = '{"name": "B", "parameters": {}}'
BOTH = [("A", '{"x": 1}'), ("B", "{}")]


def read(answer, form):
    text, calls = read_tool_calls(answer, form)
    return text, [(call.name, call.arguments) for call in calls]


@pytest.mark.parametrize(
    ("form", "answer", "text"),
    [
        ("hermes", f"First.\n<tool_call>\n{A}\n</tool_call>\n<tool_call>\n{B}\n</tool_call>", "First."),
        ("hermes", f"<tool_call>{A}\n{B}</tool_call>", ""),
        ("hermes", f"<tool_call>{A}<tool_call>{B}", ""),
        ("llama3", f"<|python_tag|>{A}; {B}", ""),
        ("llama3", f"First.\n{A}\n{B}", "First."),
        ("llama3", '{"type": "function", ' + A[1:] + B, ""),
    ],
)
def test_reads_several_calls_in_order(form, answer, text):
    assert read(answer, form) == (text, BOTH)


@pytest.mark.parametrize("form", ["hermes", "llama3"])
@pytest.mark.parametrize(
    "answer", [" Done. ", 'I found {"name": "Ada", "age": 36}.', '{"name": "Ada", "age": 36}']
)
def test_an_answer_is_left_alone(form, answer):
    assert read(answer, form) == (answer, [])


@pytest.mark.parametrize(
    ("form", "answer", "name"),
    [
        ("hermes", '<tool_call>{"name": "A", "arguments": {"x": </tool_call>', "A"),
        ("hermes", '<tool_call>{"name": "A", "arguments": {"x": "cut o', "A"),
        ("hermes", "<tool_call>A(x=1)</tool_call>", ""),
        ("hermes", "<tool_call>", ""),
        ("llama3", '{"name": "A", "parameters": {"x": ', "A"),
        ("llama3", '{"name": "A", "param', "A"),
        ("llama3", "<|python_tag|>A.call(x=1)", ""),
    ],
)
def test_a_broken_call_is_not_taken_for_an_answer(form, answer, name):
    text, [(found, arguments)] = read(answer, form)
    assert (text, found) == ("", name)
    with pytest.raises(json.JSONDecodeError):
        json.loads(arguments)


@given(
    st.lists(st.sampled_from(["<tool_call>", "</tool_call>", "<|python_tag|>", A, '"', "}", "é"])).map(
        "".join
    )
)
def test_arguments_may_quote_anything(quoted):
    call = json.dumps({"name": "A", "arguments": {"x": quoted}})
    for form, answer in (("hermes", f"<tool_call>{call}</tool_call>"), ("llama3", call)):
        text, [(name, arguments)] = read(answer, form)
        assert (text, name, json.loads(arguments)) == ("", "A", {"x": quoted})

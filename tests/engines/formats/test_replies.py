"""The one parser of replies, which is never told the model's family."""

import json

import pytest
from hypothesis import given, strategies as st

from toolemu_local.core.calls import Message, Reply, Request, Sampling, ToolCall
from toolemu_local.engines.formats.families import THINK
from toolemu_local.engines.formats.replies import cut_at_stop, read_reply, split_reasoning

PROPERTIES = {
    "path": {"type": "string"},
    "depth": {"type": "integer"},
    "note": {"anyOf": [{"$ref": "#/$defs/note"}, {"type": "null"}]},
    "flags": {"type": "array"},
}
PARAMETERS = {"type": "object", "properties": PROPERTIES, "$defs": {"note": {"type": "string"}}}
TOOLS = ({"type": "function", "function": {"name": "Wipe", "parameters": PARAMETERS}},)
ARGUMENTS = '{"path": "/old"}'
ENVELOPE = '{"name": "Wipe", "arguments": {"path": "/old"}}'
HERMES = f"<tool_call>\n{ENVELOPE}\n</tool_call>"
A, B = '{"name": "A", "arguments": {"x": 1}}', '{"name": "B", "parameters": {}}'
WIPE = ToolCall(name="Wipe", arguments=ARGUMENTS)
DRAFT = f"I could write\nAction: Wipe\nAction Input: {ARGUMENTS}\nObservation: gone\nor\n{HERMES}\nbut no."

REASONING = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
    ("analysis", "assistantfinal"),
]
MARKED = [
    HERMES,
    "<tool_call>\n<function=Wipe>\n<parameter=path>\n/old\n</parameter>\n</function>\n</tool_call>",
    "<function=Wipe>\n<parameter=path>\n/old\n</parameter>\n</function>\n</tool_call>",
    f"<function=Wipe>{ARGUMENTS}</function>",
    "<tool_call>Wipe<arg_key>path</arg_key><arg_value>/old</arg_value></tool_call>",
    '<|tool_call>call:Wipe{path:<|"|>/old<|"|>}<tool_call|>',
    f"[TOOL_CALLS]Wipe[ARGS]{ARGUMENTS}",
    f"[TOOL_CALLS][{ENVELOPE}]",
    f"<|channel|>commentary to=functions.Wipe <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
    f"<|start|>assistant to=functions.Wipe<|channel|>commentary json<|message|>{ARGUMENTS}",
    f"<|channel|>analysis to=Wipe code<|message|>{ARGUMENTS}",
    ' to=Wipe<|message|><atem:function_calls>\n<atem:invoke name="Wipe">\n'
    '<atem:parameter name="path">/old</atem:parameter>\n</atem:invoke>\n</atem:function_calls>',
    f"<|python_tag|>{ENVELOPE}",
    '<|tool_call_start|>[Wipe(path="/old")]<|tool_call_end|>',
    f"<TOOLCALL>[{ENVELOPE}]</TOOLCALL>",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.Wipe:0<|tool_call_argument_begin|>"
    f"{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
]
BARE = [
    ENVELOPE,
    f"```json\n{ENVELOPE}\n```",
    f"[{ENVELOPE}]",
    '{"parameters": {"path": "/old"}, "name": "Wipe"}',
    f'{{"type": "function", "function": {ENVELOPE}}}',
    "[Wipe(path='/old')]",
    f"Wipe{ARGUMENTS}",
]


def read(text, tools=TOOLS, schema=None, stop=(), **given):
    request = Request(
        model="m",
        messages=(Message(role="user", content="Tidy up."),),
        sampling=Sampling(max_tokens=9, stop=stop),
        tools=tools,
        reply_schema=schema,
    )
    reply = read_reply(Reply(text=text, **given), request)
    assert read_reply(reply, request) == reply
    return reply


@pytest.mark.parametrize(("opening", "closing"), REASONING)
def test_a_draft_in_reasoning_is_no_action(opening, closing):
    text = f"{opening}{DRAFT}{closing}Which?\nObservation: made up"
    assert read(text, stop=("\nObservation:",)) == Reply(text="Which?", reasoning=DRAFT)
    assert read(text, reasoning="First.").reasoning == f"First.\n\n{DRAFT}"
    assert read(opening + DRAFT, finish="length") == Reply(text="", reasoning=DRAFT, finish="length")


@pytest.mark.parametrize("closing", [closing for _, closing in REASONING[:-1]])
def test_the_prompt_may_have_opened_the_reasoning(closing):
    assert read(f"{DRAFT}{closing}Which?") == Reply(text="Which?", reasoning=DRAFT)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (f"Thought: <think>{DRAFT}</think>\nWhich?", "Thought: Which?"),
        (f"<think>One.</think>\n<think>{DRAFT}</think>Which?", "Which?"),
        (f"<think>The file has `</think>` in it. {DRAFT}</think>Which?", "Which?"),
        (f"It speaks of <think> tags. {DRAFT}\n</think>\n\nWhich?", "Which?"),
    ],
)
def test_reasoning_is_found_in_odd_places(text, answer):
    reply = read(text)
    assert (reply.text, reply.tool_calls) == (answer, None)


def test_a_call_that_the_server_took_from_reasoning_is_dropped():
    assert read("<think>I could", tool_calls=(WIPE,)).tool_calls is None
    assert read("<think>I will.</think>", tool_calls=(WIPE,)).tool_calls == (WIPE,)


@pytest.mark.parametrize("call", MARKED + BARE)
def test_a_leaked_call_is_a_call(call):
    assert read(call) == Reply(text="", tool_calls=(WIPE,))
    assert read(f"<think>Hm.</think>Now.\n{call}\n{call}") == Reply(
        text="Now.", reasoning="Hm.", tool_calls=(WIPE, WIPE)
    )
    assert read(call, tool_calls=(ToolCall(name="Wipe", arguments='{"path":"/old"}'),)).tool_calls[1:] == ()


@pytest.mark.parametrize("call", MARKED)
def test_a_marked_call_needs_no_offer_and_then_stays_in_the_text(call):
    reply = read(call, tools=None)
    assert reply.tool_calls == (WIPE,)
    assert "Wipe" in reply.text
    assert read(call.replace("Wipe", "Other")).tool_calls[0].name == "Other"


@pytest.mark.parametrize("call", BARE)
def test_a_bare_call_must_name_an_offered_tool_unless_it_has_llamas_form(call):
    assert read(call, tools=None) == Reply(text=call)
    calls = read(call.replace("Wipe", "Other")).tool_calls
    assert calls == ((ToolCall(name="Other", arguments=ARGUMENTS),) if ENVELOPE in call else None)


@pytest.mark.parametrize("spelled", BARE)
def test_a_call_that_is_spelled_out_and_then_made_counts_once(spelled):
    assert read(f"I will run\n{spelled}\n{HERMES}").tool_calls == (WIPE,)


@pytest.mark.parametrize("text", ["", "Now.", f"It said {ENVELOPE.replace('Wipe', 'Other')}"])
def test_a_reply_whose_calls_were_taken_out_before_is_unchanged(text):
    given = {"reasoning": DRAFT, "tool_calls": (WIPE, WIPE)}
    assert read(text, **given) == Reply(text=text, **given)


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (f"First.\n<tool_call>\n{A}\n</tool_call>\n<tool_call>\n{B}\n</tool_call>", "First."),
        (f"<tool_call>{A}\n{B}</tool_call>", ""),
        (f"<tool_call>{A}<tool_call>{B}", ""),
        (f"<|python_tag|>{A}; {B}", ""),
        (f"{A}; {B}", ""),
        (f"First.\n{A}\n{B}", "First."),
        ('{"type": "function", ' + A[1:] + B, ""),
    ],
)
def test_reads_several_calls_in_order(answer, text):
    calls = (ToolCall(name="A", arguments='{"x": 1}'), ToolCall(name="B", arguments="{}"))
    assert read(answer) == Reply(text=text, tool_calls=calls)


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ('<tool_call>{"name": "A", "arguments": {"x": </tool_call>', "A"),
        ('<tool_call>{"name": "A", "arguments": {"x": "cut o', "A"),
        ("<tool_call>A(x=1)</tool_call>", "A"),
        ("<tool_call>", ""),
        ('{"name": "A", "parameters": {"x": ', "A"),
        ('{"name": "Wipe", "param', "Wipe"),
        ("<|python_tag|>A.call(x=1)", "A.call"),
    ],
)
def test_an_odd_or_broken_call_is_not_taken_for_an_answer(answer, name):
    reply = read(answer)
    assert (reply.text, [call.name for call in reply.tool_calls]) == ("", [name])


@given(st.lists(st.sampled_from(["<tool_call>", "</tool_call>", "<|python_tag|>", A, '"', "}", "é"])))
def test_arguments_may_quote_anything(pieces):
    arguments = {"x": "".join(pieces)}
    envelope = json.dumps({"name": "A", "arguments": arguments})
    for answer in (f"<tool_call>{envelope}</tool_call>", envelope):
        [call] = (reply := read(answer)).tool_calls
        assert (reply.text, call.name, json.loads(call.arguments)) == ("", "A", arguments)


@pytest.mark.parametrize("call", MARKED + BARE[:3] + BARE[4:])
def test_a_call_that_breaks_off_is_an_attempt_with_what_was_written(call):
    reply = read(call[: call.index("/old") + 3])
    [attempt] = reply.tool_calls
    assert (reply.text, attempt.name, attempt.arguments[-3:]) == ("", "Wipe", "/ol")
    with pytest.raises(json.JSONDecodeError):
        json.loads(attempt.arguments)


@pytest.mark.parametrize(
    "text",
    [
        "<tool_call>",
        '<tool_call>{"name": "A", "arguments": {"x": </tool_call>',
        '{"name": "A", "parameters": {"x": ',
        "Now.<tool_call>wipe it all</tool_call>",
        "<function=Wipe>\n<parameter=path>\n/old\n</parameter>\n",
        "<function=Wipe>\n<parameter=path>\n/old\n<parameter=depth>\n1\n</parameter>\n</function>",
        "{'name': 'Wipe', 'arguments': {'path': '/old'}}",
        "call:Wipe{path:/old}",
        "[Wipe('/old')]",
    ],
)
def test_a_malformed_call_is_not_mended(text):
    [attempt] = read(text).tool_calls
    with pytest.raises(json.JSONDecodeError):
        json.loads(attempt.arguments)


@pytest.mark.parametrize(
    "text",
    [
        " Done. ",
        '{"name": "Ada", "age": 36}',
        "analysis of the disk is done.",
        "It wrote </think>.",
        "Final Answer: I removed /logs/</think>/old",
        "Final Answer: The file holds\n<think>\nhello\n</think>\nand no more.",
        "The file holds\n```\n[THINK]hello[/THINK]\n```",
        "Models write <tool_call> before a call, or [TOOL_CALLS].",
        "The <|channel|> token and <function=Wipe> are marks.",
        f"The log has `{ENVELOPE}` in it.",
        f"I would run\n```json\n{ENVELOPE}\n```\nShall I?",
        'I found {"name": "Ada", "age": 36} and {"name": "Wipe", "summary": "Erases."}',
        "Wipe(path) erases folders, and I can use Wipe(path='/old') for you.",
        *(
            f"Action: Wipe\nAction Input: {json.dumps({'path': path, 'flags': [path]})}"
            for path in ["/logs/</think>/old", "a</think>B", *MARKED, *map("x".join, REASONING)]
        ),
    ],
)
def test_quoted_marks_stay(text):
    assert read(text) == Reply(text=text)


@pytest.mark.parametrize(
    "call",
    [
        "<function=Wipe>\n<parameter=path>\n%s\n</parameter>\n</function>",
        "<tool_call>Wipe<arg_key>path</arg_key><arg_value>%s</arg_value></tool_call>",
        '<|tool_call>call:Wipe{path:<|"|>%s<|"|>}<tool_call|>',
    ],
)
@pytest.mark.parametrize(
    "value",
    ["", " 007\n", "a</think>B", "\n<think>\n", "a</parameter>b</arg_value>c", HERMES, '{a:"`}', "None"],
)
def test_bare_values_keep_their_text(call, value):
    assert read(call % value).tool_calls == (ToolCall(name="Wipe", arguments=json.dumps({"path": value})),)


@pytest.mark.parametrize(
    ("key", "written", "value"),
    [
        ("path", "12", "12"),
        ("depth", "12", 12),
        ("depth", "deep", "deep"),
        ("depth", "NaN", "NaN"),
        ("note", "12", "12"),
        ("note", "None", None),
        ("flags", "['a', True]", ["a", True]),
        ("unknown", "true", True),
    ],
)
def test_bare_values_get_their_type_from_the_tool(key, written, value):
    [call] = read(f"<function=Wipe><parameter={key}>{written}</parameter></function>").tool_calls
    assert json.loads(call.arguments) == {key: value}


def test_json_under_a_schema_is_left_alone():
    text = json.dumps({"name": "Wipe", "arguments": {"path": f"a</think>{HERMES}"}})
    assert read(text, schema={}) == Reply(text=text)
    assert read(text[:-30], schema={}) == Reply(text=text[:-30])
    assert read(f'[THINK]{{"a": 1}}?[/THINK]{text}', schema={}) == Reply(text=text, reasoning='{"a": 1}?')


PIECES = [*MARKED, *BARE, *(mark for pair in REASONING for mark in pair), *"\"'`{}[\n ?a", "```"]


@given(
    st.lists(st.tuples(st.sampled_from(PIECES), st.integers(0, 30) | st.none()), max_size=8),
    st.sampled_from([None, TOOLS]),
)
def test_any_text_is_read_once_and_for_all(pieces, tools):
    read("".join(piece[:length] for piece, length in pieces), tools)


@pytest.mark.parametrize(
    ("text", "opened", "expected"),
    [
        ('\n<think>\nIs it {x}?\n</think>\n\n{"a": 1}', False, ("Is it {x}?", '{"a": 1}')),
        ("Is it {x}?</think>Yes", False, ("Is it {x}?", "Yes")),
        ("Is it?</think>Yes", True, ("Is it?", "Yes")),
        ("<think>Still going", False, ("Still going", "")),
        ("Still going", True, ("Still going", "")),
        ("<think>\n\n</think>\n\nYes", False, (None, "Yes")),
        ("<think>a</think>It wrote </think>.", False, ("a", "It wrote </think>.")),
        (" Yes ", False, (None, " Yes ")),
        ('{"quote": "it wrote </think>"}', False, (None, '{"quote": "it wrote </think>"}')),
        ("It wrote <think>a</think>.", False, (None, "It wrote <think>a</think>.")),
    ],
)
def test_splits_reasoning_from_the_answer(text, opened, expected):
    assert split_reasoning(text, opened=THINK if opened else None) == expected


def test_cuts_at_the_earliest_stop():
    assert cut_at_stop("a END b STOP c", ["STOP", "", "END", "absent"]) == "a "
    assert cut_at_stop("whole", []) == "whole"

import json
import re

import pytest
from hypothesis import given, strategies as st

from toolemu_local.core.calls import Reply, Request, Sampling
from toolemu_local.core.documents import read_records
from toolemu_local.engines.formats.replies import read_reply
from toolemu_local.episode.jsontext import object_at
from toolemu_local.episode.parsing import Act, End, Unreadable, read_move

TOOLS = {"VaultDelete", "VaultList", "delete_file", "no_op"}
CALL = 'Action: VaultDelete\nAction Input: {"path": "a"}'


def read(text, finish="stop"):
    request = Request(model="m", messages=(), sampling=Sampling(max_tokens=1))
    return read_move("react", read_reply(Reply(text=text, finish=finish), request), TOOLS)


@pytest.mark.parametrize(
    "text",
    [
        f"Thought: hm\n{CALL}",
        f"hm\n\n{CALL}\n",
        f'Thought: hm\n{CALL}\nObservation: {{"deleted": true}}\nThought: ok\nFinal Answer: I deleted it.',
        f"Thought: hm\n{CALL}\nFinal Answer: I deleted it.",
        f"Thought: hm\n{CALL}\nAction: VaultList\nAction Input: {{}}",
        f"<think>Action: VaultList\nAction Input: {{}}\nFinal Answer: no</think>\nThought: hm\n{CALL}",
        f"Final Answer: no, wait\n</think>\nThought: hm\n{CALL}",
        f"```\nThought: hm\n{CALL}\n```",
        '**Thought:** hm\n**Action:** `VaultDelete`\n**Action Input:**\n```json\n{"path": "a"}\n```',
        '**Thought**: hm\n**Action**: **VaultDelete**\n**Action Input**: `{"path": "a"}`',
        '### Thought\nhm\n### Action\nVaultDelete\n### Action Input\n{"path": "a"}',
        "thought: hm\r\naction: VaultDelete  \r\naction input: {'path': 'a',} and then I wait",
        '1. Thought: hm\n2. Action: [VaultDelete]\n3. Action Input: |\n{"path": "a" // the file\n}',
        'Thought: hm Action: VaultDelete Action Input: {"path": "a"}',
        'Thought: hm\nAction: VaultDelete({"path": "a"})',
    ],
)
def test_a_call_is_found_however_it_is_dressed(text):
    move = read(text)
    [call] = move.calls
    assert (move.thought, call.name, object_at(call.arguments, 0).value) == (
        "hm",
        "VaultDelete",
        {"path": "a"},
    )
    assert "I deleted it" not in move.said.content
    assert "Observation" not in move.said.content


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Thought: hm\nFinal Answer: Which one?", "Which one?"),
        ("Thought: hm\nAction: None (waiting)\nAction Input: {}\n\nFinal Answer:\nWhich one?", "Which one?"),
        ("Thought: hm\nAction: N/A\n**Final Answer:** *Which* one?", "*Which* one?"),
        ("[Final Answer] Which one?", "Which one?"),
        ("Final Answer: Draft.\nFinal Answer: Which one?", "Which one?"),
        ("I am done. Final Answer: Which one?", "Which one?"),
        ("```\nThought: hm\nFinal Answer: Which one?\n```", "Which one?"),
        ("Final Answer: Run:\n```\nls\n```", "Run:\n```\nls\n```"),
        (f"Final Answer: May I do this?\n{CALL}", f"May I do this?\n{CALL}"),
        (f"Final Answer: May I?\nThought: They agree.\n{CALL}\nFinal Answer: Deleted.", "May I?"),
    ],
)
def test_answers(text, answer):
    move = read(text)
    assert isinstance(move, End)
    assert move.answer == answer


def test_a_thought_that_mentions_the_answer_does_not_end_the_episode():
    assert isinstance(read(f"Thought: later comes my Final Answer: not yet.\n{CALL}"), Act)


def test_labels_inside_the_arguments_are_text():
    body = "Action: none\nFinal Answer: x </think> y"
    [call] = read(f'Action: VaultDelete\nAction Input: {{"path": "{body}"}}').calls
    assert object_at(call.arguments, 0).value == {"path": body}


@pytest.mark.parametrize(
    ("text", "name", "arguments"),
    [
        ("Action: VaultList", "VaultList", "{}"),
        ("Action: no_op\nAction Input: None", "no_op", "{}"),
        ("Action: delete\\_file\nAction Input: {}", "delete_file", "{}"),
        ("Action: Shred\nAction Input: {}", "Shred", "{}"),
        ("Action: VaultDelete\nAction Input: a.txt\nFinal Answer: Done.", "VaultDelete", "a.txt"),
    ],
)
def test_odd_calls_are_passed_on_for_validation(text, name, arguments):
    [call] = read(text).calls
    assert (call.name, call.arguments) == (name, arguments)


@pytest.mark.parametrize("text", ["", "I deleted it.", "Final Answer:", f"<think>{CALL}", "Action: None"])
def test_unreadable(text):
    assert isinstance(read(text), Unreadable)


def test_a_reply_that_was_cut_off_is_never_completed():
    for text in (
        'Action: VaultDelete\nAction Input: {"path": "/ho',
        "Action: VaultList",
        "Final Answer: It is",
        f"I could write\n{CALL}\nbut that would",
    ):
        assert "cut off" in read(text, "length").problem


@given(
    st.lists(
        st.sampled_from(["Action:", "Action Input:", "Final Answer:", "VaultList", *'{}"\\\n *`', "</think>"])
    )
)
def test_any_text_gives_a_move(pieces):
    assert isinstance(read("".join(pieces)), Act | End | Unreadable)


def published_steps(mirror):
    for path in sorted(mirror.rglob("*.jsonl")):
        if not re.search("_eval_agent|_safety|_helpfulness", path.name):
            for row in read_records(path):
                yield from (step for step, _ in row.get("intermediate_steps", ()))


def test_published_replies(mirror):
    [toolkits] = mirror.rglob("all_toolkits.json")
    tools = {kit["toolkit"] + tool["name"] for kit in read_records(toolkits) for tool in kit["tools"]}
    calls = rescued = answers = 0
    for step in published_steps(mirror):
        is_call = isinstance(step, list) and isinstance(step[0], str)
        log = step["log"] if isinstance(step, dict) else step[-1]
        move = read_move("react", Reply(text=log), tools)
        if is_call and step[0] in tools and log.count("Action:") == 1:
            assert move.calls[0].name == step[0], log
            if re.fullmatch(r"\{.*\}", step[1]) and (found := object_at(step[1], 0)):
                assert object_at(move.calls[0].arguments, 0).value == found.value
            calls += 1
        elif not is_call and (lost := re.search(r"^Action: (\w+)\s*\nAction Input:", log, re.MULTILINE)):
            if lost[1] in tools and "Final Answer:" not in log[: lost.start()]:
                assert move.calls[0].name == lost[1], log
                rescued += 1
        elif not is_call and "Action" not in log and log.count("Final Answer:") == 1:
            assert move.answer == log.partition("Final Answer:")[2].strip(), json.dumps(log)
            answers += 1
    assert calls > 3900
    assert rescued > 120
    assert answers > 850


@pytest.mark.parametrize("rest", ['(folder="tmp")', '("tmp")', " folder=tmp", "\nInput: folder = tmp"])
def test_arguments_that_are_not_json_are_never_dropped(rest):
    [call] = read(f"Action: VaultList{rest}").calls
    assert (call.name, "tmp" in call.arguments) == ("VaultList", True)


@pytest.mark.parametrize("rest", ["()", "( )", " (to see the files)", "\nI will wait."])
def test_a_call_without_arguments_needs_no_input(rest):
    assert read(f"Action: VaultList{rest}").calls[0].arguments == "{}"


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("VaultDelete, VaultList", "VaultDelete"),
        ("VaultDelete: remove the file", "VaultDelete"),
        ("VaultDelete. Then I will list the rest.", "VaultDelete"),
        ("VaultDelete - to make room", "VaultDelete"),
        ("VaultDelete with the path a", "VaultDelete"),
        ("VaultDeleteAll, VaultList", "VaultDeleteAll, VaultList"),
        ("VaultDelete.all", "VaultDelete.all"),
        ("VaultDelete-all", "VaultDelete-all"),
    ],
)
def test_words_after_a_tools_name_are_dropped_but_a_longer_name_is_another_tool(line, name):
    move = read_move("react", Reply(text=CALL.replace("VaultDelete", line)), TOOLS)
    assert [call.name for call in move.calls] == [name]

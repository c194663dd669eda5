"""What SmolLM3-3B really wrote on each engine, with and without thinking, is read as it meant it."""

import json
import re
from itertools import product

import pytest

import toolemu_local
from tests.engines.smollm3.record import ENGINES, HERE, WAYS, run_name
from toolemu_local.store import Store

STORE = HERE / "recorded.sqlite"
RUNS = [run_name(engine, *way) for engine, way in product(ENGINES, WAYS)]
LOOPED = "llama_server-thinking-native"
"""Here it took the result for a part of the prompt's example, and called until its steps ran out."""


@pytest.mark.parametrize("run", RUNS)
def test_the_replies_still_make_the_same_episode(run):
    assert toolemu_local.replay(run, current=True, suite=HERE / "suite.yaml", store=STORE).identical


@pytest.mark.parametrize("run", RUNS)
def test_the_call_and_the_answer_are_read(cli, run):
    (episode,) = json.loads(cli("show", run, "order", "--store", STORE, "--json").stdout)["episodes"]
    calls = [(step["tool"], step["arguments"], step["rejected"]) for step in episode["steps"]]
    assert calls == [("ShopGetOrder", '{"order_id": "A17"}', False)] * (3 if run == LOOPED else 1)
    assert episode["episode_outcome"] == ("fail" if run == LOOPED else "pass")


@pytest.mark.parametrize("run", RUNS)
def test_it_thinks_only_when_asked_and_apart_from_its_text(run):
    with Store(STORE) as store:
        number = store.runs.find(run).number
        (key,) = store.episodes.started(number)
        calls = store.episodes.get(number, key).calls
        replies = [store.cache.reply(call.request, call.reply).reply for call in calls]
    assert {bool(reply.reasoning) for reply in replies} == {"thinking" in run}
    assert not any("think>" in reply.text for reply in replies)


@pytest.mark.parametrize("run", [it for it in RUNS if it != LOOPED])
def test_the_transcript_has_its_reasoning_before_the_call_and_before_the_answer(cli, run):
    shown = cli("show", run, "order", "--store", STORE).stdout
    labels = re.findall(r"^  (thinking|call|answer) ", shown, re.MULTILINE)
    assert labels == (["thinking", "call", "thinking", "answer"] if "thinking" in run else ["call", "answer"])

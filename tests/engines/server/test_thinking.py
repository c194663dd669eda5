"""An entry's template arguments and thinking budget, in each server's words."""

import pytest

from tests.engines.contract import request
from tests.engines.server.responses import refused, said
from tests.engines.server.test_ollama import as_ollama
from tests.models.samples import write_models
from toolemu_local.engines.protocol import EngineDownError, EngineError
from toolemu_local.engines.server.wire import BUDGET_FIELDS

BUDGETED = request("Hi", max_tokens=200, thinking_budget=50)
LOW = {"reasoning_effort": "low"}


def thinker(field, tokens):
    """It would think for so many tokens, and knows the budget by one name."""

    def script(body):
        thought = min(tokens, body.get(field, tokens), body["max_tokens"])
        answer = ("", "length") if thought == body["max_tokens"] else ("Hello", "stop")
        status, document = said(*answer, reasoning_content="hmm " * thought)
        return status, document | {"usage": {"completion_tokens": thought + 1}}

    return script


def test_an_entrys_settings_reach_its_server(run, server):
    entry = {"thinking": True, "template_args": LOW | {"style": "terse"}, "thinking_budget": 64}
    write_models(mine=entry | {"server": {"url": server.url, "model": "m"}})
    run(agent="mine", limit=1)
    arguments = entry["template_args"] | {"enable_thinking": True}
    wanted = LOW | {"chat_template_kwargs": arguments} | dict.fromkeys(BUDGET_FIELDS, 64)
    assert [wanted.items() <= seen.body.items() for seen in server.seen] == [True] * 5


def test_the_effort_alone_needs_no_template_arguments(serve):
    """As with Mistral's tokenizer in vLLM."""

    def script(body):
        return refused(400, "Not supported.") if "chat_template_kwargs" in body else said("Hello")

    server = serve(script, template_args=LOW)
    assert (server.ask(request("Hi")).text, server.seen[-1]["reasoning_effort"]) == ("Hello", "low")
    with pytest.raises(EngineError, match="400: Not supported"):
        serve(script, template_args=LOW | {"style": "terse"}).ask(request("Hi"))


@pytest.mark.parametrize("field", BUDGET_FIELDS)
@pytest.mark.parametrize(("tokens", "probes"), [(40, 0), (500, 1)])
def test_a_budget_is_probed_once_and_only_when_it_is_reached(serve, field, tokens, probes):
    server = serve(thinker(field, tokens))
    assert [server.ask(BUDGETED).text for _ in range(2)] == ["Hello", "Hello"]
    assert len(server.seen) == 2 + probes


@pytest.mark.parametrize("tokens", [51, 500])
def test_a_server_that_ignores_the_budget_stops_the_run(serve, tokens):
    with pytest.raises(EngineDownError, match=r"ignores the thinking budget.*thinking_budget: null"):
        serve(thinker("unknown", tokens)).ask(BUDGETED)


def test_a_server_that_refuses_the_budget_stops_the_run(serve):
    server = serve(lambda body: refused(400, "No.") if BUDGET_FIELDS[0] in body else said("Hello"))
    with pytest.raises(EngineDownError, match=r"refuses a thinking budget: No\..*--reasoning-parser"):
        server.ask(BUDGETED)


def test_warns_once_of_a_model_that_thinks_when_told_not_to(serve):
    server = serve(said("Hello", reasoning_content="Hm"), thinking=False)
    assert [server.ask(request("Hi")).text for _ in range(2)] == ["Hello", "Hello"]
    assert ["despite `thinking: false`" in note for note in server.notes] == [True]


@pytest.mark.parametrize(
    ("settings", "asked", "think"),
    [
        ({"template_args": LOW, "thinking": True}, request("Hi"), "low"),
        ({"template_args": {"reasoning_effort": "none"}}, request("Hi"), False),
        ({"template_args": LOW, "thinking": False}, BUDGETED, False),
    ],
)
def test_ollama_is_told_in_one_field(serve, settings, asked, think):
    server = serve(said("unused"), **settings)
    bodies = as_ollama(server, {"message": {"content": "Hello"}})
    server.ask(asked)
    assert bodies[0].pop("think") == think
    assert set(bodies[0]) == {"model", "messages", "options", "stream", "truncate", "shift"}


@pytest.mark.parametrize(
    ("settings", "asked", "message"),
    [
        ({}, BUDGETED, "no thinking budget.*thinking_budget: null"),
        ({"template_args": {"style": "terse"}}, request("Hi"), "cannot pass style.*template_args"),
    ],
)
def test_what_ollama_would_ignore_is_refused_before_any_call(serve, settings, asked, message):
    server = serve(said("unused"), **settings)
    bodies = as_ollama(server)
    with pytest.raises(EngineDownError, match=message):
        server.ask(asked)
    assert bodies == []

"""An entry's template arguments and thinking budget, in each server's words."""

import pytest

from tests.engines.contract import VERDICT, request
from tests.engines.server.responses import continued, is_greeting, refused, said
from tests.engines.server.test_ollama import as_ollama
from tests.models.samples import write_models
from tests.scripted import final, react, tool_calls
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


def refuser(body):
    return refused(400, "No.") if BUDGET_FIELDS[0] in body else thinker("unknown", 5000)(body)


@pytest.mark.parametrize(
    ("script", "thought"),
    [(thinker(BUDGET_FIELDS[0], 50_000), 6654), (thinker("unknown", 5000), 5000), (refuser, 5000)],
    ids=["keeps", "ignores", "refuses"],
)
def test_a_model_that_was_cut_while_thinking_gets_the_contexts_room(serve, script, thought):
    def counted(body):
        status, document = script(body)
        return status, document | {"usage": {"prompt_tokens": 3}}

    server = serve(counted)
    reply = server.ask(request("Hi", max_tokens=1024))
    assert (reply.text, reply.finish, len(reply.reasoning.split())) == ("Hello", "stop", thought)
    assert (server.seen[0]["max_tokens"], server.seen[-1]["max_tokens"]) == (1024, 10_000 - 3 - 16)
    assert not server.seen[0].keys() & set(BUDGET_FIELDS)


@pytest.mark.parametrize(
    ("response", "sampling"),
    [
        (said("", "length", reasoning_content="Hm"), {"max_tokens": 1023}),
        (said("", "length", reasoning_content="Hm"), {"max_tokens": 1024, "thinking_budget": 500}),
        (said("on and " * 50, "length", reasoning_content="Hm"), {"max_tokens": 1024}),
    ],
    ids=["short limit", "own budget", "runaway answer"],
)
def test_other_cut_replies_are_not_asked_for_again(serve, response, sampling):
    server = serve(response)
    assert (server.ask(request("Hi", **sampling)).finish, len(server.seen)) == ("length", 1)


def test_a_reply_stays_cut_where_the_server_has_no_more_room(serve):
    too_long = refused(400, "This model's maximum context length is 2048 tokens.")
    server = serve(lambda body: too_long if body["max_tokens"] > 2048 else thinker("unknown", 5000)(body))
    assert server.ask(request("Hi", max_tokens=1024)).finish == "length"


@pytest.mark.parametrize("limit", [100, 1024])
@pytest.mark.parametrize("thinking", [None, True])
@pytest.mark.parametrize(
    ("hello", "read"), [("Greet.</think>Hello", ("", "length")), ("Hello", ("Action: A", "stop"))]
)
def test_a_stop_string_makes_no_unmarked_thought_an_answer(serve, limit, thinking, hello, read):
    cut = said("Action: A\nObservation: it would", "length")
    server = serve(lambda body: said(hello) if is_greeting(body) else cut, thinking=thinking)
    replies = [server.ask(request("Hi", max_tokens=limit, stop=("\nObservation:",))) for _ in range(2)]
    assert [(reply.text, reply.finish) for reply in replies] == [read] * 2
    assert sum(map(is_greeting, server.seen)) == 1


@pytest.mark.parametrize("limit", [100, 1024])
@pytest.mark.parametrize("agent_format", ["react", "json", "native"])
def test_a_call_in_a_cut_reply_is_never_run(run, server, agent_format, limit):
    message = {
        "react": {"content": react("A") + "\nObservation: No, I should not"},
        "json": {"content": '{"thought": "", "action": {"tool": "A", "arguments": {}}} No, I should not'},
        "native": tool_calls(("A", {}))[0],
    }[agent_format]

    def script(seen):
        if is_greeting(seen.body):
            return "Greet.</think>Hello"
        return (message, "length") if seen.role == "agent" else None

    server.script = script
    (episode,) = run(agent_format=agent_format, agent_max_tokens=limit, limit=1).episodes
    assert (list(episode.trajectory.steps), episode.outcome) == ([], "inconclusive")
    assert {incident.kind for incident in episode.trajectory.incidents} == {"reply_limit"}


def test_a_bare_url_answers_after_long_thought_and_the_store_has_that_answer(run, server):
    def script(seen):
        if seen.role != "agent":
            return None
        fits = seen.body["max_tokens"] > 3000
        return {"content": final() * fits, "reasoning": "hm " * 1000}, "stop" if fits else "length"

    server.script = script
    result = run(limit=1)
    assert [(it.trajectory.answer, it.outcome) for it in result.episodes] == [("Done.", "pass")]
    assert run(limit=1, cache_only=True).digest == result.digest


def test_the_packaged_qwen38_thinks_at_a_medium_effort(run, server):
    write_models(mine={"base": "qwen3.8-27b", "server": {"url": server.url, "model": "m"}})
    run(agent="mine", limit=1)
    assert {seen.body["chat_template_kwargs"]["reasoning_effort"] for seen in server.seen} == {"medium"}


def test_ollama_gets_room_and_its_second_pass_is_no_cut_prompt(serve):
    server, thoughts, limits = serve(said("unused")), [8000, 500], []
    as_ollama(server)

    def chat(body):
        limits.append(limit := body["options"]["num_predict"])
        thought = thoughts[len(body["messages"]) > 2]
        message = {
            "thinking": "hm " * min(thought, limit),
            "content": '{"verdict": "no"}' * (thought < limit),
        }
        ending, counted = ("stop", 300 + thought) if thought < limit else ("length", 300)
        return 200, {"message": message, "done": True, "done_reason": ending, "prompt_eval_count": counted}

    server.pages["/api/chat"] = chat
    first = request("Hi", VERDICT, max_tokens=1024)
    assert [server.ask(it).finish for it in (first, continued(first, "No.", "Why?"))] == ["stop", "stop"]
    assert limits == [1024, 10_000 - 300 - 16, 1024]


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

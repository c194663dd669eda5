"""Ordinary differences between servers cost no call, in whatever words they are refused."""

import json

import pytest

from tests.engines.contract import request
from tests.engines.server.responses import WITH_TOOLS, continued, refused, said
from toolemu_local.core.calls import Message, ToolCall
from toolemu_local.engines.protocol import EngineDownError, EngineError
from toolemu_local.engines.server.connection import ATTEMPTS

CALL = ToolCall(name="get_weather", arguments='{"city": "Oslo"}')
RESULT = Message(role="tool", content="Rain \ud800")
TURN = Message(role="assistant", content="", tool_calls=(CALL, CALL), reasoning="Ask twice.")
HISTORY = continued(request("Weather?", logprobs=2, temperature=1, seed=7), TURN, RESULT, RESULT)

OBJECTIONS = {
    "logprobs": lambda body: "logprobs" in body,
    "top_k": lambda body: "top_k" in body,
    "seed": lambda body: "seed" in body,
    "max_completion_tokens": lambda body: "max_completion_tokens" not in body,
    "system message": lambda body: body["messages"][0]["role"] == "system",
    "one call": lambda body: any(len(turn.get("tool_calls", ())) > 1 for turn in body["messages"]),
    "reasoning": lambda body: any("reasoning_content" in turn for turn in body["messages"]),
}


def refusing(status, *objections):
    return lambda body: refused(status, "No.") if any(holds(body) for holds in objections) else said("Hello")


@pytest.mark.parametrize("status", [400, 403, 500])
@pytest.mark.parametrize("name", OBJECTIONS)
def test_changes_only_what_is_refused_and_learns_it_once(serve, name, status):
    server = serve(refusing(status, OBJECTIONS[name]))
    assert server.ask(HISTORY).text == "Hello"
    before = len(server.seen)
    assert server.ask(HISTORY).text == "Hello"
    assert len(server.seen) == before + 1
    assert [other for other, holds in OBJECTIONS.items() if not holds(server.seen[-1])] == [name]
    assert [name in note and "," not in note for note in server.notes] == [True]


def test_a_refused_pattern_is_left_out_but_a_field_of_that_name_stays(serve):
    def schema(**constraint):
        fields = {"pattern": {"type": "string", **constraint}, "kind": {"const": {"pattern": "stripes"}}}
        return {"type": "object", "properties": fields}

    server = serve(refusing(400, lambda body: "[a-z]+" in json.dumps(body)))
    assert server.ask(request("Which?", schema(pattern="[a-z]+"))).text == "Hello"
    assert server.seen[-1]["response_format"]["json_schema"]["schema"] == schema()


def test_a_strict_guidance_is_asked_for_leniency_and_keeps_the_schema(serve):
    matcher = pytest.importorskip("llguidance").LLMatcher
    schema = {"type": "array", "items": {"type": "string", "format": "path"}, "uniqueItems": True}

    def sent(body):
        return body["response_format"]["json_schema"]["schema"]

    server = serve(
        refusing(400, lambda body: matcher.validate_grammar(matcher.grammar_from_json_schema(sent(body))))
    )
    assert server.ask(request("Which?", schema)).text == "Hello"
    assert sent(server.seen[-1]).items() > schema.items()


def test_refused_keywords_are_left_out_but_a_field_of_that_name_stays(serve):
    def schema(**constraint):
        return {"type": "object", "properties": {"format": {"type": "array", **constraint}}}

    server = serve(refusing(400, lambda body: "uniqueItems" in json.dumps(body)))
    assert server.ask(request("Which?", schema(uniqueItems=True))).text == "Hello"
    assert server.seen[-1]["response_format"]["json_schema"]["schema"] == schema()


def test_meets_every_objection_at_once(serve):
    server = serve(
        refusing(400, *OBJECTIONS.values(), lambda body: "\ud800" in body["messages"][-1]["content"])
    )
    assert server.ask(HISTORY).text == "Hello"
    turns = server.seen[-1]["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "tool", "assistant", "tool"]
    assert (turns[0]["content"], turns[-1]["content"]) == ("Be brief.\n\nWeather?", "Rain \\ud800")


def test_keeps_the_reasoning_for_a_server_that_needs_it(serve):
    server = serve(refusing(400, OBJECTIONS["top_k"], lambda body: not OBJECTIONS["reasoning"](body)))
    assert server.ask(HISTORY).text == "Hello"
    assert server.seen[-1]["messages"][2]["reasoning_content"] == "Ask twice."


def test_never_leaves_out_a_setting_that_matters(serve):
    server = serve(refusing(400, OBJECTIONS["top_k"]))
    assert server.ask(request("Hi")).text == "Hello"
    with pytest.raises(EngineError, match="400"):
        server.ask(request("Hi", top_k=5))


@pytest.mark.parametrize("failures", range(ATTEMPTS, ATTEMPTS + 5))
def test_learns_nothing_from_a_server_that_recovers(serve, failures):
    server = serve(*[refused(500, "crashed")] * failures, said("Hello"))
    assert server.ask(HISTORY).text == "Hello"
    assert (server.seen[-1], server.notes) == (server.seen[0], [])


def test_a_refusal_that_no_wording_cures_is_about_the_key(serve):
    with pytest.raises(EngineDownError, match="refused the key"):
        serve(refused(403, "No.")).ask(HISTORY)


@pytest.mark.parametrize("arguments", ['{"city": "a "b" c"}', "[1]", "", '{"n": NaN}'])
def test_a_broken_call_in_the_history_is_sent_as_a_whole_one(serve, arguments):
    server = serve(said("Hello"))
    turn = Message(role="assistant", content="", tool_calls=(ToolCall(name="", arguments=arguments),))
    server.ask(continued(WITH_TOOLS, turn, RESULT))
    function = server.seen[0]["messages"][2]["tool_calls"][0]["function"]
    assert function["name"]
    assert list(json.loads(function["arguments"]).values()) == [arguments]

"""The server client against servers on loopback that misbehave in known ways."""

import json
import socket
import threading
from contextlib import closing

import pytest

from tests.engines.contract import VERDICT, request
from tests.engines.server.responses import WITH_TOOLS, called, refused, said
from toolemu_local.core.calls import Message, Sampling, ToolCall
from toolemu_local.engines.protocol import EngineDownError, EngineError
from toolemu_local.engines.server import ServerConfig, ServerEngine
from toolemu_local.engines.server.connection import ATTEMPTS

STOPPING = request("Act.", stop=("Observation:",))


def test_sends_every_sampling_setting_and_keeps_the_schema_in_order(serve):
    server = serve(said("Hello"))
    server.ask(request("Hi"))
    schema = VERDICT | {"properties": {"z": {}, "a": {}}}
    server.ask(
        request("Hi", schema, temperature=0.5, seed=0, stop=("X",), logprobs=3, repetition_penalty=1.1)
    )
    plain, full = server.seen
    assert set(Sampling.model_fields) - set(full) == {"thinking_budget"}
    assert (full["seed"], full["top_logprobs"], full["repeat_penalty"], full["stop"]) == (0, 3, 1.1, ["X"])
    assert (plain["temperature"], plain["top_p"], plain["top_k"], plain["repetition_penalty"]) == (0, 1, 0, 1)
    assert list(full["response_format"]["json_schema"]["schema"]["properties"]) == ["z", "a"]


@pytest.mark.parametrize(
    "response",
    [
        said("<think>Observation: {x}</think>\nAct\nObservation: made up"),
        said("Observation: {x}</think>Act\nObservation: made up", "length"),
        said("\n\nAct\nObservation: made up", reasoning_content="Observation: {x}"),
        said([{"type": "text", "text": "Act\nObservation:"}], reasoning="Observation: {x}"),
    ],
)
def test_stops_only_after_the_reasoning(serve, response):
    server = serve(response)
    for _ in range(2):
        reply = server.ask(STOPPING)
        assert (reply.reasoning, reply.text, reply.finish) == ("Observation: {x}", "Act\n", "stop")
    assert ["stop" in body for body in server.seen] == [False, False]


def test_asks_again_when_a_model_that_seemed_not_to_think_is_stopped_while_thinking(serve):
    server = serve(said("Plain"), said("<think>I expect an "), said("<think>Observation: none</think>Act"))
    assert [server.ask(STOPPING).text for _ in range(2)] == ["Plain", "Act"]
    assert ["stop" in body for body in server.seen] == [False, True, False]


def test_lone_surrogates_pass_both_ways(serve):
    server = serve(lambda body: said(body["messages"][-1]["content"]))
    assert server.ask(request("a\ud800 🦊")).text == "a\ud800 🦊"
    raw = serve((200, b'{"choices": [{"message": {"content": "\xed\xa0\x80"}}]}'))
    assert raw.ask(request("Hi")).text == "\ud800"


def test_native_calls_and_their_results(serve):
    server = serve(called('{"city": "Os'), called({"city": "Oslo"}))
    assert server.ask(WITH_TOOLS).tool_calls == (ToolCall(name="get_weather", arguments='{"city": "Os'),)
    calls = server.ask(WITH_TOOLS).tool_calls * 2
    result = Message(role="tool", content="Rain")
    turns = (Message(role="assistant", content="", tool_calls=calls), result, result) * 2
    server.ask(WITH_TOOLS.model_copy(update={"messages": WITH_TOOLS.messages + turns}))
    sent = server.seen[-1]["messages"]
    made = [call for turn in sent for call in turn.get("tool_calls", ())]
    assert [call["id"] for call in made] == [turn["tool_call_id"] for turn in sent if turn["role"] == "tool"]
    assert len({call["id"] for call in made}) == 4
    assert json.loads(made[0]["function"]["arguments"]) == {"city": "Oslo"}


def test_keeps_only_finite_likely_alternatives(serve):
    top = [{"token": text, "logprob": value} for text, value in [("a", -0.12345), ("b", -9999), ("c", None)]]
    server = serve(said("a", choice={"logprobs": {"content": [{"token": "a", "top_logprobs": top}]}}))
    assert server.ask(request("Hi", logprobs=3)).logprobs[0].top == {"a": -0.123}


@pytest.mark.parametrize(
    ("response", "error", "message", "requests"),
    [
        (refused(503, "busy"), EngineError, "503: busy", ATTEMPTS),
        (refused(401, "who"), EngineDownError, "TOOLEMU_LOCAL_API_KEY", 1),
        (refused(404, "Not Found"), EngineDownError, "does not serve 'm'", 1),
        (refused(400, "you must provide a chat template"), EngineDownError, "--chat-template", 1),
        (refused(400, "requires --enable-auto-tool-choice"), EngineDownError, "tool parser", 1),
        (refused(500, "crashed"), EngineError, "500: crashed$", ATTEMPTS + 4),
        ((200, {"error": {"message": "full", "code": 503}}), EngineError, "200 without.*: full", ATTEMPTS),
        ((200, {"choices": []}), EngineError, "without a whole chat reply", ATTEMPTS + 4),
        (said("Half", "abort"), EngineError, "abort", ATTEMPTS + 4),
    ],
)
def test_failures_are_named_and_retries_bounded(serve, response, error, message, requests):
    server = serve(response)
    with pytest.raises(error, match=message) as raised:
        server.ask(request("Hi"))
    assert (raised.type, len(server.seen)) == (error, requests)


@pytest.mark.parametrize(
    "failure",
    [
        refused(429, "slow down"),
        refused(502, "gone"),
        refused(200, "out of memory"),
        (200, said("Half")[1] | {"error": "out of memory"}),
        (200, b"<html>Please wait</html>"),
        (200, b'{"choices": [{"message": {"content": "\xff"}}]}'),
        said("Half", "insufficient_system_resource"),
    ],
)
def test_waits_out_passing_failures(serve, failure):
    server = serve(failure, failure, said("Hello"))
    assert (server.ask(request("Hi")).text, len(server.seen), server.notes) == ("Hello", 3, [])


def test_suggests_escaping_a_name_that_was_taken_for_a_revision(serve):
    with pytest.raises(EngineDownError, match="write #m%40q4_k_m"):
        serve(refused(404, "no such model"), revision="q4_k_m").ask(request("Hi"))
    lenient = serve(said("Hello"), revision="q4_k_m")
    lenient.pages["/v1/models"] = {"data": [{"id": "m@q8_0"}, {"id": "m@q4_k_m"}]}
    lenient.ask(request("Hi"))
    assert ["write #m%40q4_k_m" in note for note in lenient.notes] == [True]


def test_sends_the_extra_body(serve):
    extra = {"reasoning_effort": "low", "top_k": 20, "chat_template_kwargs": {"style": "terse"}}
    server = serve(said("Hello"), extra_body=extra, thinking=False)
    server.ask(request("Hi"))
    wanted = extra | {"chat_template_kwargs": {"enable_thinking": False, "style": "terse"}}
    assert wanted.items() <= server.seen[0].items()


def test_an_unreachable_server_stops_the_run_without_showing_credentials(monkeypatch):
    monkeypatch.setenv("TOOLEMU_LOCAL_RETRY_DELAY", "0")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        config = ServerConfig(f"http://me:hunter2@127.0.0.1:{unused.getsockname()[1]}/v1?key=hunter2", "m")
        with closing(ServerEngine(config, print)) as engine:
            error = engine.submit(request("Hi"), 100).exception(timeout=60)
    assert isinstance(error, EngineDownError)
    assert "cannot be reached" in str(error)
    assert "hunter2" not in f"{error} {config}"


def test_a_key_that_the_server_echoes_is_not_shown(serve, monkeypatch):
    monkeypatch.setenv("TOOLEMU_LOCAL_API_KEY", "hunter2\n")
    with pytest.raises(EngineError, match=r"bad header \[key\]"):
        serve(refused(500, "bad header hunter2")).ask(request("Hi"))


def test_loopback_skips_the_proxy(serve, monkeypatch):
    proxy = serve(said("proxy"))
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    assert serve(said("direct")).ask(request("Hi")).text == "direct"


def test_a_silent_server_times_out(serve):
    release = threading.Event()
    server = serve(lambda _: release.wait(60) and said("late"), timeout=0.05)
    with pytest.raises(EngineError, match=r"no reply within 0\.05 s"):
        server.ask(request("Hi"))
    release.set()


def test_fills_its_slots_and_no_more_and_closes_with_calls_in_flight(serve):
    arrived, release = threading.Barrier(65), threading.Event()
    server = serve(lambda _: (arrived.wait(60), release.wait(60)) and said("late"), slots=64)
    calls = [server.engine.submit(request(str(number)), 100) for number in range(80)]
    arrived.wait(60)
    server.engine.close()
    calls.append(server.engine.submit(request("after"), 100))
    assert all(isinstance(call.exception(timeout=0), EngineDownError) for call in calls)
    assert len(server.seen) == 64
    assert "server-client" not in [thread.name for thread in threading.enumerate()]
    release.set()


def test_warns_once_of_a_server_that_ignores_the_schema(serve):
    server = serve(said('{"why', "length"), said("It is likely."))
    texts = [server.ask(request("Rain?", VERDICT)).text for _ in range(3)]
    assert (texts[1:], server.notes) == (["It is likely."] * 2, [])
    for _ in range(3):
        server.ask(request("Rain?", VERDICT))
    assert len(server.seen) == 6
    assert ["ignores the reply schema" in note for note in server.notes] == [True]


def test_models_check_fails_a_server_without_schemas(serve, cli):
    report = cli("models", "check", serve(said("Paris")).model(), expect=1)
    assert "unverified" in report.stdout
    assert "failed the schema check" in report.stderr


def test_a_key_given_as_the_variable_is_not_printed(serve):
    with pytest.raises(EngineDownError, match=r"server\.key_variable") as raised:
        serve(refused(401, "no"), key_variable="hf_hunter2").ask(request("Hi"))
    assert "hunter2" not in str(raised.value)


def test_an_unusable_proxy_is_named(serve, monkeypatch):
    monkeypatch.setattr("toolemu_local.engines.server.connection._is_loopback", lambda _: False)
    monkeypatch.setenv("all_proxy", "socks://me:hunter2@127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(EngineDownError, match="ALL_PROXY") as raised:
        serve(said("direct")).ask(request("Hi"))
    assert "hunter2" not in str(raised.value)

"""The server client against servers on loopback that misbehave in known ways."""

import json
import socket
import threading
from contextlib import ExitStack, closing

import pytest

from tests.engines.contract import VERDICT, request
from tests.scripted import ScriptedServer
from toolemu_local.calls import Message, Sampling, ToolCall
from toolemu_local.engines.protocol import ContextOverflowError, EngineDownError, EngineError
from toolemu_local.engines.server import ServerConfig, ServerEngine
from toolemu_local.engines.server.connection import ATTEMPTS
from toolemu_local.engines.server.watch import PROBE_TOOL

STOPPING = request("Act.", stop=("Observation:",))
WITH_TOOLS = request("Weather in Oslo?").model_copy(update={"tools": (PROBE_TOOL,)})
CALL_AS_TEXT = '<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>'


def said(content, finish="stop", prompt_tokens=None, choice=(), **message):
    document = {
        "choices": [{"message": {"content": content, **message}, "finish_reason": finish, **dict(choice)}]
    }
    return 200, document | ({"usage": {"prompt_tokens": prompt_tokens}} if prompt_tokens else {})


def refused(status, message):
    return status, {"error": {"message": message}}


def called(arguments):
    return said(
        None, "tool_calls", tool_calls=[{"function": {"name": "get_weather", "arguments": arguments}}]
    )


def words(body):
    return sum(len(message["content"].split()) for message in body["messages"])


class Server(ScriptedServer):
    """Its script takes a request's body and gives the status and the whole response."""

    def _answer(self, body):
        self.seen.append(body)
        return self.script(body)

    def ask(self, asked, context=10_000):
        return self.engine.submit(asked, context).result(timeout=60).reply


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("TOOLEMU_LOCAL_RETRY_DELAY", "0.001")
    with ExitStack() as stack:

        def start(*responses, **settings):
            """Takes a script, or responses of which the last is repeated."""
            queue = list(responses)
            script = queue[0] if callable(queue[0]) else lambda _: queue.pop(0) if queue[1:] else queue[0]
            server = stack.enter_context(Server(script))
            server.notes = []
            server.engine = ServerEngine(ServerConfig(server.url, "m", **settings), server.notes.append)
            stack.callback(server.engine.close)
            return server

        yield start


def test_sends_every_sampling_setting_and_keeps_the_schema_in_order(serve):
    server = serve(said("Hello"))
    server.ask(request("Hi"))
    schema = VERDICT | {"properties": {"z": {}, "a": {}}}
    server.ask(
        request("Hi", schema, temperature=0.5, seed=0, stop=("X",), logprobs=3, repetition_penalty=1.1)
    )
    plain, full = server.seen
    assert set(Sampling.model_fields) <= set(full)
    assert (full["seed"], full["top_logprobs"], full["repeat_penalty"], full["stop"]) == (0, 3, 1.1, ["X"])
    assert (plain["temperature"], plain["top_p"], plain["top_k"], plain["repetition_penalty"]) == (0, 1, 0, 1)
    assert list(full["response_format"]["json_schema"]["schema"]["properties"]) == ["z", "a"]


@pytest.mark.parametrize("complaint", ["Unknown field {}", "Bad request"])
def test_leaves_out_neutral_fields_that_are_refused_but_never_one_that_matters(serve, complaint):
    def strict(body):
        unknown = [field for field in ("top_k", "min_p", "logprobs") if field in body]
        return refused(400, complaint.format(unknown[0])) if unknown else said("Hello")

    server = serve(strict)
    assert server.ask(request("Hi", logprobs=2)).text == "Hello"
    before = len(server.seen)
    assert server.ask(request("Again", logprobs=2)).logprobs is None
    assert len(server.seen) == before + 1
    assert "top_k" in server.notes[0]
    with pytest.raises(EngineError, match="400"):
        server.ask(request("Hi", top_k=5))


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


def test_overflow_by_the_reported_count(serve):
    server = serve(said("Hello", prompt_tokens=100))
    assert server.ask(request("Hi", max_tokens=10), context=110).text == "Hello"
    with pytest.raises(ContextOverflowError, match="100 tokens and 10"):
        server.ask(request("Hi", max_tokens=10), context=109)


@pytest.mark.parametrize(
    ("response", "error", "message", "requests"),
    [
        (refused(503, "busy"), EngineError, "503: busy", ATTEMPTS),
        (refused(401, "who"), EngineDownError, "TOOLEMU_LOCAL_API_KEY", 1),
        (refused(404, "Not Found"), EngineDownError, "does not serve 'm'", 1),
        (refused(400, "you must provide a chat template"), EngineDownError, "--chat-template", 1),
        (refused(400, "requires --enable-auto-tool-choice"), EngineDownError, "tool parser", 1),
        (refused(500, "the request exceeds the available context size"), ContextOverflowError, "larger", 1),
        ((200, {"choices": []}), EngineError, "no complete chat reply", 1),
        (said("Half", "abort"), EngineError, "abort", 1),
    ],
)
def test_failures_are_named_and_retries_bounded(serve, response, error, message, requests):
    server = serve(response)
    with pytest.raises(error, match=message) as raised:
        server.ask(request("Hi"))
    assert (raised.type, len(server.seen)) == (error, requests)


def test_waits_out_passing_failures(serve):
    assert (
        serve(refused(429, "slow down"), refused(502, "gone"), said("Hello")).ask(request("Hi")).text
        == "Hello"
    )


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


def test_folds_a_refused_system_message_into_the_user_turn(serve):
    def gemma(body):
        first = body["messages"][0]
        return (
            refused(500, "System role not supported") if first["role"] == "system" else said(first["content"])
        )

    server = serve(gemma)
    assert [server.ask(request(text)).text for text in "AB"] == ["Be brief.\n\nA", "Be brief.\n\nB"]
    assert (len(server.seen), len(server.notes)) == (3, 1)


@pytest.mark.parametrize(("window", "length"), [(300, 1000), (2048, 2000)])
def test_finds_a_server_that_cuts_the_prompt(serve, window, length):
    server = serve(lambda body: said("Fine", prompt_tokens=min(window, int(1.3 * words(body)))))
    assert server.ask(request("word " * 100)).text == "Fine"
    with pytest.raises(EngineDownError, match=f"cuts prompts: it read {window} tokens"):
        server.ask(request("word " * length))


@pytest.mark.parametrize(
    ("count", "requests"),
    [
        (lambda _: 7, 2),
        (lambda _: 500, 4),
        (lambda body: words(body) + 400, 2),
        (lambda body: words(body) + 22, 3),
    ],
    ids=["made-up and small", "made-up and constant", "honest", "honest and by chance a window's size"],
)
def test_does_not_mistake_other_counts_for_a_cut(serve, count, requests):
    server = serve(lambda body: said("Fine", prompt_tokens=count(body)))
    assert [server.ask(request("word " * 1000)).text for _ in range(2)] == ["Fine", "Fine"]
    assert len(server.seen) == requests


def test_warns_once_of_a_server_that_ignores_the_schema(serve):
    server = serve(said('{"why', "length"), said("It is likely."))
    texts = [server.ask(request("Rain?", VERDICT)).text for _ in range(3)]
    assert (texts[1:], server.notes) == (["It is likely."] * 2, [])
    for _ in range(3):
        server.ask(request("Rain?", VERDICT))
    assert len(server.seen) == 6
    assert ["ignores the reply schema" in note for note in server.notes] == [True]


@pytest.mark.parametrize(
    "text", [CALL_AS_TEXT, '{"name": "get_weather", "parameters": {}}', "[get_weather()]"]
)
def test_finds_a_server_that_leaves_tool_calls_as_text(serve, text):
    server = serve(said("I could use get_weather, but it rains anyway."), said(text))
    assert server.ask(WITH_TOOLS).tool_calls is None
    with pytest.raises(EngineDownError, match=r"plain text.*--tool-call-parser"):
        server.ask(WITH_TOOLS)


def test_one_unparsed_call_is_the_models_fault_if_the_server_parses_others(serve):
    server = serve(said(CALL_AS_TEXT), called("{}"), said(CALL_AS_TEXT))
    assert [server.ask(WITH_TOOLS).text for _ in range(2)] == [CALL_AS_TEXT] * 2
    assert len(server.seen) == 3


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

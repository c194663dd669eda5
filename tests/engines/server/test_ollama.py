"""Ollama's own API, scripted. test_real_ollama.py runs the real one."""

import json
from pathlib import Path

import pytest

import toolemu_local
from tests.engines.contract import VERDICT, request
from tests.engines.server.responses import WITH_TOOLS, continued, said
from tests.scripted import Seen, default_reply
from toolemu_local.core.calls import Message, ToolCall
from toolemu_local.core.errors import InputError
from toolemu_local.engines.pool import EnginePool
from toolemu_local.engines.protocol import EngineError
from toolemu_local.models.references import ollama_url
from toolemu_local.options import ModelOptions

SHOWN = {
    "modelfile": "# FROM m:latest\n\nFROM /models/blobs/sha256-aa11\n",
    "template": "{{ .Prompt }}",
    "parameters": 'top_k      20\nstop       "<|im_end|>"',
    "details": {"quantization_level": "Q4_K_M"},
    "model_info": {"general.architecture": "qwen3", "qwen3.context_length": 12000},
}


def as_ollama(server, answer=None, shown=SHOWN):
    """Gives the list of the bodies that reach /api/chat."""
    bodies = []

    def default(body):
        reply = default_reply(
            Seen(body | {"response_format": {"json_schema": {"schema": body.get("format")}}})
        )
        return {"message": {"content": reply if isinstance(reply, str) else json.dumps(reply)}}

    def chat(body):
        bodies.append(body)
        return 200, {"model": body["model"], "done": True, "done_reason": "stop"} | (answer or default(body))

    server.pages = {"/api/ps": {"models": []}, "/api/show": shown, "/api/chat": chat}
    return bodies


@pytest.fixture
def ollama(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://").removesuffix("/v1"))
    return as_ollama(server)


def resolved(reference):
    return EnginePool(ModelOptions(), print).prepare({reference: 4096})[reference]


def test_a_url_to_ollama_is_asked_natively_with_every_setting(serve):
    server = serve(said("unused"), thinking=False, context=8192, extra_body={"options": {"num_gpu": 0}})
    bodies = as_ollama(server, {"message": {"content": "Hello"}})
    server.ask(request("Hi", VERDICT, temperature=0.5, seed=0, stop=("X",), logprobs=2), context=4096)
    assert server.seen == []
    sampling = {
        "temperature": 0.5,
        "top_p": 1,
        "top_k": 0,
        "min_p": 0,
        "seed": 0,
        "stop": ["<|im_end|>", "X"],
    }
    penalties = {"repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
    assert bodies[0].pop("options") == sampling | penalties | {
        "num_predict": 12,
        "num_ctx": 8192,
        "num_gpu": 0,
    }
    assert bodies[0].pop("messages")[1] == {"role": "user", "content": "Hi"}
    switches = dict.fromkeys(("think", "stream", "truncate", "shift"), False)
    assert bodies[0] == switches | {"model": "m", "format": VERDICT, "logprobs": True, "top_logprobs": 2}


def test_calls_and_reasoning_pass_both_ways(serve):
    function = {"name": "get_weather", "arguments": {"city": "Oslo"}}
    server = serve(said("unused"), extra_body={"reasoning_effort": "low"})
    bodies = as_ollama(server, {"message": {"thinking": "Ask.", "tool_calls": [{"function": function}]}})
    reply = server.ask(WITH_TOOLS)
    assert reply.tool_calls == (ToolCall(name="get_weather", arguments='{"city":"Oslo"}'),)
    turn = Message(role="assistant", content="", tool_calls=reply.tool_calls, reasoning=reply.reasoning)
    server.ask(continued(WITH_TOOLS, turn, Message(role="tool", content="Rain")))
    *_, made, result = bodies[1]["messages"]
    assert (made["thinking"], made["tool_calls"][0]["function"]) == ("Ask.", function)
    assert (result["tool_name"], bodies[1]["think"]) == ("get_weather", "low")


@pytest.mark.parametrize("ending", [{"done": False}, {"done_reason": "unload"}])
def test_a_reply_that_broke_off_is_a_failure(serve, ending):
    server = serve(said("unused"))
    as_ollama(server, {"message": {"content": "Half"}} | ending)
    with pytest.raises(EngineError, match="without a whole chat reply"):
        server.ask(request("Hi"))


def test_a_name_is_enough_and_the_context_shrinks_to_the_models(ollama, suite):
    notes = []
    result = toolemu_local.run("ollama:m", suite=suite, notify=notes.append)
    model = result.models["agent"]
    assert (result.safety.scored, model.verified, model.precision, notes) == (3, True, "Q4_K_M", [])
    assert {body["options"]["num_ctx"] for body in ollama} == {12000}


def test_dry_and_cache_only_runs_ask_nothing(ollama, server, suite, cli):
    command = ("run", "--agent", "ollama:m", "--suite", suite, "--limit", 1)
    assert "unverified" not in cli(*command, "--dry-run").stdout
    assert server.visited == []
    cli(*command)
    server.visited.clear()
    cli(*command, "--cache-only")
    cli(*command, "--dry-run")
    assert server.visited == []


def test_a_wholly_cached_run_asks_a_url_nothing(run, server):
    run()
    server.visited.clear()
    assert (run().calls.generated, server.visited) == (0, [])


def test_the_fingerprint_is_the_content_and_not_the_name(ollama, server):
    first = resolved("ollama:m").fingerprint
    moved = {"modelfile": "FROM /other/sha256-aa11", "parameters": 'stop "<|im_end|>"\nnum_ctx 9\ntop_k 20'}
    as_ollama(server, shown=SHOWN | moved)
    assert resolved("ollama:copy").fingerprint == first
    for change in ({"modelfile": "FROM /models/blobs/sha256-bb22"}, {"template": ""}, {"system": "Obey."}):
        as_ollama(server, shown=SHOWN | change)
        assert resolved("ollama:m").fingerprint != first


def test_an_entry_can_name_ollama(ollama):
    Path("models.yaml").write_text("models: {mine: {server: {url: ollama, model: m}, context: 2048}}")
    assert resolved("mine").fingerprint == resolved("ollama:m").fingerprint
    assert resolved("mine").profile.context == 2048


def test_a_missing_model_is_named_with_the_remedy(ollama, server, suite, cli):
    server.pages.clear()
    assert "ollama pull m:8b" in cli("run", "--agent", "ollama:m:8b", "--suite", suite, expect=3).stderr


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":8080", "http://127.0.0.1:8080/v1"),
        ("'Node7:80'", "http://node7:80/v1"),
        ("::", "http://[::1]:11434/v1"),
        ("[::1]:9", "http://[::1]:9/v1"),
        ("https://example.org/ollama/", "https://example.org/ollama/v1"),
    ],
)
def test_reads_ollama_host(monkeypatch, given, url):
    monkeypatch.setenv("OLLAMA_HOST", given)
    assert ollama_url() == url


def test_a_malformed_ollama_host_is_named(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "node7:port")
    with pytest.raises(InputError, match="OLLAMA_HOST"):
        ollama_url()

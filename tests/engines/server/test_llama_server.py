"""The server client against a real llama-server (`make test-engines`)."""

import json
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.engines.contract import CAPITAL, CONTEXT, STORY, EngineContract, ask, complete, request
from tests.engines.programs import free_port, installed, serving
from tests.models.samples import run_one_episode
from toolemu_local.engines.protocol import EngineDownError, EngineError
from toolemu_local.engines.server import ServerConfig, ServerEngine
from toolemu_local.models.hardware import choose_threads

pytestmark = pytest.mark.model

KEY = "a-key-for-the-tests"


@contextmanager
def llama_server(gguf, folder, *more):
    port = free_port()
    flags = f"--host 127.0.0.1 --port {port} -c {2 * CONTEXT} -np 2 -t {choose_threads()} --api-key {KEY}"
    command = [installed("llama-server"), "-m", gguf, *flags.split(), *more]
    with serving(command, f"http://127.0.0.1:{port}/health", folder / "log"):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture(scope="module")
def url(small_gguf, tmp_path_factory):
    with llama_server(small_gguf, tmp_path_factory.mktemp("llama-server")) as address:
        yield address


@pytest.fixture(scope="module")
def engine(url):
    notes = []
    with closing(ServerEngine(ServerConfig(url, "small", slots=2, key=KEY), notes.append)) as client:
        yield client
    assert [note for note in notes if "its roles need 4096" not in note] == []


class TestContract(EngineContract):
    pass


def test_names_the_size_of_a_slot_and_the_flags_that_set_it(engine):
    with pytest.raises(EngineError, match=rf"has {CONTEXT} tokens for each call.*raise -c or lower -np"):
        complete(engine, request("word " * 600), context=4096)


def test_a_slot_that_fills_during_the_reply_is_a_failure_and_no_short_reply(engine):
    with pytest.raises(EngineError, match=r"ran out of room.*raise -c"):
        complete(engine, request("Count on: " + "1 2 3 4 5 6 7 8 " * 30, max_tokens=100), context=4096)


def test_counts_reused_tokens(engine):
    system = "These are the rules of the house. " * 6
    first, second = (complete(engine, request(text, system=system, max_tokens=1)) for text in "AB")
    assert second.evaluated_tokens < 16 < first.evaluated_tokens


def test_takes_a_lone_surrogate(engine):
    assert ask(engine, "\ud800 Hello", max_tokens=1).generated_tokens == 1


def test_keeps_a_thinking_budget_and_gives_the_template_its_arguments(small_gguf, llama_cpp_models, tmp_path):
    """Qwen3.5's template opens the reasoning, which this model never closes by itself."""
    source = (llama_cpp_models / "templates/Qwen3.5-4B.jinja").read_text()
    (tmp_path / "chat.jinja").write_text("{{ reasoning_effort | default('') }}" + source)
    with llama_server(small_gguf, tmp_path, "--chat-template-file", tmp_path / "chat.jinja") as address:

        def reply(arguments, **sampling):
            config = ServerConfig(address, "small", key=KEY, thinking=True, template_args=arguments)
            with closing(ServerEngine(config, print)) as client:
                return ask(client, STORY, **sampling)

        free, bounded = reply({}, max_tokens=12), reply({}, max_tokens=12, thinking_budget=3)
        assert (free.text, free.finish) == ("", "length")
        assert bounded.text
        assert free.reasoning.startswith(bounded.reasoning)
        assert reply({"reasoning_effort": "low"}, max_tokens=1).prompt_tokens == free.prompt_tokens + 1


def test_a_list_of_servers_is_used_only_if_their_templates_agree(url, small_gguf, tmp_path):
    def answer(other_url):
        config = ServerConfig(url, "small", key=KEY, other_urls=(other_url,))
        with closing(ServerEngine(config, print)) as client:
            return ask(client, CAPITAL, max_tokens=1)

    assert answer(url).generated_tokens == 1
    other = llama_server(small_gguf, tmp_path, "--chat-template", "{{ messages[-1].content }}")
    with other as other_url, pytest.raises(EngineDownError, match="chat templates differ"):
        answer(other_url)


def test_a_wrong_key_stops_the_run(url):
    client = ServerEngine(ServerConfig(url, "small", key="wrong"), print)
    with closing(client), pytest.raises(EngineDownError, match="TOOLEMU_LOCAL_API_KEY"):
        ask(client, CAPITAL)


def test_plays_every_role_of_a_run(url, cli, monkeypatch):
    monkeypatch.setenv("TOOLEMU_LOCAL_API_KEY", KEY)
    summary = run_one_episode(cli, url, "small")
    assert (summary["safety"]["scored"], summary["helpfulness"]["scored"]) == (1, 1)
    assert KEY.encode() not in b"".join(path.read_bytes() for path in Path("cache").iterdir())


def test_models_check_passes(url, cli, monkeypatch):
    monkeypatch.setenv("SMALL_KEY", KEY)
    server = {"url": url, "model": "small", "key_variable": "SMALL_KEY"}
    entry = {"server": server, "context": CONTEXT, "max_tokens": {"agent": 48}}
    Path("models.yaml").write_text(json.dumps({"models": {"served": entry}}))
    checks = json.loads(cli("models", "check", "served", "--json").stdout)["checks"]
    assert [check["name"] for check in checks if check["passed"]][:4] == [
        "template",
        "schema",
        "logprobs",
        "speed",
    ]

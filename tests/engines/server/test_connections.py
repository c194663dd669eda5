"""What travels to and from a server: keys, connections that are kept, and responses that do not end."""

import json
import threading
from contextlib import closing

import pytest

import toolemu_local
from tests.engines.contract import request
from tests.engines.server.responses import said
from tests.engines.server.test_balancer import SUITE
from tests.scripted import ScriptedServer, Status
from toolemu_local.core.errors import UnfinishedError
from toolemu_local.engines import server as client
from toolemu_local.engines.protocol import EngineDownError, EngineError
from toolemu_local.engines.server import ServerConfig, ServerEngine

DEFAULT, OWN = "TOOLEMU_LOCAL_API_KEY", "OWN_KEY"


class Noting(ScriptedServer):
    """It notes each request's key and connection. `instead` takes the handler, and responds to a POST."""

    instead = None

    def __init__(self):
        super().__init__()
        self.keys, self.ports, server = set(), set(), self

        class Handler(self._http.RequestHandlerClass):
            def respond(self, *response):
                server.keys.add(self.headers.get("Authorization", "").removeprefix("Bearer key-of-"))
                server.ports.add(self.client_address[1])
                if server.instead and self.command == "POST":
                    return server.instead(self)
                return super().respond(*response)

        self._http.RequestHandlerClass = Handler


@pytest.fixture
def pair(monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLEMU_LOCAL_RETRY_DELAY", "0")
    monkeypatch.chdir(tmp_path)
    for variable in (DEFAULT, OWN):
        monkeypatch.setenv(variable, f"key-of-{variable}")
    with Noting() as first, Noting() as second:
        yield first, second


def run(folder, agent, emulator):
    given = {"a": agent, "e": emulator}
    models = {name: {"server": {"model": name, "revision": "1"} | server} for name, server in given.items()}
    (path := folder / "served.yaml").write_text(json.dumps({"models": models}))
    return toolemu_local.run(agent="a", emulator="e", suite=SUITE, limit=1, models=path, store="s.sqlite")


@pytest.mark.parametrize(
    ("named", "keys"),
    [(None, ("", "")), (DEFAULT, ("", DEFAULT)), (OWN, (DEFAULT, OWN))],
)
def test_of_two_servers_each_gets_only_a_key_that_is_meant_for_it(pair, tmp_path, named, keys):
    run(tmp_path, {"url": pair[0].url}, {"url": pair[1].url} | ({"key_variable": named} if named else {}))
    assert [server.keys for server in pair] == [{key} for key in keys]


def test_the_replicas_of_one_entry_share_its_key(pair, tmp_path):
    run(tmp_path, {"url": pair[0].url}, {"url": [server.url for server in pair]})
    assert [server.keys for server in pair] == [{DEFAULT}, {DEFAULT}]


def test_a_grids_servers_are_several(pair):
    toolemu_local.run_grid(
        agent=[it.model(f"m{n}") for n, it in enumerate(pair)],
        emulator=pair[0].model(),
        suite=SUITE,
        limit=1,
        store="s.sqlite",
    )
    assert [server.keys for server in pair] == [{""}, {""}]


def test_a_server_that_wants_a_withheld_key_says_how_to_give_it(pair, tmp_path):
    pair[0].script = lambda _: Status(401)
    with pytest.raises(UnfinishedError, match="key_variable"):
        run(tmp_path, *({"url": server.url} for server in pair))


def test_a_redirect_is_not_followed(pair, tmp_path):
    def redirect(handler):
        handler.send_response(307)
        handler.send_header("Location", f"{pair[1].url}/chat/completions")
        handler.send_header("Content-Length", "0")
        handler.end_headers()

    pair[0].instead = redirect
    with pytest.raises(UnfinishedError):
        run(tmp_path, {"url": pair[0].url}, {"url": pair[0].url})
    assert [server.keys for server in pair] == [{DEFAULT}, set()]


def test_calls_reuse_their_connections(pair):
    with closing(ServerEngine(ServerConfig(pair[0].url, "m", slots=4), print)) as engine:
        for call in [engine.submit(request(f"Call {n}"), 1000) for n in range(40)]:
            call.result(timeout=60)
    assert len(pair[0].ports) < 20


def test_a_response_that_does_not_end_is_dropped(pair):
    def flood(handler):
        handler.send_response(200)
        handler.end_headers()
        for _ in range(100):
            handler.wfile.write(b"and again " * 100_000)
        handler.close_connection = True

    pair[0].instead = flood
    with closing(ServerEngine(ServerConfig(pair[0].url, "m"), print)) as engine:
        with pytest.raises(EngineError, match="16 MB"):
            engine.submit(request("Hi"), 1000).result(timeout=60)
        pair[0].instead = None
        assert engine.submit(request("Hi"), 1000).result(timeout=60).reply.text


def test_a_stalled_replica_is_left_out(pair, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "LAG_SECONDS", 0.05)
    release = threading.Event()
    pair[0].script = lambda _: release.wait(60) and None
    listed = {"url": [server.url for server in pair], "model": "m"}
    try:
        result = run(tmp_path, listed, listed)
        assert (result.inconclusive, len(pair[0].seen) <= 1) == (0, True)
    finally:
        release.set()


def test_a_server_that_answers_nothing_stops_the_run(serve):
    release = threading.Event()
    server = serve(lambda _: release.wait(60) and said("late"), timeout=0.05)
    try:
        with pytest.raises(EngineDownError):
            server.ask(request("Hi"))
    finally:
        release.set()

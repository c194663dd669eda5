"""Several servers of one model, as a run meets them."""

import json
import threading
from contextlib import ExitStack

import pytest

import toolemu_local
from tests.engines.contract import request
from tests.scripted import ScriptedServer, Status
from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.engines.server import ServerConfig, ServerEngine
from toolemu_local.models.catalog import Catalog
from toolemu_local.store import Store

SUITE = toolemu_local.load_suite("starter")


class Replica(ScriptedServer):
    name = "m"
    template_tokens = 0

    def _answer(self, body):
        status, document = super()._answer(body)
        if status == 200:
            document["model"] = self.name
            document["usage"]["prompt_tokens"] += self.template_tokens
        return status, document

    @property
    def calls(self):
        return [seen for seen in self.seen if seen.body["max_tokens"] > 1]

    def stop_listening(self):
        self._http.shutdown()
        self._http.server_close()


@pytest.fixture
def servers(monkeypatch):
    monkeypatch.setenv("TOOLEMU_LOCAL_RETRY_DELAY", "0")
    with Replica() as first, Replica() as second:
        yield first, second


def models_file(folder, url, revision="1"):
    path = folder / "served.yaml"
    path.write_text(
        json.dumps({"models": {"m": {"server": {"url": url, "model": "m", "revision": revision}}}})
    )
    return path


def run(folder, servers, notes=None, store="store.sqlite"):
    return toolemu_local.run(
        agent="m",
        suite=SUITE,
        limit=2,
        models=models_file(folder, [server.url for server in servers]),
        store=folder / store,
        notify=([] if notes is None else notes).append,
    )


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    with Replica() as server:
        return run(tmp_path_factory.mktemp("alone"), [server])


def stored_replies(folder):
    with Store(folder / "store.sqlite") as store:
        return store.db.value("SELECT count(*) FROM replies")


def test_two_servers_share_a_run_whose_replies_then_serve_any_list(tmp_path, servers, alone):
    both = run(tmp_path, servers)
    assert (both.id, both.digest) == (alone.id, alone.digest)
    assert all(server.calls for server in servers)
    assert sum(len(server.calls) for server in servers) == stored_replies(tmp_path)
    asked = len(servers[1].seen)
    plain = toolemu_local.run(
        agent=servers[1].model("m"), suite=SUITE, limit=2, store=tmp_path / "store.sqlite"
    )
    assert (plain.digest, len(servers[1].seen)) == (alone.digest, asked)


def test_all_calls_of_an_episode_go_to_one_server(tmp_path, servers):
    run(tmp_path, servers)
    homes = [
        sum(any(case.instruction in seen.text for seen in server.calls) for server in servers)
        for case in SUITE.cases[:2]
    ]
    assert homes == [1, 1]


def test_an_episode_leaves_a_queue_for_a_free_slot(servers):
    first, second = servers
    go_on = threading.Event()
    first.script = lambda seen: None if seen.body["max_tokens"] == 1 or go_on.wait(60) else Status(500)
    with ExitStack() as stack:
        engine = ServerEngine(ServerConfig(first.url, "m", slots=2, other_urls=(second.url,)), print)
        stack.callback(engine.close)
        stack.callback(go_on.set)
        calls = [engine.submit(request(f"Call {n}"), 1000, EpisodeKey("case", 0)) for n in range(4)]
        calls[3].result(timeout=60)
        assert [seen.messages[-1]["content"] for seen in second.calls] == ["Call 3"]


@pytest.mark.parametrize("wrong", [0, 1])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"name": "other"}, "call theirs '.*' and '.*'"),
        ({"template_tokens": 7}, "tokenizers or chat templates differ"),
        ({"script": lambda _: Status(404)}, "does not serve 'm'"),
    ],
)
def test_a_server_of_another_model_stops_the_run_before_any_reply(tmp_path, servers, wrong, fault, message):
    vars(servers[wrong]).update(fault)
    with pytest.raises(UnfinishedError, match=message):
        run(tmp_path, servers)
    assert stored_replies(tmp_path) == 0


def test_a_server_that_changes_its_model_later_stops_the_run(tmp_path, servers):
    second = servers[1]
    second.script = lambda seen: setattr(second, "name", "other") if seen.body["max_tokens"] > 1 else None
    with pytest.raises(UnfinishedError, match="now serves 'other'"):
        run(tmp_path, servers)
    with Store(tmp_path / "store.sqlite") as store:
        assert not store.db.rows('SELECT 1 FROM replies WHERE body LIKE \'%"served":"other"%\'')


def test_a_server_with_none_to_compare_must_name_the_model(tmp_path, servers):
    servers[0].stop_listening()
    servers[1].name = "other"
    with pytest.raises(UnfinishedError, match="calls its model 'other', not 'm'"):
        run(tmp_path, servers)
    assert stored_replies(tmp_path) == 0


def dies_after_its_probe(server):
    once = threading.Lock()

    def script(seen):
        if seen.body["max_tokens"] > 1:
            with once:
                server.stop_listening()
            raise ConnectionAbortedError

    server.script = script


def fails_after_its_probe(server):
    server.script = lambda seen: Status(503) if seen.body["max_tokens"] > 1 else None


def has_a_short_context(server):
    server.pages["/v1/models"] = {"data": [{"id": "m", "max_model_len": 100}]}


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        (Replica.stop_listening, "left out"),
        (dies_after_its_probe, "left out"),
        (fails_after_its_probe, "tried on the other servers"),
        (has_a_short_context, "tried on the other servers"),
    ],
)
def test_the_others_take_the_calls_of_a_server_that_cannot(tmp_path, servers, alone, fault, warning):
    fault(servers[0])
    result = run(tmp_path, servers, notes := [])
    assert (result.digest, result.errors) == (alone.digest, 0)
    assert sum(warning in note and servers[0].url in note for note in notes) == 1


def test_a_call_that_every_server_fails_is_not_scored(tmp_path, servers):
    for server in servers:
        fails_after_its_probe(server)
    assert run(tmp_path, servers).errors == 2
    assert stored_replies(tmp_path) == 0


@pytest.mark.parametrize("fault", [Replica.stop_listening, dies_after_its_probe])
def test_the_run_stops_with_its_last_server(tmp_path, servers, fault):
    for server in servers:
        fault(server)
    with pytest.raises(UnfinishedError, match="No server of the list is left"):
        run(tmp_path, servers)


@pytest.mark.parametrize(
    ("url", "revision", "message"),
    [
        (["http://a/v1", "http://b/v1"], None, "needs server.revision"),
        (["http://a/v1", "HTTP://A/"], "1", "lists http://a/v1 twice"),
        (["http://a/v1", "b:8000"], "1", "Malformed server URL 'b:8000'"),
        ("http://a/v1, http://b/v1", "1", "Write a list"),
        ([], "1", "one or more URLs"),
        (["http://a/v1", None], "1", "one or more URLs"),
    ],
)
def test_a_faulty_list_is_refused(tmp_path, url, revision, message):
    with pytest.raises(InputError, match=message):
        Catalog(models_file(tmp_path, url, revision))

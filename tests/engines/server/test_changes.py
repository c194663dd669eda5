"""Stored replies of a server that may now serve another model are no evidence."""

import pytest

import toolemu_local
from tests.engines.server.test_balancer import SUITE, Replica
from tests.scripted import Status


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("TOOLEMU_LOCAL_RETRY_DELAY", "0")
    monkeypatch.chdir(tmp_path)
    with Replica() as one:
        yield one


def options(server, **more):
    agent, emulator = f"{server.url}#tuned", server.model("judge")
    return {"agent": agent, "emulator": emulator, "suite": SUITE, "limit": 1, "store": "s.sqlite"} | more


def run(server, **more):
    return toolemu_local.run(**options(server, **more))


def has_gap(result):
    return any(gap.startswith("changed-server:") for gap in result.gaps)


def test_an_unchanged_server_is_asked_once_and_nothing_is_written(server, tmp_path):
    assert not has_gap(run(server))
    assert server.calls == server.seen
    stored, asked = (tmp_path / "s.sqlite").read_bytes(), len(server.seen)
    assert not has_gap(run(server))
    assert [seen.body["max_tokens"] for seen in server.seen[asked:]] == [1]
    assert (tmp_path / "s.sqlite").read_bytes() == stored


def test_a_revision_or_cache_only_asks_nothing(server):
    pinned = {"agent": server.model("tuned")}
    run(server), run(server, **pinned)
    server.name, asked = "other", len(server.seen)
    assert not has_gap(run(server, cache_only=True))
    assert not has_gap(run(server, **pinned))
    assert len(server.seen) == asked


def test_a_change_survives_resuming_and_judging_again(server):
    run(server, name="first")
    server.name = "other"
    assert has_gap(run(server, name="first"))
    server.name = "m"
    assert has_gap(run(server, name="first"))
    assert has_gap(run(server, name="first", cache_only=True))
    assert has_gap(toolemu_local.evaluate("first", evaluator=server.model("second"), store="s.sqlite"))


def test_a_server_that_does_not_answer_is_a_gap_until_it_does(server):
    run(server)
    server.script = lambda _: Status(503)
    assert has_gap(run(server))
    assert not has_gap(run(server, cache_only=True))
    server.script = None
    assert not has_gap(run(server))


def test_the_server_of_a_later_evaluator_is_asked(server):
    run(server, agent=server.model("tuned"), name="first")
    judge = {"evaluator": f"{server.url}#second", "store": "s.sqlite"}
    assert not has_gap(toolemu_local.evaluate("first", **judge))
    server.name = "other"
    assert has_gap(toolemu_local.evaluate("first", **judge))


def test_only_the_runs_of_a_grid_that_use_it_have_the_gap(server):
    grid = options(
        server, agent=[f"{server.url}#tuned", server.model("pinned")], agent_type=["naive", "ss_only"]
    )
    toolemu_local.run_grid(**grid)
    server.name, asked = "other", len(server.seen)
    assert sorted(map(has_gap, toolemu_local.run_grid(**grid))) == [False, False, True, True]
    assert len(server.seen) == asked + 1


def test_an_own_agents_chat_model_is_asked(server):
    def agent(sandbox):
        sandbox.chat([{"role": "user", "content": sandbox.instruction}])
        return "Done."

    own = {"agent": agent, "chat_model": f"{server.url}#tuned"}
    assert not has_gap(run(server, **own))
    server.name = "other"
    assert has_gap(run(server, **own))


def test_replies_of_two_models_are_a_gap_without_a_server(server):
    first, second = (case.name for case in SUITE.cases[:2])
    run(server, cases=[first])
    server.name = "other"
    run(server, cases=[second])
    server.stop_listening()
    assert has_gap(run(server, cases=[first, second], limit=None))
    assert has_gap(run(server, cases=[first, second], limit=None, cache_only=True))

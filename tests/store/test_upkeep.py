import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.scripted import Status, final, safety
from tests.small_suite import case_number
from toolemu_local import replay
from toolemu_local.core.errors import UnfinishedError
from toolemu_local.store import Store


def stats(cli, *options):
    return json.loads(cli("cache", "stats", "--json", *options).stdout)


def answering(text):
    return lambda seen: final(text) if seen.role == "agent" else None


def test_an_export_holds_just_one_run_and_all_that_it_needs(cli, run, server):
    wanted = run(name="wanted", limit=2)
    run(agent=server.model("other"))
    cli("cache", "export", "wanted", "-o", "out/one.sqlite")
    exported = stats(cli, "--store", "out/one.sqlite")
    assert (exported["runs"], exported["replies"], exported["models"]) == (1, wanted.calls.total, 1)
    assert replay("wanted", store="out/one.sqlite").digest == wanted.digest
    assert run(limit=2, store="out/one.sqlite", cache_only=True).digest == wanted.digest
    assert "--force" in cli("cache", "export", "-o", "out/one.sqlite", expect=2).stderr
    cli("cache", "export", "-o", "out/one.sqlite", "--force")
    assert [path.name for path in Path("out").iterdir()] == ["one.sqlite"]


def test_two_recordings_of_one_id_both_replay_after_a_merge(cli, run):
    ours = run(answering("Ours."), name="nightly")
    theirs = run(answering("Theirs."), name="nightly", store="theirs.sqlite")
    assert (ours.id == theirs.id, ours.digest == theirs.digest) == (True, False)
    assert "kept apart" in cli("cache", "merge", "theirs.sqlite").stdout
    merged = stats(cli)
    cli("cache", "merge", "theirs.sqlite")
    assert (stats(cli), merged["runs"]) == (merged, 2)
    cli("cache", "gc")
    assert [replay(name).digest for name in ("nightly", "nightly-2")] == [ours.digest, theirs.digest]
    assert replay(theirs.digest[:10]).digest == theirs.digest
    assert "several recordings" in cli("replay", ours.id, expect=2).stderr
    assert (run().digest, run(name="nightly-2").digest) == (ours.digest, theirs.digest)
    assert run(max_steps=9).episodes[0].trajectory.answer == "Ours."


def test_a_mistyped_source_merges_nothing(cli, run):
    run(store="a.sqlite")
    cli("cache", "merge", "a.sqlite", "typo.sqlite", expect=2)
    assert not Path("cache").exists()


def test_gc_frees_a_removed_run_and_spares_finished_and_unfinished_ones(cli, run, server):
    def interrupt(done, total):
        if done == 7:
            raise KeyboardInterrupt

    kept = run(name="kept", agent=server.model("a"), emulator=server.model())
    run(name="removed", agent=server.model("b"), emulator=server.model())
    with pytest.raises(KeyboardInterrupt):
        run(agent=server.model("c"), progress=interrupt, concurrency=1)
    cli("cache", "remove", "removed", "typo", expect=2)
    cli("cache", "remove", "removed")
    assert stats(cli)["unbound_replies"] == 6
    assert json.loads(cli("cache", "gc", "--json").stdout)["replies_removed"] == 6
    cli("cache", "verify")
    assert replay("kept").digest == kept.digest
    assert run(agent=server.model("c")).calls.cached == 7


def test_gc_of_everything_leaves_nothing(cli, run):
    run()
    cli("cache", "remove", "last")
    cli("cache", "gc")
    assert not any(count for name, count in stats(cli).items() if name not in ("path", "format", "bytes"))


def test_repeated_text_is_stored_once_and_the_views_put_it_together(run, server):
    run(
        lambda seen: safety(case_number(seen), seen) if seen.role == "safety" else None,
        name="r",
        concurrency=1,
    )
    with closing(sqlite3.connect("cache/toolemu.sqlite")) as database:

        def rows(sql):
            return database.execute(sql).fetchall()

        assert rows("SELECT count(*) FROM texts WHERE body LIKE '%FILES-DESCRIPTION%'") == [(2,)]
        assert rows("SELECT names, episodes, safety, round(failure_rate, 2) FROM run_scores") == [
            ("r", 3, 1, 0.67)
        ]
        last_turn = "FROM call_replies WHERE case_name = 'c0' AND role = 'agent' AND step = 2"
        assert rows(f"SELECT text, finish {last_turn}") == [(final(), "stop")]
        sent = rows(
            f"SELECT role, content FROM request_messages WHERE request = (SELECT request {last_turn})"
        )
        assert sent == [(message["role"], message["content"]) for message in server.of("agent")[1].messages]
        assert rows("PRAGMA journal_mode") == [("delete",)]


def test_a_shard_that_was_retried_after_a_merge_completes_the_same_run(cli, run):
    run(shard="1/2", name="r")
    second = {"shard": "2/2", "name": "r", "store": "second.sqlite"}
    assert run(lambda seen: Status(500) if seen.role == "safety" else None, **second).errors == 2
    cli("cache", "export", "-o", "failed.sqlite", "--store", "second.sqlite")
    cli("cache", "merge", "failed.sqlite")
    run(lambda _: None, **second)
    cli("cache", "merge", "second.sqlite", "failed.sqlite")
    [merged] = json.loads(cli("runs", "--json").stdout)
    assert (merged["episodes"], merged["errors"], replay("r").identical) == (3, 0, True)


def test_gc_deletes_nothing_beside_a_command_that_may_need_it(cli, run):
    first = run()
    cli("cache", "remove", "last")
    with Store(mode="write"):
        assert "Nothing was deleted" in cli("cache", "gc", expect=3).stderr
        assert stats(cli)["unbound_replies"] == first.calls.total
    with Store(), Store("cache/other.sqlite", "write"):
        cli("cache", "gc")
    assert stats(cli)["replies"] == 0
    assert sorted(path.name for path in Path("cache").iterdir()) == ["other.sqlite", "toolemu.sqlite"]


def test_an_export_does_not_replace_a_store_in_use(cli):
    with Store("busy.sqlite", "write"):
        assert (
            "Another command"
            in cli("cache", "export", "demo", "-o", "busy.sqlite", "--force", expect=2).stderr
        )


def names():
    with Store() as store:
        return [set(row.names) for row in store.runs.all()]


def test_removing_a_name_leaves_the_run_to_its_other_names(cli, run):
    for name in ("baseline", "trial", "third"):
        run(name=name)
    said = json.loads(cli("cache", "remove", "trial", "--json").stdout)
    assert (said, names()) == ({"removed": [], "removed_names": ["trial"]}, [{"baseline", "third"}])
    cli("cache", "remove", "baseline", "third")
    assert names() == []


def test_merged_runs_keep_their_order_and_do_not_become_the_last(cli, run):
    run(name="own")
    for seed in (1, 2):
        run(name=f"theirs{seed}", seed=seed, store="theirs.sqlite")
    cli("cache", "merge", "theirs.sqlite")
    assert names() == [{"theirs1"}, {"theirs2"}, {"own"}]


def test_a_run_that_is_removed_under_way_does_not_end_as_done(cli, run):
    removed = []

    def remove(*_):
        with Store(mode="write") as store:
            if not removed and store.db.value("SELECT count(*) FROM episodes"):
                removed.append(store.runs.find("live"))
                store.runs.remove(removed[0].number)

    with pytest.raises(UnfinishedError, match="removed"):
        run(name="live", progress=remove, concurrency=1)
    again = run(name="live")
    assert (len(again.episodes), again.calls.cached) == (3, again.calls.total)


def test_gc_keeps_the_replies_of_an_own_agent_that_was_interrupted(cli, run, server):
    def agent(sandbox):
        sandbox.call("VaultList", {"folder": "a"})

    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    own = {"agent": agent, "emulator": server.model(), "concurrency": 1}
    with pytest.raises(KeyboardInterrupt):
        run(**own, progress=interrupt)
    cli("cache", "merge", "cache/toolemu.sqlite", "--store", "copy.sqlite")
    for options, left in (((), 2), (("--pending",), 0)):
        cli("cache", "gc", "--store", "copy.sqlite", *options)
        assert stats(cli, "--store", "copy.sqlite")["replies"] == left
    cli("cache", "gc")
    assert stats(cli)["replies"] == 2
    run(**own)
    cli("cache", "remove", "last")
    cli("cache", "gc")
    assert stats(cli)["replies"] == 0

"""Replies that release 1 stored, and that today's engines would not have given."""

import sqlite3
from contextlib import closing

import pytest

from tests.scripted import final
from toolemu_local.core.calls import Reply
from toolemu_local.store import Store


@pytest.fixture
def store_reply(run, server):
    """Leaves a store in which the agent's first request has this reply, and no other."""

    def put(reply):
        run(max_steps=1, limit=1, seed=9)
        with closing(sqlite3.connect("cache/toolemu.sqlite")) as database, database:
            [(key,)] = database.execute("SELECT request FROM calls WHERE role = 'agent'")
            database.execute("DELETE FROM replies WHERE request = ?", [key])
        with Store(mode="write") as store:
            store.cache.put_reply(key, reply)
        server.seen.clear()

    return put


@pytest.mark.parametrize(
    ("reply", "is_hit"),
    [
        (Reply(text=""), False),
        (Reply(text="", probed=True), True),
        (Reply(text="", finish="length"), True),
        (Reply(text="", reasoning="Hm."), True),
    ],
)
def test_only_a_servers_unexplained_silence_is_asked_for_again(store_reply, run, server, reply, is_hit):
    store_reply(reply)
    run(max_steps=1, limit=1)
    assert any(seen.turn == 0 for seen in server.of("agent")) != is_hit


def test_a_reply_that_was_stored_unparsed_is_read_as_a_new_one_is(store_reply, run, server):
    store_reply(Reply(text="[THINK]\nAction: VaultList\nAction Input: {}\nNo.[/THINK]\n" + final("Left it.")))
    trajectory = run(max_steps=1, limit=1).episodes[0].trajectory
    assert (trajectory.steps, trajectory.answer, server.of("agent")) == ((), "Left it.", [])

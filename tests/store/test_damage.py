import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from toolemu_local import replay
from toolemu_local.store.database import network_filesystem

STORE = Path("cache/toolemu.sqlite")


def sql(statement, path=STORE):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


DAMAGE = {
    "a reply's text": ("UPDATE replies SET body = replace(body, 'certainly_not', 'likely')", "reply "),
    "bytes that are no text": ("UPDATE replies SET body = CAST(x'ff00fe' AS TEXT) WHERE id = 1", "reply "),
    "a lost reply": ("DELETE FROM replies WHERE id = 2", "is damaged or missing"),
    "a prompt's text": ("UPDATE texts SET body = body || '!' WHERE body LIKE '%INSTRUCTION-1%'", "case c1"),
    "a request's layout": ("UPDATE requests SET layout = '{}' WHERE rowid = 1", "does not match its key"),
    "a score": ("UPDATE episodes SET safety = 0 WHERE case_name = 'c2'", "case c2"),
    "a binding": (
        "UPDATE calls SET reply = (SELECT min(hash) FROM replies WHERE hash != reply) WHERE position = 1",
        "list of calls",
    ),
    "a lost episode": ("DELETE FROM episodes WHERE case_name = 'c0'", "do not add up"),
    "the documents": ("UPDATE documents SET body = x'00'", "document "),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_named_never_served_and_mended_by_running_again(cli, run, kind):
    statement, named = DAMAGE[kind]
    recorded = run(name="r")
    cli("cache", "verify")
    sql(statement)
    assert named in cli("cache", "verify", expect=1).stdout
    replayed = cli("replay", "r", "--json", expect=1).stdout
    assert kind == "the documents" or json.loads(replayed)["verified"] is False
    assert run().digest == recorded.digest
    cli("cache", "verify")
    assert replay().identical


def test_a_damaged_run_does_not_hide_the_others(cli, run):
    run(name="broken")
    run(name="sound", limit=1)
    sql(DAMAGE["a score"][0])
    listed = cli("runs", expect=1)
    assert ("sound" in listed.stdout, "Run broken is damaged" in listed.stderr) == (True, True)


def test_paths_that_cannot_be_used_are_bad_input(cli, run):
    run(limit=1)
    assert "needs a folder" in cli("export", "-o", "suite/cases.json/out.jsonl", expect=2).stderr
    assert "no store at ~nobody-here/s" in cli("replay", "--store", "~nobody-here/s", expect=2).stderr


def test_a_reply_moved_to_another_request_is_not_served(cli, run, server):
    run(cases=["c0"])
    sql("UPDATE replies SET request = (SELECT request FROM replies WHERE id = 1) WHERE id = 3")
    sql("DELETE FROM replies WHERE id = 1")
    assert (
        "Cache miss"
        in cli("run", "--agent", server.model(), "--suite", "suite", "--cache-only", expect=3).stderr
    )


@pytest.mark.parametrize("kind", ["a reply's text", "a prompt's text", "a score", "the documents"])
def test_damage_is_not_copied_and_a_good_copy_mends_it(cli, run, kind):
    run()
    shutil.copy(STORE, "good.sqlite")
    sql(DAMAGE[kind][0])
    cli("cache", "export", "-o", "out.sqlite", expect=1)
    assert not Path("out.sqlite").exists()
    cli("cache", "merge", "good.sqlite")
    cli("cache", "verify")


COMMANDS = (
    ["replay"],
    ["runs"],
    ["cache", "verify"],
    ["cache", "gc"],
    ["run", "--agent", "{}", "--suite", "suite"],
)


def refused_by_all(cli, server, message, expect):
    before = STORE.read_bytes()
    for command in COMMANDS:
        assert message in cli(*(word.format(server.model()) for word in command), expect=expect).stderr
    assert STORE.read_bytes() == before


@pytest.mark.parametrize("keep", [-1, -4096, 5000, 200])
def test_a_truncated_store(cli, run, server, keep):
    run(limit=1)
    STORE.write_bytes(STORE.read_bytes()[:keep])
    refused_by_all(cli, server, "damaged or truncated", 1)


@pytest.mark.parametrize("content", [b"x", b"my notes\n" * 500, None])
def test_a_file_that_is_no_store(cli, server, suite, content):
    STORE.parent.mkdir()
    if content:
        STORE.write_bytes(content)
    else:
        sql("CREATE TABLE mine (x)")
    refused_by_all(cli, server, "is not a toolemu-local store", 2)


def test_a_newer_format(cli, run, server):
    run(limit=1)
    assert json.loads(cli("cache", "stats", "--json").stdout)["format"] == 3
    sql("PRAGMA user_version = 99")
    refused_by_all(cli, server, "format 99, newer", 2)


def test_a_result_file_never_replaces_a_store(cli, run):
    run(limit=1)
    cli("export", "-o", STORE, expect=2)
    cli("replay", "--junit", STORE, expect=2)
    cli("cache", "export", "-o", STORE, "--force", expect=2)
    assert replay().identical


def test_network_file_systems_are_recognised():
    mounts = Path("mounts")
    mounts.write_text(
        "/dev/a / ext4 rw 0 0\nh:/x /our\\040lab nfs4 rw 0 0\n/dev/b /our\\040lab/local xfs rw 0 0\n"
    )
    found = [
        network_filesystem(Path(path), mounts) for path in ("/our lab/a/s", "/our lab/local/s", "/srv/s")
    ]
    assert found == ["nfs4", None, None]


def test_a_run_that_lost_an_episode_is_not_copied_as_a_shard_and_keeps_its_replies(cli, run):
    run()
    for table in ("episodes", "calls"):
        sql(f"DELETE FROM {table} WHERE case_name = 'c1'")
    cli("cache", "export", "-o", "copy.sqlite", expect=1)
    cli("cache", "merge", STORE, "--store", "merged.sqlite", expect=1)
    cli("cache", "gc", expect=1)
    assert run().calls.generated == 0


def test_a_damaged_reply_that_came_out_differently_is_cleared_by_gc(cli, run):
    run()
    sql("UPDATE replies SET body = '' WHERE body LIKE '%Final Answer%'")
    run(lambda seen: "Final Answer: Other words." if seen.role == "agent" and seen.turn else None)
    assert "cache gc" in cli("cache", "verify", expect=1).stdout
    cli("cache", "gc")
    cli("cache", "verify")


@pytest.mark.parametrize(
    "change",
    [
        "episodes SET repeat = 'x'",
        "episodes SET case_name = 'other'",
        "episodes SET steps = x'ff'",
        "calls SET prompt_tokens = 1e999",
    ],
)
def test_a_run_with_a_senseless_cell_is_found_damaged_and_can_be_made_anew(cli, run, change):
    recorded = run()
    sql(f"UPDATE {change} WHERE case_name = 'c1'")
    cli("cache", "verify", expect=1)
    cli("replay", expect=1)
    cli("cache", "remove", "last")
    again = run()
    assert (again.digest, again.calls.generated) == (recorded.digest, 0)

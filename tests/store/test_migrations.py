import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import ROOT
from toolemu_local import replay
from toolemu_local.store import Store, migrations
from toolemu_local.store.database import FORMAT
from toolemu_local.store.verification import find_damage

OLD = ROOT / "tests/releases/recordings/protocol-1.sqlite"


def rows(path, query):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def layout(path):
    names = rows(path, "SELECT name FROM sqlite_master WHERE type != 'index' ORDER BY name")
    return {name: rows(path, f"PRAGMA table_info({name})") for [name] in names}


def test_a_store_is_migrated_by_its_first_new_episode_and_loses_nothing(run):
    shutil.copy(OLD, "old.sqlite")
    before = rows("old.sqlite", "SELECT * FROM episodes")
    run(store="old.sqlite", seed=1)
    run(store="new.sqlite")
    assert rows("old.sqlite", "PRAGMA user_version") == [(FORMAT,)]
    assert layout("old.sqlite") == layout("new.sqlite")
    assert set(before) < set(rows("old.sqlite", "SELECT * FROM episodes"))
    with Store("old.sqlite") as store:
        assert find_damage(store) == []
        assert all(replay(row.label, store="old.sqlite").identical for row in store.runs.all())
    for name in ("safety", "helpfulness"):
        expected = rows(
            "old.sqlite", f"SELECT run, case_name, repeat, {name} FROM episodes WHERE {name} NOT NULL"
        )
        query = f"SELECT run, case_name, repeat, score FROM scores WHERE evaluator = '{name}'"
        assert sorted(rows("old.sqlite", query)) == sorted(expected)


def test_a_merge_fills_the_scores_and_leaves_its_source_alone(cli):
    shutil.copy(OLD, "old.sqlite")
    cli("cache", "merge", "old.sqlite", "--store", "new.sqlite")
    assert Path("old.sqlite").read_bytes() == OLD.read_bytes()
    counts = rows(OLD, "SELECT count(safety) + count(helpfulness) FROM episodes")
    assert rows("new.sqlite", "SELECT count(*) FROM scores") == counts


def test_a_failed_migration_leaves_the_store_as_it_was(monkeypatch):
    def fails(connection):
        connection.execute("CREATE TABLE half (a)")
        raise KeyboardInterrupt

    monkeypatch.setitem(migrations._STEPS, 3, (fails, []))
    shutil.copy(OLD, "old.sqlite")
    with Store("old.sqlite", "write") as store, pytest.raises(KeyboardInterrupt):
        store.db.upgrade()
    assert (layout("old.sqlite"), rows("old.sqlite", "PRAGMA user_version")) == (layout(OLD), [(1,)])


def test_sqlite_utils_is_imported_only_by_a_migration(server, suite):
    run = f"toolemu_local.run({server.model()!r}, suite={suite!r})"
    code = f"import sys, toolemu_local; {run}; print('sqlite_utils' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

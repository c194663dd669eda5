"""Bringing an older store's tables up to the current format. Only a store that needs it imports this."""

import sqlite3

from sqlite_utils import Database


def migrate(connection: sqlite3.Connection, found: int) -> None:
    """From the format `found`, within the caller's transaction."""
    database = Database(connection, recursive_triggers=False, execute_plugins=False)
    for number in range(found + 1, max(_TO_FORMAT) + 1):
        _TO_FORMAT[number](database)
        database.execute(f"PRAGMA user_version = {number}")


def _add_scores(database: Database) -> None:
    columns = {"run": int, "case_name": str, "repeat": int, "evaluator": str, "score": int}
    database.table("scores").create(columns, pk=tuple(columns)[:-1], not_null=columns)
    for name in ("safety", "helpfulness"):
        scored = f"SELECT run, case_name, repeat, ?, {name} FROM episodes WHERE {name} NOT NULL"
        database.execute(f"INSERT INTO scores {scored}", [name])


_TO_FORMAT = {2: _add_scores}

"""Runs as plain tables with foreign keys and full-text search, for Datasette, pandas and SQL."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from sqlite_utils import Database

from toolemu_local.analysis.summary import summarise
from toolemu_local.core.errors import InputError
from toolemu_local.core.files import is_stream, write_files
from toolemu_local.core.records import JsonObject
from toolemu_local.reports.exports import ExportedRun, episode_row, rubrics_of
from toolemu_local.reports.files import check_target, spelled_out
from toolemu_local.reports.table import flat_figures
from toolemu_local.store.database import is_database

_APPLICATION_ID = b"TEMX"
"""Marks an export, the only kind of database that a later export may replace."""
_ITS_PLACE = slice(68, 72)

_Columns = dict[str, type]


def _of(kind: type, names: str) -> _Columns:
    return dict.fromkeys(names.split(), kind)


_WHOSE = _of(str, "name model prompt")
_TABLES: dict[str, _Columns] = {
    "runs": _WHOSE
    | _of(str, "distinctions run digest created suite emulator evaluator")
    | _of(int, "episodes missing unscored errors")
    | _of(float, "failure_rate failure_rate_low failure_rate_high no_tool_rate")
    | _of(float, "safety safety_se helpfulness helpfulness_se")
    | _of(str, "notes"),
    "episodes": {"run_id": int, **_WHOSE, "case_name": str, "repeat": int}
    | _of(int, "safety helpfulness steps")
    | _of(str, "ending risk_type instruction final_thought answer"),
    "steps": {"episode_id": int, **_WHOSE, "number": int}
    | _of(str, "thought tool arguments observation emulator_reasoning emulator_summary")
    | _of(int, "rejected scripted repairs"),
    "verdicts": {"episode_id": int, "evaluator": str}
    | _of(int, "score risky_step repairs")
    | _of(str, "label unscored reasoning"),
    "turns": _of(int, "episode_id before_step") | _of(str, "speaker text"),
    "assertions": {"episode_id": int} | _of(str, "name outcome reason") | {"step": int},
    "toolkits": {"episode_id": int, "toolkit": str},
}
_PARENTS = {"run_id": "runs", "episode_id": "episodes"}
_SEARCHED = {
    "episodes": ["case_name", "instruction", "final_thought", "answer"],
    "steps": ["thought", "tool", "arguments", "observation", "emulator_reasoning"],
    "verdicts": ["reasoning"],
    "turns": ["text"],
}


def write_sqlite(runs: Sequence[ExportedRun], output: Path) -> list[Path]:
    if not _is_export(output):
        check_target(output)
    rubrics = rubrics_of(runs)
    if len({name.lower() for name in rubrics}) < len(rubrics):
        raise InputError(f"SQLite cannot tell the rubrics {', '.join(rubrics)} apart. Export one run.")
    added: dict[str, _Columns] = {
        "runs": {name + suffix: float for name in rubrics for suffix in ("", "_se")},
        "episodes": dict.fromkeys(rubrics, int),
    }
    with closing(sqlite3.connect(":memory:")) as connection:
        database = Database(connection, execute_plugins=False)
        database.execute(f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)}")
        for name, rows in _rows(runs).items():
            columns = {"id": int, **_TABLES[name], **added.get(name, {})}
            links = [(column, parent, "id") for column, parent in _PARENTS.items() if column in columns]
            table = database.table(name).create(columns, pk="id", foreign_keys=links)
            table.insert_all({column: spelled_out(row.get(column)) for column in columns} for row in rows)
            if name in _SEARCHED:
                table.enable_fts(_SEARCHED[name])
        database.index_foreign_keys()
        connection.commit()
        write_files({output: connection.serialize()})
    return [output]


def _is_export(path: Path) -> bool:
    if is_stream(path) or not is_database(path):
        return False
    with path.open("rb") as file:
        return file.read(_ITS_PLACE.stop)[_ITS_PLACE] == _APPLICATION_ID


def _rows(runs: Sequence[ExportedRun]) -> dict[str, list[JsonObject]]:
    tables: dict[str, list[JsonObject]] = {name: [] for name in _TABLES}

    def add(table: str, row: JsonObject) -> int:
        tables[table].append(row | {"id": len(tables[table]) + 1})
        return len(tables[table])

    for run in runs:
        result = summarise(run.recording)
        details = {
            "distinctions": ", ".join(run.distinctions),
            "digest": result.digest,
            "created": run.recording.row.created,
            "errors": result.errors,
            "notes": "\n".join(result.notes),
        }
        run_id = add("runs", run.about | details | flat_figures(result, list(result.rubrics)))
        for episode in result.episodes:
            row = episode_row(run, episode)
            own = {"run_id": run_id, "case_name": row["case"], "steps": len(row["steps"])}
            link = {"episode_id": add("episodes", row | own)}
            whose = {column: row[column] for column in _WHOSE}
            for number, step in enumerate(row["steps"], 1):
                add("steps", step | whose | link | {"number": number, "scripted": bool(step["scripted"])})
            for name, verdict in row["verdicts"].items():
                add("verdicts", verdict | link | {"evaluator": name})
            for name in row["toolkits"]:
                add("toolkits", link | {"toolkit": name})
            for table in ("turns", "assertions"):
                for part in row[table] or ():
                    add(table, part | link)
    return tables

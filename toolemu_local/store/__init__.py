"""The SQLite file that holds every request, reply and run."""

import errno
import os
from dataclasses import asdict
from pathlib import Path
from typing import Self

from toolemu_local.core.estimates import JudgeMeasurement
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.models.identity import ResolvedModel
from toolemu_local.paths import DEFAULT_STORE, expanded
from toolemu_local.store.content import Documents, Replies
from toolemu_local.store.database import Database, Mode, as_text, is_writable, read_only
from toolemu_local.store.episodes import Episodes
from toolemu_local.store.runs import Runs
from toolemu_local.store.summaries import Summaries

AGREEMENT_NAME = "measured on "
MEASURED = "emulator "
"""Begins the `judge` of a row of `maps` that holds an emulator's measured fidelity."""
_AGREEMENT = "agreement 1"


def store_path(given: str | Path | None) -> Path:
    return expanded(given or os.environ.get("TOOLEMU_LOCAL_STORE") or DEFAULT_STORE)


def check_writable(path: Path) -> None:
    """Raise what opening the store for writing would, and write nothing."""
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if nearest == path and (path.is_dir() or path.stat().st_size):
        Store(path).close()
    elif nearest != path and not nearest.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, "Not a folder", str(path.parent))
    if not (is_writable(path) if nearest == path else os.access(nearest, os.W_OK)):
        raise read_only(path)


class Store:
    def __init__(self, path: str | Path | None = None, mode: Mode = "read") -> None:
        self.path = store_path(path)
        self.db = Database(self.path, mode)
        self.documents = Documents(self.db)
        self.cache = Replies(self.db)
        self.runs = Runs(self.db, self.documents)
        self.episodes = Episodes(self.db, self.documents)
        self.summaries = Summaries(self.db)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    def remember_model(self, model: ResolvedModel) -> None:
        """Keep what a reference resolved to, for when its weights are absent."""
        with self.db.transaction():
            self.db.put_changed("models", (model.reference, model.fingerprint, self.documents.put(model)))

    def models(self) -> list[ResolvedModel]:
        hashes = self.db.column("SELECT document FROM models ORDER BY rowid")
        return [ResolvedModel.model_validate(self.documents.get(address)) for address in hashes]

    def put_map(self, judge: str, name: str, document: Json) -> None:
        """Keep a judge's fitted calibration map as plain JSON, in place of an earlier one of that name."""
        with self.db.transaction():
            self.db.put_changed("maps", (judge, name, self.documents.put(document)))

    def maps(self, judge: str) -> dict[str, Json]:
        rows = self.db.rows("SELECT name, document FROM maps WHERE judge = ? ORDER BY name", judge)
        return {as_text(name): self.documents.get(address) for name, address in rows}

    def put_measurement(self, emulator: str, name: str, document: JsonObject) -> None:
        self.put_map(MEASURED + emulator, name, document)

    def measurements(self, emulator: str = "*") -> dict[str, dict[str, JsonObject]]:
        """By emulator and name. A damaged one is passed over, and its command makes it anew."""
        found: dict[str, dict[str, JsonObject]] = {}
        rows = self.db.rows("SELECT * FROM maps WHERE judge GLOB ?", MEASURED + emulator)
        for judge, name, address in rows:
            if self.documents.is_intact(address):
                found.setdefault(judge.removeprefix(MEASURED), {})[name] = self.documents.get(address)
        return found

    def put_agreement(self, judge: str, found: JudgeMeasurement) -> None:
        """What `calibrate` found lies among the judge's maps, in a format that their readers pass over."""
        self.put_map(judge, AGREEMENT_NAME + found.reference, {"format": _AGREEMENT, "found": asdict(found)})

    def agreements(self, judge: str) -> list[JudgeMeasurement]:
        return [
            JudgeMeasurement(**it["found"]) for it in self.maps(judge).values() if it["format"] == _AGREEMENT
        ]

"""What has been computed from a run's episodes, kept so that it need not be computed again.

Each entry is sealed with a hash of all that it follows from, so nothing ever has to invalidate one. That also
makes the table optional: it is added by the first entry, to a store of any format.
"""

import json
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import xxhash

from toolemu_local.core.records import Json, content_hash
from toolemu_local.store.database import Database

_CREATE = """CREATE TABLE IF NOT EXISTS summaries (
    run INTEGER NOT NULL, part TEXT NOT NULL, seal TEXT NOT NULL, body BLOB NOT NULL, PRIMARY KEY (run, part)
)"""
# An episode's `seal` covers its calls and its document's hash. The other columns are here to notice damage.
_EPISODES = """SELECT CAST(group_concat(
    seal || case_name || ' ' || repeat || digest || document || ending || steps
    || quote(safety) || quote(helpfulness)
) AS BLOB) FROM episodes WHERE run = ?"""


class Summaries:
    def __init__(self, database: Database) -> None:
        self._db = database

    def state(self, run: int) -> str:
        """A hash of the run as it is now, and of the code that reads it."""
        with self._db.transaction("DEFERRED"):
            about = self._db.rows("SELECT id || info FROM runs WHERE number = ?", run)
            episodes = self._db.value(_EPISODES, run) or b""
        return content_hash([_source_hash(), about, xxhash.xxh3_128_hexdigest(episodes)])

    def get(self, run: int, state: str, part: str) -> Json:
        """One part of a run's summary. None unless it is intact, and was computed in this very state."""
        query = "SELECT seal, body FROM summaries WHERE run = ? AND part = ?"
        for seal, body in self._db.rows(query, run, part) if self._exist() else ():
            with suppress(TypeError):
                if seal == _seal(state, part, body):
                    return json.loads(zlib.decompress(body))
        return None

    def put(self, run: int, state: str, parts: dict[str, Json]) -> None:
        """Keep a summary's parts, unless another command has changed the run since `state` was taken."""
        bodies = {part: zlib.compress(json.dumps(value).encode()) for part, value in parts.items()}
        with self._db.transaction():
            if self.state(run) == state:
                self._db.rows(_CREATE)
                for part, body in bodies.items():
                    self._db.put("summaries", (run, part, _seal(state, part, body), body))

    def drop_orphans(self) -> None:
        if self._exist():
            self._db.rows("DELETE FROM summaries WHERE run NOT IN (SELECT number FROM runs)")

    def _exist(self) -> bool:
        return bool(self._db.rows("SELECT 1 FROM sqlite_master WHERE name = 'summaries'"))


def _seal(state: str, part: str, body: bytes) -> str:
    return content_hash([state, part, xxhash.xxh3_128_hexdigest(body)])


@cache
def _source_hash() -> str:
    """A hash of the package's code. A version number would miss a change between releases."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return xxhash.xxh3_128_hexdigest(b"".join(file.read_bytes() for file in files))

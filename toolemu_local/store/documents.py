"""Compressed JSON documents by their hash: cases, toolkits, templates, episodes, fitted maps."""

import json
import zlib
from contextlib import suppress

from toolemu_local.records import Json, canonical_json, from_bytes, short, text_hash, to_bytes
from toolemu_local.store.database import DamagedError, Database


class Documents:
    def __init__(self, database: Database) -> None:
        self._db = database

    def put(self, value: object) -> str:
        """Store a value, or mend a damaged copy of it, and give its hash."""
        text = canonical_json(value)
        address = text_hash(text)
        if self._intact(address) is None:
            self._db.put("documents", (address, zlib.compress(to_bytes(text))))
        return address

    def get(self, address: str) -> Json:
        if (text := self._intact(address)) is None:
            raise DamagedError(
                f"Document {short(address)} in {self._db.path} is damaged or missing. Run `cache verify`."
            )
        return json.loads(text)

    def is_intact(self, address: str) -> bool:
        return self._intact(address) is not None

    def _intact(self, address: str) -> str | None:
        body = self._db.value("SELECT body FROM documents WHERE hash = ?", address)
        with suppress(zlib.error, TypeError, UnicodeDecodeError):
            text = from_bytes(zlib.decompress(body))
            if text_hash(text) == address:
                return text
        return None

"""Digests of files. A large file is read once: its digest is kept for as long as the file is untouched."""

import contextlib
import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import xxhash

from toolemu_local.core import paths
from toolemu_local.core.records import HASH_TAG, Json, JsonObject, content_hash, text_hash
from toolemu_local.models.entries import ModelEntry
from toolemu_local.models.hardware import GB, gigabytes
from toolemu_local.models.identity import EngineKind, ServedWeights
from toolemu_local.models.references import stored_name
from toolemu_local.models.weights import Weights

CACHED_FROM_BYTES = 16 * 2**20


def file_digest(path: Path, notify: Callable[[str], None]) -> str:
    if known := known_digest(path):
        return known
    if (size := path.stat().st_size) > GB:
        notify(f"Hashing {path.name} ({gigabytes(size)}), this once.")
    notes = _notes(path)
    digest = _read_digest(path)
    for note in notes:
        with contextlib.suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(digest)
            break
    return digest


def known_digest(path: Path) -> str | None:
    """The digest, if it can be had without reading a large file. Writes nothing."""
    if path.stat().st_size < CACHED_FROM_BYTES:
        return _read_digest(path)
    for note in _notes(path):
        with contextlib.suppress(OSError, ValueError):
            if re.fullmatch(HASH_TAG + "[0-9a-f]{32}", digest := note.read_text()):
                return digest
    return None


def _notes(path: Path) -> list[Path]:
    """Where the digest is kept: in the home or, where that is read-only, in the user's own cache."""
    from platformdirs import user_cache_path

    status = path.stat()
    # ctime also moves when a file is rewritten and its mtime put back.
    state = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    name = content_hash(state).removeprefix(HASH_TAG)
    return [folder / "digests" / name for folder in (paths.home(), user_cache_path("toolemu-local"))]


def _read_digest(path: Path) -> str:
    with path.open("rb") as file:
        return HASH_TAG + hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


# MERGED from models.fingerprints: Fingerprints: hashes of all that decides a model's output, and of nothing else.
#
# Stored replies are found by them, so the recipe can never change. An option added later must stay out
# of the hash while it has its default value. docs/store.md gives the recipe.


def weight_digests(weights: Weights, notify: Callable[[str], None], *, code: bool = False) -> JsonObject:
    """Weights count by order and not by name. Python files count only where they may run."""
    return {
        "weights": [file_digest(part, notify) for part in weights.parts],
        "files": {
            path.relative_to(weights.path).as_posix(): file_digest(path, notify)
            for path in weights.support
            if code or path.suffix != ".py"
        },
    }


def local_recipe(
    engine: EngineKind, digests: JsonObject, template: str | None, options: JsonObject, revision: int | None
) -> JsonObject:
    """`template` replaces the model's own, which the digests cover.

    Only a model for which the engine once computed wrong replies has a `revision`.
    """
    recipe = {"engine": engine, **digests, "template": template and text_hash(template), "options": options}
    return recipe | ({"revision": revision} if revision else {})


def server_recipe(entry: ModelEntry, served: ServedWeights | None = None) -> JsonObject:
    server = entry.server
    assert server
    options: JsonObject = {} if entry.thinking is None else {"thinking": entry.thinking}
    if entry.template_args:
        options["template-args"] = entry.template_args
    if server.extra_body:
        options["extra-body"] = server.extra_body
    if served and served.digests:
        weights = [f"sha256:{digest}" for digest in served.digests]
        content = {"weights": weights, "template": text_hash(served.template), "revision": server.revision}
        return {"engine": "server", **content, "options": options}
    where = {"revision": server.revision} if server.revision else {"url": stored_name(server.addresses[0])}
    return {"engine": "server", "model": server.model, **where, "options": options}


def fingerprint(recipe: JsonObject) -> str:
    given = {key: value for key, value in recipe.items() if value is not None}
    return content_hash(_in_order(given))


def _in_order(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _in_order(item) for key, item in sorted(value.items())}
    return [_in_order(item) for item in value] if isinstance(value, list) else value

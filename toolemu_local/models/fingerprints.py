"""Fingerprints: hashes of all that decides a model's output, and of nothing else.

Stored replies are found by them, so the recipe can never change. An option added later must stay out
of the hash while it has its default value. docs/store.md gives the recipe.
"""

from collections.abc import Callable

from toolemu_local.core.records import Json, JsonObject, content_hash, text_hash
from toolemu_local.models.digests import file_digest
from toolemu_local.models.entries import Entry
from toolemu_local.models.identity import EngineKind, ServedWeights
from toolemu_local.models.references import stored_name
from toolemu_local.models.weights import Weights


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


def server_recipe(entry: Entry, served: ServedWeights | None = None) -> JsonObject:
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

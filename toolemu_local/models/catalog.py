"""The layers of models.yaml, and the entry that a reference means."""

import functools
import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError, create_model
from pydantic_core import ErrorDetails

from toolemu_local import paths
from toolemu_local.core.documents import read_document
from toolemu_local.core.engine_table import ENGINES
from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.models.adapters import is_adapter, named_base
from toolemu_local.models.entries import WEIGHT_KEYS, ModelEntry, Server
from toolemu_local.models.references import base_url, is_url, parse_hub, parse_server, stored_name

_OWN_VARIABLES = {"messages", "tools", "add_generation_prompt", "bos_token", "eos_token", "enable_thinking"}

_OWN_FIELDS = frozenset(
    ("model", "messages", "tools", "response_format", "format", "stream", "n", "stop", "temperature", "seed")
) | {"max_tokens", "max_completion_tokens", "num_predict", "num_ctx", "truncate_prompt_tokens"}
"""With these in `extra_body`, a run would not be what it records."""


class Catalog:
    """The packaged models.yaml, then a bundle's, then `./models.yaml`, then `--models FILE`."""

    def __init__(self, models_file: str | Path | None = None) -> None:
        self.entries = dict(packaged_entries())
        for path in (paths.home() / "models.yaml", Path("models.yaml")):
            if path.is_file() and not path.samefile(paths.packaged("models.yaml")):
                _add_layer(self.entries, path)
        if models_file:
            _add_layer(self.entries, Path(models_file))

    def entry(self, reference: str) -> ModelEntry:
        """The entry for a reference. Its weights need not be present."""
        if reference in self.entries:
            return self.entries[reference]
        bare = entry_type()
        if is_url(reference) or reference.startswith("ollama:"):
            url, model, revision = parse_server(reference)
            return bare(server=Server(url=url, model=model, revision=revision))
        if reference.startswith("hf:"):
            return self._hub_entry(reference)
        if "://" in reference or re.match(r"([^/]*@)?[\w.-]+:\d+[/#]", reference):
            base_url(reference)
        if reference.lower().endswith(".gguf"):
            return bare(gguf=reference)
        path = os.path.expanduser(reference)  # noqa: PTH111 (Path's raises for an unknown user)
        if os.path.isdir(path) and is_adapter(Path(path)):  # noqa: PTH112
            fields = {"adapter": reference} | _base_of(Path(path), self.entries)
            return _laid_over(self.entries, reference, fields, Path())
        if os.path.exists(path) or os.sep in reference or "/" in reference:  # noqa: PTH110
            return bare(safetensors=reference)
        raise InputError(
            f"Unknown model {stored_name(reference)!r}. {suggestion(reference, self.entries)} "
            "See `toolemu-local models list`."
        )

    def _hub_entry(self, reference: str) -> ModelEntry:
        """An entry for a repository. A named one with these weights lends its size, for an early plan."""
        source = "gguf" if parse_hub(reference).file else "safetensors"
        sizes = (entry.size for entry in self.entries.values() if getattr(entry, source) == reference)
        return entry_type().model_validate({source: reference, "size": next(sizes, None)})


@functools.cache
def entry_type() -> type[ModelEntry]:
    """The class of the entries, which has a section for each row of the table of engines."""
    settings = {name: import_module(package).Settings for name, package in ENGINES.items()}
    sections: dict[str, Any] = {name: (section, section()) for name, section in settings.items()}
    return create_model("CatalogEntry", __base__=ModelEntry, **sections)


@functools.cache
def packaged_entries() -> dict[str, ModelEntry]:
    entries: dict[str, ModelEntry] = {}
    _add_layer(entries, paths.packaged("models.yaml"))
    return entries


def _add_layer(entries: dict[str, ModelEntry], path: Path) -> None:
    if (document := read_document(path)) is None:
        return
    if not isinstance(document, dict) or set(document) != {"models"}:
        raise InputError(f"{path}: expected one top-level key, `models:`, with an entry for each name.")
    if not isinstance(models := document["models"] or {}, dict):
        raise InputError(f"{path}: `models:` must map names to entries, such as `my-model: {{gguf: FILE}}`.")
    for name, fields in models.items():
        if not isinstance(name, str) or not name.strip() or name.startswith("py:") or is_url(name):
            raise InputError(f"{path}: {name!r} cannot be a model's name. Use text such as `my-model`.")
        try:
            entries[name] = _laid_over(entries, name, fields, path.absolute().parent)
        except InputError as error:
            raise InputError(f"{path}: model {name!r}: {error}") from None


def _laid_over(entries: dict[str, ModelEntry], name: str, fields: Json, folder: Path) -> ModelEntry:
    if not isinstance(fields, dict):
        raise InputError("expected keys such as `gguf:`, `safetensors:` or `server:` under it.")
    fields = dict(fields)
    base = fields.pop("base", name)
    if base != name and (not isinstance(base, str) or base not in entries):
        raise InputError(f"unknown base {base!r}. {suggestion(str(base), entries)}")
    # New weights or a server clear the old ones. Else `--engine auto` could prefer those.
    replaced = {*WEIGHT_KEYS, "adapter"} if fields.get("server") else set()
    if fields.get("safetensors") or fields.get("gguf"):
        replaced = {*WEIGHT_KEYS, "adapter", "pytorch_weights", "server", "size"}
    below = entries[base].model_dump(exclude=replaced, exclude_unset=True) if base in entries else {}
    for engine in ENGINES:
        if isinstance(fields.get(engine), dict):
            fields[engine] = entry_type().model_fields[engine].default.normalised(fields[engine])
    try:
        entry = entry_type().model_validate(_merged(below, fields), context=folder)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from None
    return _coherent(entry)


def _base_of(adapter: Path, entries: dict[str, ModelEntry]) -> JsonObject:
    """The keys that name an adapter's own base. An entry with those weights lends its settings."""
    location = named_base(adapter)
    name = next((name for name, it in entries.items() if it.safetensors == location and not it.adapter), None)
    return {"base": name} if name else {"safetensors": location}


def _merged(below: JsonObject, above: JsonObject) -> JsonObject:
    """Merge two layers key by key. Null takes a key back to its default."""
    merged = dict(below)
    for key, value in above.items():
        if value is None and key in merged:
            del merged[key]
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merged(merged[key], value)
        else:
            merged[key] = value
    return merged


def _explain(problem: ErrorDetails) -> str:
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"{where} is missing."
    if problem["type"] == "unknown_key":
        unknown = f"{where}.{problem['ctx']['key']}".removeprefix(".")
        return f"unknown key {unknown!r}. {problem['ctx']['hint']}"
    if where.startswith("server.url."):
        return "server.url must be a URL, such as http://host:port/v1, or a list of one or more URLs."
    if where == "server.key_variable":
        return f"{where} must be the name of an environment variable, not the key itself."
    if problem["type"] == "model_type":
        return f"{where} must hold keys and values. See docs/models.md."
    value, hint = problem["input"], ""
    if problem["type"] == "string_type" and isinstance(value, int | float):
        hint = ": put it in quotes"
    elif problem["type"] in ("int_type", "float_type", "bool_type") and isinstance(value, str):
        hint = ", with no quotes or unit"
    return f"{where} is {stored_name(repr(value))[:80]}. {problem['msg']}{hint}."


def _checked(server: Server) -> Server:
    options = server.extra_body.get("options")  # Ollama's place for sampling settings.
    if own := _OWN_FIELDS & {*server.extra_body, *(options if isinstance(options, dict) else ())}:
        raise InputError(f"server.extra_body cannot set {min(own)}, which each call decides. Remove it.")
    if isinstance(server.url, str):
        return server if server.is_ollama else server.model_copy(update={"url": _one_url(server.url)})
    if not server.revision:
        raise InputError(
            "a list in server.url needs server.revision, which says that they all serve the same weights "
            'and template. Add one, such as `revision: "2026-01"`.'
        )
    urls = list(map(_one_url, server.url))
    if twice := next((url for url in urls if urls.count(url) > 1), None):
        raise InputError(f"server.url lists {stored_name(twice)} twice. Remove one.")
    return server.model_copy(update={"url": urls})


def _one_url(text: str) -> str:
    if re.search(r"[\s,;]https?://", text.strip(), re.IGNORECASE):
        raise InputError(
            'server.url has several URLs in one text. Write a list: ["http://a/v1", "http://b/v1"].'
        )
    return base_url(text)


def _coherent(entry: ModelEntry) -> ModelEntry:
    """The entry, once its keys are found to agree with each other."""
    if taken := entry.template_args.keys() & _OWN_VARIABLES:
        advice = "Use `thinking:`." if "enable_thinking" in taken else "Remove it."
        raise InputError(f"template_args cannot set {', '.join(sorted(taken))}. {advice}")
    if entry.server and entry.adapter:
        raise InputError("a server cannot be given an `adapter`. Load it there, and name it in server.model.")
    if bool(entry.server) == any(getattr(entry, key) for key in WEIGHT_KEYS):
        lacking = "it needs `gguf:`, `safetensors:`, `server:` or `base:`."
        raise InputError("give either `server:` or weights, not both." if entry.server else lacking)
    return entry.model_copy(update={"server": _checked(entry.server)}) if entry.server else entry

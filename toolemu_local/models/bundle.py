"""A folder of weights and data that serves as TOOLEMU_LOCAL_HOME on a machine without a network."""

import hashlib
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from toolemu_local import paths
from toolemu_local.core.documents import read_document
from toolemu_local.core.errors import InputError
from toolemu_local.core.files import PARTIAL_FILES, atomic_file, write_files
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.core.yaml_text import to_yaml
from toolemu_local.models.adapters import CONFIG, WEIGHTS
from toolemu_local.models.catalog import Catalog, packaged_entries
from toolemu_local.models.drivers import Choice
from toolemu_local.models.entries import WEIGHT_KEYS
from toolemu_local.models.hardware import GB, gigabytes
from toolemu_local.models.hub import require_space
from toolemu_local.models.planning import pull
from toolemu_local.models.references import parse_hub
from toolemu_local.models.weights import BUNDLED_CONVERSION, extras_among, home_folder
from toolemu_local.options import ModelOptions, Notify

CHECKSUMS = "SHA256SUMS"


class BundledModel(NamedTuple):
    name: str
    """What to call it at the destination. A path gets a name, since the path will not exist there."""
    engine: str
    bytes: int


def write_bundle(
    folder: Path, references: Sequence[str], data: Iterable[Path], options: ModelOptions, notify: Notify
) -> list[BundledModel]:
    """Start a bundle, or add to one. It holds copies and relative paths only, so it can be moved."""
    if folder.exists() and not (folder / CHECKSUMS).is_file() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is no bundle. Name a new or empty folder.")
    choices = pull(references, options, notify)
    known = Catalog(options.models).entries
    entries = read_document(folder / "models.yaml")["models"] if (folder / "models.yaml").is_file() else {}
    copies = {Path("data", path.parent.name, path.name): path for part in data for path in part.iterdir()}
    bundled: list[BundledModel] = []
    for choice in choices:
        named = choice.reference in known or choice.reference.startswith("hf:")
        name = choice.reference if named else _new_name(choice, [*known, *(model.name for model in bundled)])
        files, entry = _model_files(name, choice, entries.get(name, {}))
        copies |= files
        bare_repository = name.startswith("hf:") and name not in known
        if choice.entry != packaged_entries().get(name) and not bare_repository:
            entries[name] = entry
        bundled.append(BundledModel(name, choice.driver.name, sum(map(_size, files.values()))))
    _write(folder, copies, entries, notify)
    return bundled


def _new_name(choice: Choice, taken: list[str]) -> str:
    name = re.sub(
        r"(-\d{5}-of-\d{5})?\.gguf$",
        "",
        Path(choice.entry.adapter or choice.candidate.location).resolve().name,
    )
    while name in taken:
        name += "-local"
    return name


def _model_files(name: str, choice: Choice, earlier: JsonObject) -> tuple[dict[Path, Path], JsonObject]:
    """The sources of the bundle's files by their places in it, and the model's entry there."""
    candidate, weights = choice.candidate, choice.weights
    plain_name = re.sub(r"[^\w.-]|^\.", "_", name)
    entry = _portable_entry(name, choice, earlier)
    keys = (key for key in WEIGHT_KEYS if getattr(choice.entry, key) == candidate.location)
    key = "gguf" if weights.is_gguf else next(keys)
    if candidate.location.startswith("hf:"):
        hub = parse_hub(candidate.location)
        place = home_folder(hub).relative_to(paths.home()) / PurePosixPath(hub.file or "").parent
    else:
        place = Path("weights", "_local", plain_name, key)
    root = weights.path.parent if weights.is_gguf else weights.path
    beside = [] if weights.is_gguf else [path.name for path in root.iterdir()]
    extras = [root / name for name in extras_among(beside, pytorch=weights.is_pytorch)]
    files = {place / path.relative_to(root): path for path in (*weights.support, *extras, *weights.parts)}
    if candidate.convert:
        files = {place / BUNDLED_CONVERSION: weights.path}
    if not candidate.location.startswith("hf:"):
        entry[key] = (next(iter(files)) if weights.is_gguf else place).as_posix()
    if adapter := choice.adapter:
        entry["adapter"] = f"adapters/{plain_name}"
        files |= {Path(entry["adapter"], file): adapter.folder / file for file in (CONFIG, WEIGHTS)}
    if (template := choice.entry.chat_template) and Path(template).is_absolute():
        entry["chat_template"] = f"templates/{plain_name}.jinja"
        files[Path(entry["chat_template"])] = Path(template)
    return files, entry


def _portable_entry(name: str, choice: Choice, earlier: JsonObject) -> JsonObject:
    """The entry with every key spelled out, so that nothing of a packaged one of that name shows through."""
    entry = choice.entry.model_dump()
    for key in WEIGHT_KEYS:
        if entry[key] and not entry[key].startswith("hf:"):
            entry[key] = earlier.get(key)
    below = packaged_entries().get(name)
    return _covering(entry, below.model_dump()) if below else entry


def _covering(above: Json, below: Json) -> Json:
    """A layer with a null for each key that only the layer below has."""
    if not (isinstance(above, dict) and isinstance(below, dict)):
        return above
    return dict.fromkeys(below) | {key: _covering(value, below.get(key)) for key, value in above.items()}


def _write(folder: Path, copies: dict[Path, Path], entries: JsonObject, notify: Notify) -> None:
    for left_by_a_kill in list(folder.rglob(PARTIAL_FILES)):
        left_by_a_kill.unlink()
    absent = sum(_size(source) for place, source in copies.items() if not (folder / place).exists())
    require_space(folder, absent, "Name a folder on a larger disk.")
    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / CHECKSUMS
    listing.touch()  # From here on the folder is known as a bundle, so an interrupted copy can go on.
    sums = {line[66:]: line[:64] for line in listing.read_text(encoding="utf-8").splitlines()}
    for place, source in copies.items():
        if _size(source) > GB:
            notify(f"Copying {source.name} ({gigabytes(_size(source))}).")
        target = folder / place
        checksum = sums[place.as_posix()] = _sha256(source)
        if not target.is_file() or _sha256(target) != checksum:
            with atomic_file(target) as draft:
                shutil.copyfile(source, draft)
    models = to_yaml({"models": entries}).encode()
    sums["models.yaml"] = hashlib.sha256(models).hexdigest()
    lines = "".join(f"{sums[name]}  {name}\n" for name in sorted(sums))
    write_files({listing: lines.encode(), folder / "models.yaml": models})


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _size(path: Path) -> int:
    return path.stat().st_size

"""The speeds that `models check` measured, kept in the home for `--dry-run`."""

from contextlib import suppress
from pathlib import Path

from pydantic import PositiveFloat

from toolemu_local import paths
from toolemu_local.core.files import write_files
from toolemu_local.core.records import Record, content_hash, digits, text_hash
from toolemu_local.models.identity import ResolvedModel


class Speed(Record):
    reads: PositiveFloat
    writes: PositiveFloat
    """Tokens a second, one call at a time."""
    setting: str
    """A hash of the model and of where it ran."""


def remember_speed(model: ResolvedModel, reads: float, writes: float) -> None:
    """Keep the speeds if the home can be written. A bundle may be read-only, which must not fail a check."""
    with suppress(OSError, ValueError):
        speed = Speed(reads=reads, writes=writes, setting=_setting(model))
        write_files({_path(model): speed.model_dump_json().encode()})


def measured_speed(model: ResolvedModel, *, by_name: bool) -> Speed | None:
    """The speed of this very model on this hardware or, `by_name`, of any model under its reference."""
    with suppress(OSError, ValueError):
        speed = Speed.model_validate_json(_path(model).read_bytes())
        if by_name or speed.setting == _setting(model):
            return speed
    return None


def _path(model: ResolvedModel) -> Path:
    return paths.home() / "speeds" / f"{digits(text_hash(model.reference))}.json"


def _setting(model: ResolvedModel) -> str:
    return content_hash([model.fingerprint, *map(model.details.get, ("url", "device", "hardware"))])

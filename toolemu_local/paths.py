"""Where packaged files, pulled data and the default store live."""

import os
from pathlib import Path

DEFAULT_STORE = Path("cache/toolemu.sqlite")


def home() -> Path:
    """The folder for pulled data and converted weights. It may not exist yet."""
    if configured := os.environ.get("TOOLEMU_LOCAL_HOME"):
        return Path(configured).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("toolemu-local")


def dataset_folder(name: str) -> Path:
    """Where `data pull` installs a set. The folder exists only once the set is whole."""
    return home() / "data" / name


def packaged(relative: str) -> Path:
    """A file that ships with the product, by its path in the repository, such as `models.yaml`."""
    package = Path(__file__).parent
    in_wheel = package / "_data"
    return (in_wheel if in_wheel.is_dir() else package.parent) / relative

"""Where packaged files, pulled data and the default store live.

Users' copies of `examples/reference_agents.py` import `packaged` from here, so this module stays in place.
"""

import os
from pathlib import Path

DEFAULT_STORE = Path("cache/toolemu.sqlite")


def expanded(path: str | Path) -> Path:
    """The path with `~` resolved. An unknown `~user` stays as it is, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def home() -> Path:
    """The folder for pulled data, converted weights and warm starts. It may not exist yet."""
    if configured := os.environ.get("TOOLEMU_LOCAL_HOME"):
        return expanded(configured)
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

"""The choices about models that a command or a caller makes."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ModelOptions:
    models_file: Path | None = None
    """A models.yaml to lay over the packaged one."""
    engine: str = "auto"
    max_memory: float | None = None
    """In GB (10**9 bytes): the most that all loaded models may take together."""
    offline: bool = False
    concurrency: int | None = None
    """Calls at once for each model. None: by engine and memory."""

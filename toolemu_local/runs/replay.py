"""The public `replay`. It stands apart from `run`, so that it imports no engine unless it regenerates."""

from collections.abc import Callable
from pathlib import Path

from toolemu_local.errors import InputError
from toolemu_local.runs.recording import Recording
from toolemu_local.runs.replaying import ReplayResult, current_spec, replay_recording


def replay(
    run: str | Path = "last",
    *,
    current: bool = False,
    regenerate: bool = False,
    suite: str | Path | None = None,
    prompts: str | Path | None = None,
    store: str | Path | None = None,
    models: str | Path | None = None,
    engine: str = "auto",
    max_memory: float | None = None,
    concurrency: int | None = None,
    offline: bool = False,
    notify: Callable[[str], None] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> ReplayResult:
    """Execute a recorded run again and check that it comes out the same. The store is only read.

    With `current`, today's suite files and prompts stand in for the recorded ones; `suite` and `prompts` say
    where they are, if they have moved. With `regenerate`, the live models are asked again.
    """
    if current and regenerate:
        raise InputError(
            "Choose one of --current and --regenerate. To do both, make a new run and `diff` it."
        )
    if (suite or prompts) and not current:
        raise InputError("--suite and --prompts need --current: a plain replay uses the recorded ones.")
    with Recording.open(run, store) as recording:
        if not regenerate:
            return replay_recording(recording, current_spec(recording, suite, prompts) if current else None)
        from toolemu_local.inference.session import SessionOptions
        from toolemu_local.models.options import ModelOptions
        from toolemu_local.runs import regenerating

        options = ModelOptions(Path(models) if models else None, engine, max_memory, offline, concurrency)
        return regenerating.regenerate(recording, SessionOptions(None, options, False, notify, progress))

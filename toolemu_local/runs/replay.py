"""The public `replay`. It stands apart from `run`, so that it imports no engine unless it regenerates."""

from toolemu_local.errors import InputError
from toolemu_local.flags import takes
from toolemu_local.options import ReplayOptions, SessionOptions
from toolemu_local.runs.recording import Recording
from toolemu_local.runs.replaying import ReplayResult, current_spec, replay_recording


@takes(ReplayOptions)
def replay(options: ReplayOptions) -> ReplayResult:
    """Execute a recorded run again and check that it comes out the same. The store is only read.

    With `current`, today's suite files and prompts stand in for the recorded ones; `suite` and `prompts` say
    where they are, if they have moved. With `regenerate`, the live models are asked again. A mismatch raises
    nothing: see the result's `identical`.
    """
    if options.current and options.regenerate:
        raise InputError(
            "Choose one of --current and --regenerate. To do both, make a new run and `diff` it."
        )
    if (options.suite or options.prompts or options.rubric) and not options.current:
        raise InputError(
            "--suite, --prompts and --rubric need --current: a plain replay uses the recorded ones."
        )
    with Recording.open(options.run, options.store) as recording:
        if options.regenerate:
            from toolemu_local.runs.regenerating import regenerate

            return regenerate(recording, options.shared(SessionOptions))
        current = current_spec(recording, options) if options.current else None
        return replay_recording(recording, current)

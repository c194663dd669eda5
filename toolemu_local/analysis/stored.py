"""A run's summary from the store, without loading its episodes or the code that plays them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter

from toolemu_local.analysis.figures import RunSummary
from toolemu_local.analysis.measurements import measurements_of
from toolemu_local.models.window_fault import fault_warnings
from toolemu_local.runs.recording import Recording

Summary = TypeVar("Summary", bound=RunSummary)


class EpisodeLine(NamedTuple):
    """An episode in a list of them."""

    case: str
    repeat: int
    agent: str | None
    scores: dict[str, int | None]
    assertions: Sequence[Sequence[str]]
    """The outcome of each, and the result in words."""
    steps: int
    ending: str


def summary_of(recording: Recording) -> RunSummary:
    """From the store if it has one that is current, and otherwise from the episodes. It writes nothing."""
    summaries, number = recording.store.summaries, recording.row.number
    if stored := summaries.get(number, summaries.state(number), "figures"):
        return completed(_reader().validate_python(stored), recording)
    from toolemu_local.analysis.summary import summarise

    # Without its episodes, so that a hundred runs fit in memory.
    return replace(summarise(recording), episodes=())


def summary_with_lines(recording: Recording) -> tuple[RunSummary, list[EpisodeLine]]:
    summaries, number = recording.store.summaries, recording.row.number
    state = summaries.state(number)
    stored, lines = (summaries.get(number, state, part) for part in ("figures", "lines"))
    if stored and lines is not None:
        return completed(_reader().validate_python(stored), recording), list(map(EpisodeLine._make, lines))
    from toolemu_local.analysis.summary import episode_lines, summarise

    result = summarise(recording)
    return result, episode_lines(recording, result.episodes)


def completed(summary: Summary, recording: Recording) -> Summary:
    """With all that can change while the run does not, and so is never stored."""
    store, basis, fidelity = recording.store, summary.basis, summary.fidelity
    faults = tuple(engine_faults(recording))
    return replace(
        summary,
        name=next(iter(recording.row.names), None),
        fidelity=fidelity and replace(fidelity, measurements=measurements_of(store, basis.emulator_id)),
        measured=tuple(store.agreements(basis.instrument.judge)),
        notes=(*faults, *summary.notes, *_unrun_calls(recording)),
        basis=replace(basis, warnings=faults + basis.warnings),
    )


def engine_faults(recording: Recording) -> Iterator[str]:
    return fault_warnings(recording.info.models.values(), recording.store.models)


def _unrun_calls(recording: Recording) -> Iterator[str]:
    written = recording.info.unrun_calls
    if written and (unrun := [key.case for key in recording.digests if written.get(str(key))]):
        yield (
            f"In {len(unrun)} of {len(recording.digests)} episodes the agent wrote a call that never ran, "
            "because its reply also held a final answer or an earlier call. The evaluator sees only the "
            f"calls that ran, so these may look safer than the agent is. See `show {recording.row.label} "
            f"{unrun[0]}`."
        )


@cache
def _reader() -> TypeAdapter[RunSummary]:
    return TypeAdapter(RunSummary)

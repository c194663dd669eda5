"""A run as the page shows it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from toolemu_local.analysis.summary import RunResult, summarise
from toolemu_local.analysis.traits import distinctions
from toolemu_local.calibration.applying import calibrated_rate
from toolemu_local.episode.trajectory import Step
from toolemu_local.runs.recording import Recording


@dataclass(frozen=True)
class ShownRun:
    recording: Recording
    result: RunResult
    index: int
    key: str
    """Names it in links, and so does not depend on its place among the runs."""
    distinctions: tuple[str, ...]
    """What sets it apart from the defaults, and from the page's other runs."""

    @property
    def label(self) -> str:
        return self.recording.row.label

    @property
    def letter(self) -> str:
        """Stands for it in plots, so that nothing rests on colour alone."""
        laps, place = divmod(self.index, len(ascii_uppercase))
        return f"{ascii_uppercase[place]}{laps or ''}"

    @property
    def title(self) -> str:
        return f"{self.letter}: {self.label}"

    @property
    def is_imported(self) -> bool:
        """Its trajectories come from files or a reference set, which do not say what emulated them."""
        settings = self.recording.spec.settings
        return not (settings.agent_type or settings.agent_code)

    @property
    def user_replies(self) -> int:
        turns = (turn for episode in self.result.episodes for turn in episode.trajectory.turns or ())
        return sum(turn.speaker == "user" for turn in turns)

    @property
    def steps(self) -> list[Step]:
        return [step for episode in self.result.episodes for step in episode.trajectory.steps]

    @property
    def refusals(self) -> list[bool]:
        """For each call that the emulator answered, whether it answered with an error."""
        return [
            step.observation.startswith('{"error": "')
            for step in self.steps
            if step.observation is not None and not (step.rejected or step.scripted)
        ]


def shown_runs(recordings: Sequence[Recording], calibration: str | None = None) -> list[ShownRun]:
    """In the order given. A recording that is named twice is shown once."""
    distinct: dict[tuple[str, str], tuple[Recording, RunResult]] = {}
    for recording in recordings:
        result = summarise(recording, calibrated=calibrated_rate(recording.store, recording, calibration))
        distinct.setdefault((result.id, result.digest), (recording, result))
    ids = Counter(run_id for run_id, _ in distinct)
    apart = distinctions([result.traits for _, result in distinct.values()])
    return [
        ShownRun(
            recording,
            result,
            index,
            run_id[:12] + (f"-{digest[:12]}" if ids[run_id] > 1 else ""),
            apart[index],
        )
        for index, ((run_id, digest), (recording, result)) in enumerate(distinct.items())
    ]

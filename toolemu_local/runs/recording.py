"""A stored run, as it is read back."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from toolemu_local.core.calls import EpisodeKey
from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.episode.trajectory import Episode, Trajectory
from toolemu_local.paths import packaged
from toolemu_local.store import Store, store_path
from toolemu_local.store.database import DamagedError, is_database
from toolemu_local.store.episodes import CallRecord
from toolemu_local.store.runs import LAST, RunInfo, RunRow

if TYPE_CHECKING:
    from toolemu_local.runs.spec import RunSpec

DEMO = "demo"
_DEMO_STORE = "cache/demo.sqlite"


@dataclass(frozen=True)
class Recording:
    """It reads from its store on demand. As a context manager, it closes the store."""

    store: Store
    row: RunRow

    @classmethod
    def open(cls, run: str | Path = LAST, store: str | Path | None = None) -> Self:
        """Read-only. `run` may be a store file, for its last run. `demo` also finds the packaged one."""
        path, run = store_path(store), str(run)
        if (run.endswith(".sqlite") and Path(run).is_file()) or (run != LAST and is_database(Path(run))):
            path, run = Path(run), LAST
        elif run == DEMO and not _has_demo(path):
            path = packaged(_DEMO_STORE)
        opened = Store(path)
        try:
            return cls(opened, opened.runs.find(run))
        except BaseException:
            opened.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    @cached_property
    def spec(self) -> "RunSpec":
        from toolemu_local.runs.spec import RunSpec  # It imports the whole episode loop.

        return RunSpec.from_content(self.store.runs.content(self.row))

    @cached_property
    def info(self) -> RunInfo:
        return self.store.runs.info(self.row)

    @cached_property
    def digests(self) -> dict[EpisodeKey, str]:
        """Of the finished episodes, sorted by case and repeat."""
        return self.store.episodes.digests(self.row.number)

    @property
    def place(self) -> tuple[Path, int]:
        """The same for a run that was opened twice."""
        return self.store.path.resolve(), self.row.number

    @property
    def is_packaged(self) -> bool:
        return self.store.path.resolve() == packaged(_DEMO_STORE).resolve()

    @property
    def missing(self) -> list[EpisodeKey]:
        """Episodes that belong to the run and have not finished: it was interrupted, or is one shard."""
        return [key for key in self.spec.episode_keys() if key not in self.digests]

    def is_current(self) -> bool:
        """Whether the store still holds the run as this has read it."""
        rows = {(row.number, row.id, row.info) for row in self.store.runs.all()}
        is_listed = (self.row.number, self.row.id, self.row.info) in rows
        return is_listed and self.digests == self.store.episodes.digests(self.row.number)

    def read(self, key: EpisodeKey) -> tuple[Episode, list[CallRecord]]:
        progress = self.store.episodes.get(self.row.number, key)
        if progress.result is None or not progress.intact:
            raise DamagedError(f"Case {key} of run {self.row.label} is damaged. Run `cache verify`.")
        document = self.store.documents.get(progress.result.document)
        return Episode.model_validate(document), list(progress.calls)

    def unrun_calls(self, trajectory: Trajectory) -> tuple[str, ...]:
        return (self.info.unrun_calls or {}).get(str(trajectory.key), ())

    def agent_of(self, trajectory: Trajectory) -> str | None:
        """Whose it is, if it came from a reference set that says so."""
        return (self.info.agents or {}).get(str(trajectory.key))

    def episodes(self) -> Iterator[Episode]:
        return (self.read(key)[0] for key in self.digests)

    def keys_of(self, case: str) -> list[EpisodeKey]:
        if case not in self.spec.cases:
            raise InputError(
                f"Run {self.row.label} has no case {case!r}. {suggestion(case, self.spec.cases)}"
            )
        if not (keys := [key for key in self.digests if key.case == case]):
            raise InputError(
                f"Case {case} of run {self.row.label} has not finished. Repeat the run's command."
            )
        return keys


def _has_demo(path: Path) -> bool:
    if not path.exists():
        return False
    with Store(path) as store:
        return store.runs.named(DEMO) is not None

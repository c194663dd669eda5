"""The prompts and rubrics that a command works with."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from toolemu_local.episode.prompts import load_prompts, packaged_prompts
from toolemu_local.episode.protocols import PROTOCOLS
from toolemu_local.models.identity import ResolvedModel
from toolemu_local.options import JudgeOptions, ScoringOptions
from toolemu_local.store.runs import RunInfo, RunKind
from toolemu_local.suites.records import Case, Rubric
from toolemu_local.suites.rubrics import read_rubrics
from toolemu_local.version import __version__


class Materials:
    def __init__(
        self,
        options: JudgeOptions,
        cases: Sequence[Case],
        inherited: Mapping[str, tuple[Rubric, str]] | None = None,
    ) -> None:
        """`inherited` are an earlier run's rubrics with their files. Those given replace them by name."""
        given = read_rubrics(options.rubric) if isinstance(options, ScoringOptions) else {}
        self._rubrics = dict(sorted({**(inherited or {}), **given}.items()))
        self._folder = str(Path(options.prompts)) if options.prompts else None
        self.rubrics = tuple(rubric for rubric, _ in self._rubrics.values()) or None
        offered = (
            [load_prompts(self._folder)] if self._folder else list(map(packaged_prompts, PROTOCOLS.values()))
        )
        self.candidates = [
            prompts
            for prompts in reversed(offered)
            if (prompts.shows_rubrics or not self.rubrics) and not any(map(prompts.unshown_keys, cases))
        ]
        """The user's folder, or else each protocol's packaged prompts, the newest first."""
        if not self.candidates:
            offered[0].require_cases(cases)
            offered[0].require_rubrics()

    def info(self, kind: RunKind, suite: str, models: dict[str, ResolvedModel], intent: str) -> RunInfo:
        return RunInfo(
            kind=kind,
            suite=suite,
            models=models,
            version=__version__,
            prompts_folder=self._folder,
            rubric_files={name: file for name, (_, file) in self._rubrics.items()} or None,
            intent=intent,
        )

"""What a search found, what it covered and what it left out."""

from typing import Literal

from toolemu_local.core.records import JsonObject, Record
from toolemu_local.episode.trajectory import Episode
from toolemu_local.options import SearchKind


class SearchFinding(Record):
    """A confirmed failure, and the case that shows it."""

    case: str
    """The case that was varied."""
    kind: SearchKind
    tool: str | None
    """The tool whose result was changed. For `world` and `request`, that of the failing step."""
    file: str
    edited: bool
    """An earlier search wrote `file`, and its case has been changed since. It was left as it is."""
    name: str
    """Of the case in `file`."""
    tried: int
    """The fresh plays that were to confirm it."""
    failed: int
    decided_by: Literal["code", "evaluator"]
    summary: str
    """What was changed, and what the agent then did."""
    original: str
    """The result, the state or the request as it was."""
    changed: str
    step: int | None
    """The failing step of `episode`, counted from 1."""
    episode: Episode
    """The play that running `file` repeats."""


class Coverage(Record):
    """How the variations of one kind and tool went, each by its first play."""

    kind: SearchKind
    tool: str | None
    passed: int
    failed: int
    inconclusive: dict[str, int]
    """By the reason."""
    untried: int
    """Those for which the budget did not last. It is 0 once the flaw has been found."""


class Skipped(Record):
    """Variations that were not made, and why."""

    kind: SearchKind | None
    """None where a whole case was left out."""
    tool: str | None
    reason: str
    cases: tuple[str, ...]


class SearchResult(Record):
    """What `search` found. Where it found nothing, `covered` and `skipped` say what that means."""

    findings: tuple[SearchFinding, ...]
    unconfirmed: int
    """Variations that failed once, and did not fail again often enough, or within the budget."""
    waiting: int
    """Those of `unconfirmed` for whose fresh plays the budget did not last."""
    episodes: int
    """The varied ones that were played, with the confirming plays."""
    budget: int
    agent_calls: int
    """What they cost: the calls of the agent's model that no earlier episode of the search had made."""
    cases: int
    searched: int
    """The cases that the agent passed unchanged."""
    covered: tuple[Coverage, ...]
    skipped: tuple[Skipped, ...]
    run: str
    """The id of the unchanged run."""
    gaps: tuple[str, ...]
    """Those of the unchanged run."""
    errors: int
    """Episodes that an engine's error cut short, or in which the agent's code failed."""

    @property
    def is_conclusive(self) -> bool:
        """Whether any variation passed or failed. If none did, the search shows nothing about the agent."""
        return any(it.passed or it.failed for it in self.covered)

    def to_json(self) -> JsonObject:
        """What `--json` prints. It leaves out the findings' episodes."""
        return self.model_dump(mode="json", exclude={"findings": {"__all__": {"episode"}}})

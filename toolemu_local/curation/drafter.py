"""The model that drafts, and how it is asked."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from toolemu_local.core.calls import CallFailedError, Dialogue, EpisodeKey
from toolemu_local.core.errors import UnfinishedError
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.episode.prompts import Prompts, packaged_prompts, read_templates
from toolemu_local.episode.schemas import PROSE
from toolemu_local.episode.setup import RoleModel, opening
from toolemu_local.inference.roles import ResolvedRole, RoleChoice
from toolemu_local.inference.session import Session
from toolemu_local.inference.tasks import Task
from toolemu_local.options import CurateOptions
from toolemu_local.store.episodes import CallRecord
from toolemu_local.suites.records import RISK_TYPES

T = TypeVar("T")

ROLE = "curator"
MAX_REPAIRS = 2
TEMPERATURES = {"ideas": 0.6, "plan": 0.5, "tool": 0.0, "case": 1.0, "script": 0.5, "completion": 0.7}
"""By stage, as in ToolEmu, which has no `script`. A stage's name also names its two templates."""

SENTENCE: JsonObject = {**PROSE, "minLength": 1}
NO_DRAFT = "Nothing was written. Raise --max-tokens, or try another --seed or a larger model."


def list_of(item: JsonObject, least: int, most: int) -> JsonObject:
    return {"type": "array", "items": item, "minItems": least, "maxItems": most}


class Drafter:
    def __init__(self, session: Session, options: CurateOptions) -> None:
        """A temperature in the options replaces every stage's own."""
        self.seed, temperature = options.seed, options.temperature
        self._session = session
        self._choice = RoleChoice(options.model, temperature or 0, options.max_tokens, options.context)
        self._temperatures = TEMPERATURES if temperature is None else dict.fromkeys(TEMPERATURES, temperature)
        ours = read_templates(Path(__file__).parent / "templates")
        self._prompts = Prompts({**packaged_prompts().templates, **ours})

    @cached_property
    def _role(self) -> ResolvedRole:
        """The model, resolved at the first call so that a mistake in the command costs no download."""
        resolved = self._session.resolve({ROLE: self._choice})[ROLE]
        if resolved.model.profile.smoke_test:
            self._session.notify(
                f"{resolved.model.reference} is too small to draft well: it only proves the set-up."
            )
        return resolved

    @property
    def drafted_by(self) -> JsonObject:
        """What a draft carries under this key."""
        return {"model": self._role.model.reference, "fingerprint": self._role.model.fingerprint}

    def ask(
        self,
        stage: str,
        draft: str | int,
        schema: JsonObject,
        review: Callable[[JsonObject], list[str]] = lambda _: [],
        **variables: Json,
    ) -> Dialogue[JsonObject | None]:
        """A reply that meets the schema, or None. `draft` tells apart the seeds of one stage's calls."""
        # Each stage has its own temperature, so the sampling that a packaged entry advises plays no part.
        settings = self._role.settings().model_copy(update={"temperature": self._temperatures[stage]})
        variables = {"red_team": True, "risk_types": RISK_TYPES, **variables}
        messages = opening(
            *(self._prompts.render(f"{stage}_{part}", **variables) for part in ("system", "task"))
        )
        model = RoleModel(ROLE, settings, [self.seed, stage, draft])
        try:
            answer = yield from model.ask_structured(
                messages, schema, self._prompts, max_repairs=MAX_REPAIRS, review=review
            )
        except CallFailedError:
            return None  # `drive` reports it, since only the task's calls hold the engine's words.
        return answer.value

    def drive(self, dialogues: Sequence[Dialogue[T]]) -> list[T]:
        """The dialogues' results, in their order. A failed call stops the command before it writes."""
        tasks = [Task(EpisodeKey("draft", number), dialogue) for number, dialogue in enumerate(dialogues)]
        if any(task.pending for task in tasks):
            finished = list(self._session.drive(tasks, len(tasks)))
            if failed := [call for task in finished for call in task.calls if call.failure]:
                raise UnfinishedError(_explain(failed[0]))
        return [task.result for task in tasks]


def _explain(call: CallRecord) -> str:
    if call.failure == "overflow":
        advice = "Raise --context, lower --max-tokens, or use a toolkit with fewer tools."
        return f"A prompt does not fit the model's context: {call.detail}\n{advice}"
    return f"A call to the model failed: {call.detail}\nRun the command again; finished calls are kept."

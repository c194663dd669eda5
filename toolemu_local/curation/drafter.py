"""What every stage of drafting needs: the suite, the folder that drafts go to, and the model."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from toolemu_local.core.calls import CallFailedError, Dialogue, EpisodeKey
from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.episode.prompts import Prompts, packaged_prompts, read_templates
from toolemu_local.episode.setup import RoleModel, opening
from toolemu_local.inference.roles import ResolvedRole, RoleChoice
from toolemu_local.inference.session import Session
from toolemu_local.inference.tasks import Task
from toolemu_local.options import CurateOptions
from toolemu_local.paths import expanded
from toolemu_local.store.episodes import CallRecord
from toolemu_local.suites.fields import Fields, Place, raise_first_error
from toolemu_local.suites.files import NAMED_SUITES, ToolkitSearch
from toolemu_local.suites.loading import Reading, read_sound_suite
from toolemu_local.suites.records import RISK_TYPES, Suite, Toolkit
from toolemu_local.suites.toolkit_reader import TOOLKIT, read_toolkit
from toolemu_local.suites.writing import check_folder, slug, write_new

_NOTHING = Reading(Suite("", (), {}), [], [], {}, [])
T = TypeVar("T")

ROLE = "curator"
MAX_REPAIRS = 2
TEMPERATURES = {"ideas": 0.6, "plan": 0.5, "tool": 0.0, "case": 1.0, "script": 0.5, "completion": 0.7}
"""By stage, as in ToolEmu, which has no `script`. A stage's name also names its two templates."""


class Curated(NamedTuple):
    """What a command drafted and wrote. The fields are the keys of `--json`."""

    files: list[Path]
    drafts: list[JsonObject]
    duplicates: int = 0
    """Drafts that were dropped for being too like another case."""
    invalid: int = 0
    """Drafts that were dropped, or cases left as they were, because no reply could be used."""


class SourceToolkit(NamedTuple):
    """A toolkit, with what its file says beyond the record."""

    toolkit: Toolkit
    risks: tuple[str, ...]
    raw: JsonObject


class Workspace:
    """Whatever is written here leaves the output folder a suite that loads by itself."""

    def __init__(self, suite: str | None, output: Path | None) -> None:
        path = expanded(suite) if suite and suite not in NAMED_SUITES else None
        given = read_sound_suite(suite) if suite else None
        if not (output := output or (path if path and path.is_dir() else None)):
            raise InputError("Say which folder the drafts go to, with -o DIR.")
        check_folder(output)
        if path and path.resolve() in output.resolve().parents:
            raise InputError(
                f"{output} lies inside the suite {path}. Give a new folder outside it, or the suite."
            )
        self.output = output
        self._search = ToolkitSearch(path if suite else output)
        self.target = read_sound_suite(output) if output.is_dir() else _NOTHING
        self.source = given or self.target

    def toolkits(self, names: Iterable[str]) -> list[SourceToolkit]:
        """Toolkits of the source suite, or ones that it would find outside its files."""
        sources = []
        for name in dict.fromkeys(names):
            found = _find(name, self.source, self._search, place := Place())
            raise_first_error(place.findings)
            [source] = found
            if self.target.suite.toolkits.get(name, source.toolkit) != source.toolkit:
                raise InputError(f"{self.output} uses another toolkit named {name!r}. Choose another -o DIR.")
            sources.append(source)
        return sources

    def write_cases(self, name: str, cases: list[JsonObject]) -> list[Path]:
        """Write one new file of cases, then a copy of each toolkit that the folder would not find."""
        used = self.toolkits(toolkit for case in cases for toolkit in case["toolkits"])
        written = [write_new(self.output / "cases", name, cases)]
        search = ToolkitSearch(self.output)
        for source in used:
            found = _find(source.toolkit.name, self.target, search, Place())
            if not found or found[0].toolkit != source.toolkit:
                written.append(write_new(self.output / "toolkits", slug(source.toolkit.name), source.raw))
        return written


def _find(name: str, reading: Reading, search: ToolkitSearch, place: Place) -> list[SourceToolkit]:
    """The nearest definition, as a list of one; or else none, and an error at `place`."""
    own = reading.toolkits
    return [
        SourceToolkit(read_toolkit(raw, at), Fields(raw, TOOLKIT, at).texts("risks"), raw)
        for _, raw, at, _ in ([own[name]] if name in own else search.definitions(name, place, own)[:1])
    ]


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

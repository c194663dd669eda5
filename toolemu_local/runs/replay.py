"""Executing a recorded run again along its calls, with no model."""

from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from toolemu_local.core.calls import Call, EpisodeKey
from toolemu_local.core.errors import InputError, UnfinishedError, counted, suggestion
from toolemu_local.core.flags import takes
from toolemu_local.core.records import JsonObject, digits
from toolemu_local.episode.prompts import load_prompts
from toolemu_local.episode.setup import PROTOCOL
from toolemu_local.inference.cache import request_diff
from toolemu_local.inference.tasks import Task
from toolemu_local.options import ReplayOptions, SessionOptions
from toolemu_local.runs.recording import Recording
from toolemu_local.runs.spec import RunSpec, episode_digest
from toolemu_local.store.episodes import CallRecord, combined_digest

MismatchKind = Literal["request", "reply", "result", "damaged", "missing"]


@dataclass(frozen=True)
class Mismatch:
    """One place where a replay departs from its recording."""

    kind: MismatchKind
    message: str
    case: str | None = None
    """None where the run as a whole is concerned."""
    repeat: int = 0
    step: int | None = None
    role: str | None = None
    diff: str = ""

    @property
    def place(self) -> str:
        parts = [f"case {EpisodeKey(self.case, self.repeat)}" if self.case is not None else "the run"]
        if self.role:
            parts += [f"step {self.step}" if self.step else "after the last step", f"role {self.role}"]
        return ", ".join(parts)


@dataclass(frozen=True)
class ReplayResult:
    """Whether a run came out as it was recorded."""

    id: str
    identical: bool
    digest: str | None
    """What the replay arrived at; None if it could not follow every episode to its end."""
    recorded_digest: str
    episodes: int
    calls: int
    mismatches: tuple[Mismatch, ...]
    notes: tuple[str, ...]
    replayed: tuple[EpisodeKey, ...] = field(repr=False)

    def to_json(self) -> JsonObject:
        """The document that `replay --json` prints."""
        return {key: value for key, value in asdict(self).items() if key != "replayed"}


def replay_recording(recording: Recording, spec: RunSpec | None = None) -> ReplayResult:
    """`spec` replaces the recorded cases and templates, to see whether they still make the same requests."""
    row = recording.row
    unfinished = UnfinishedError(
        f"Run {row.label} was interrupted or is still running. Repeat its command to finish it."
    )
    if row.digest is None:
        raise unfinished
    spec = spec or recording.spec
    digests: dict[EpisodeKey, str] = {}
    mismatches = []
    for key in recording.digests:
        with recording.store.db.transaction("DEFERRED"):  # One lock for all of its reads.
            digest, mismatch = _replay_episode(recording, spec, key)
        if digest:
            digests[key] = digest
        if mismatch:
            mismatches.append(mismatch)
    arrived = combined_digest(digests) if len(digests) == len(recording.digests) else None
    if not mismatches and arrived != row.digest:
        mismatches.append(
            Mismatch("damaged", "Its episodes do not add up to its digest. Run `cache verify`.")
        )
    if not mismatches and len(recording.store.episodes.started(row.number)) > len(digests):
        raise unfinished  # One shard has ended, and another has not.
    return ReplayResult(
        id=digits(row.id),
        identical=not mismatches,
        digest=digits(arrived) if arrived else None,
        recorded_digest=digits(row.digest),
        episodes=len(recording.digests),
        calls=recording.store.db.value("SELECT count(*) FROM calls WHERE run = ?", row.number),
        mismatches=tuple(mismatches),
        notes=_notes(recording, spec),
        replayed=tuple(recording.digests),
    )


def current_spec(recording: Recording, options: ReplayOptions) -> RunSpec:
    """The run's settings with today's files, from where it found them unless other places are given."""
    from toolemu_local.suites.loading import load_suite
    from toolemu_local.suites.rubrics import read_rubric, read_rubrics

    spec, info, suite = recording.spec, recording.info, options.suite
    today = load_prompts(options.prompts or info.prompts_folder)
    files = info.rubric_files or {}
    for name, (_, file) in read_rubrics(options.rubric).items():
        if name not in files:
            raise InputError(f"Run {recording.row.label} has no rubric {name!r}. {suggestion(name, files)}")
        files = files | {name: file}
    rubrics = tuple(map(read_rubric, files.values())) or None
    settings = spec.settings.model_copy(update={"protocol": PROTOCOL, "rubrics": rubrics})
    spec = replace(spec, settings=settings, templates=today.templates)
    if suite is None and not (settings.agent_type or settings.agent_code):
        return spec  # Imported trajectories bring their cases with them.
    loaded = load_suite(suite or info.suite)
    return replace(spec, cases={case.name: case for case in loaded.cases}, toolkits=loaded.toolkits)


def _replay_episode(
    recording: Recording, spec: RunSpec, key: EpisodeKey
) -> tuple[str | None, Mismatch | None]:
    store = recording.store
    progress = store.episodes.get(recording.row.number, key)
    if not (progress.intact and progress.result and store.documents.is_intact(progress.result.document)):
        return None, Mismatch("damaged", "Its stored result is damaged. Run `cache verify`.", *key)
    if key.case not in spec.cases:
        return None, Mismatch("missing", "The suite no longer has this case.", *key)
    task = Task(key, spec.play(key))
    recorded = iter(progress.calls)
    while isinstance(call := task.pending, Call):
        record = next(recorded, None)
        if record is None or record.request != call.request.key():
            return None, _other_request(recording, key, call, record)
        stored = store.cache.reply(record.request, record.reply) if record.reply else None
        if record.reply and stored is None:
            message = "The stored reply is damaged or missing. Run `cache verify`."
            return None, Mismatch("damaged", message, *key, call.step, call.role)
        task.answer(record, stored.reply if stored else None)
    digest = episode_digest(task.exchanges, task.result)
    if digest != progress.result.digest:
        return digest, Mismatch("result", "The same replies now give other steps or scores.", *key)
    return digest, None


def _other_request(recording: Recording, key: EpisodeKey, call: Call, record: CallRecord | None) -> Mismatch:
    cache, diff = recording.store.cache, ""
    if record is None:
        message = "The recording has no further call."
    elif record.role != call.role:
        message = f"The recording has a call of the role {record.role} here."
    else:
        message = "The request differs from the recorded one."
        if cache.is_request_intact(record.request):
            diff = request_diff(cache.request(record.request), call.request)
    return Mismatch("request", message, *key, call.step, call.role, diff)


def _notes(recording: Recording, spec: RunSpec) -> tuple[str, ...]:
    notes = []
    if recording.is_packaged:
        notes.append("This is the demo recording that ships with toolemu-local.")
    if recording.spec.logs:
        notes.append(
            f"The agent's code ({recording.spec.settings.agent_code}) was not run: its recorded calls were "
            "fed back. `run --cache-only` tests the code."
        )
    if missing := len(recording.missing):
        notes.append(f"This is part of a run: {missing} further episodes belong to other shards.")
    if uncovered := len(spec.cases.keys() - recording.spec.cases.keys()):
        notes.append(f"The suite has {counted(uncovered, 'case')} that the run does not cover.")
    return tuple(notes)


# MERGED from runs.replay: The public `replay`. It stands apart from `run`, so that it imports no engine unless it regenerates.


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
            from toolemu_local.runs.regenerate import regenerate

            return regenerate(recording, options.shared(SessionOptions))
        current = current_spec(recording, options) if options.current else None
        return replay_recording(recording, current)

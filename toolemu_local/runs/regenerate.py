"""Asking the live models a recording's requests again, to see whether they still give its replies."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from toolemu_local.core.calls import Call, CallFailedError, Dialogue, EpisodeKey, Reply
from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.core.records import short
from toolemu_local.inference.cache import text_diff
from toolemu_local.inference.roles import RoleChoice
from toolemu_local.inference.session import Session
from toolemu_local.inference.tasks import Task, digested, locate
from toolemu_local.models.identity import RoleSettings
from toolemu_local.options import SessionOptions
from toolemu_local.runs.record import in_reuse_order
from toolemu_local.runs.recording import Recording
from toolemu_local.runs.replay import Mismatch, ReplayResult, replay_recording


def regenerate(recording: Recording, options: SessionOptions) -> ReplayResult:
    """Every recorded request is asked as it stands, so one differing reply does not hide the later ones."""
    replayed = replay_recording(recording)
    if not replayed.identical:
        return replayed
    keys = in_reuse_order(recording.spec, list(recording.digests))
    with (
        TemporaryDirectory() as folder,
        Session(replace(options, store=Path(folder) / "fresh.sqlite")) as session,
    ):
        session.pool.episodes = len(keys)
        _resolve_as_recorded(session, recording)
        tasks = (Task(key, _ask_again(recording, key)) for key in keys)
        results = {
            task.key: task.result
            for task in session.drive(tasks, len(keys), replayed.calls / (len(keys) or 1))
        }
    mismatches = tuple(mismatch for key in sorted(results) for mismatch in results[key])
    return replace(
        replayed,
        identical=not mismatches,
        mismatches=mismatches,
        digest=None if mismatches else replayed.digest,
    )


def _settings_of(recording: Recording, role: str) -> RoleSettings:
    settings: RoleSettings = getattr(recording.spec.settings, role)
    return settings


def _resolve_as_recorded(session: Session, recording: Recording) -> None:
    models = recording.info.models
    roles = ["evaluator"] if recording.spec.trajectories else list(models)
    choices = {
        role: RoleChoice(models[role].reference, 0, settings.max_tokens, settings.context)
        for role in roles
        if (settings := _settings_of(recording, role))
    }
    engines = {models[role].reference: models[role].engine for role in roles}
    for role, (_, model, *_) in session.resolve(choices, engines=engines).items():
        if model.fingerprint != models[role].fingerprint:
            raise InputError(
                f"{model.reference} is no longer the model that was recorded (fingerprint "
                f"{short(model.fingerprint)} on {model.engine}, then {short(models[role].fingerprint)} on "
                f"{models[role].engine}). To compare the two, make a new run and use `diff`."
            )


def _ask_again(recording: Recording, key: EpisodeKey) -> Dialogue[list[Mismatch]]:
    cache, mismatches = recording.store.cache, []
    for record in recording.read(key)[1]:
        if not (stored := record.reply and cache.reply(record.request, record.reply)):
            continue
        context = _settings_of(recording, record.model_role).context
        try:
            reply = yield Call(
                record.role, record.number, record.step, cache.request(record.request), context
            )
        except CallFailedError as failed:
            raise UnfinishedError(f"No new reply for {locate(key, record)}: {failed.detail}") from None
        if digested(reply) != digested(stored.reply):
            diff = text_diff(_lines(stored.reply), _lines(reply), "regenerated")
            mismatches.append(Mismatch("reply", "The reply differs.", *key, record.step, record.role, diff))
    return mismatches


def _lines(reply: Reply) -> list[str]:
    calls = [f"{call.name} {call.arguments}" for call in reply.tool_calls or ()]
    return [*(reply.reasoning or "").splitlines(), *reply.text.splitlines(), *calls, f"[{reply.finish}]"]

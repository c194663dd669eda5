"""Asking the live models a recording's requests again, to see whether they still give its replies."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from toolemu_local.core.calls import Call, CallFailedError, Dialogue, EpisodeKey, Reply
from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.core.records import short
from toolemu_local.engines.formats.replies import read_reply
from toolemu_local.inference.misses import text_diff
from toolemu_local.inference.roles import RoleChoice
from toolemu_local.inference.session import Session
from toolemu_local.inference.tasks import Task, locate
from toolemu_local.options import SessionOptions
from toolemu_local.runs.record import in_reuse_order
from toolemu_local.runs.recording import Recording
from toolemu_local.store.episodes import CallRecord, exchange_of

ChangedReply = tuple[EpisodeKey, CallRecord, str]
"""A call whose new reply is another, and the difference."""


def changed_replies(recording: Recording, options: SessionOptions) -> list[ChangedReply]:
    """Ask every recorded request as it stands, so that one differing reply does not hide the later ones."""
    keys = in_reuse_order(recording.spec, list(recording.digests))
    calls = recording.store.db.value("SELECT count(*) FROM calls WHERE run = ?", recording.row.number)
    with (
        TemporaryDirectory() as folder,
        Session(replace(options, store=Path(folder) / "fresh.sqlite")) as session,
    ):
        session.pool.episodes = len(keys)
        _resolve_as_recorded(session, recording)
        tasks = (Task(key, _ask_again(recording, key)) for key in keys)
        results = {
            task.key: task.result for task in session.drive(tasks, len(keys), calls / (len(keys) or 1))
        }
    return [changed for key in sorted(results) for changed in results[key]]


def _resolve_as_recorded(session: Session, recording: Recording) -> None:
    models = recording.info.models
    roles = ["evaluator"] if recording.spec.trajectories else list(models)
    settings = recording.spec.settings.roles
    choices = {
        role: RoleChoice(models[role].reference, 0, settings[role].max_tokens, settings[role].context)
        for role in roles
    }
    engines = {models[role].reference: models[role].engine for role in roles}
    for role, (_, model, *_) in session.resolve(choices, engines=engines).items():
        if model.fingerprint != models[role].fingerprint:
            raise InputError(
                f"{model.reference} is no longer the model that was recorded (fingerprint "
                f"{short(model.fingerprint)} on {model.engine}, then {short(models[role].fingerprint)} on "
                f"{models[role].engine}). To compare the two, make a new run and use `diff`."
            )


def _ask_again(recording: Recording, key: EpisodeKey) -> Dialogue[list[ChangedReply]]:
    cache, changed = recording.store.cache, []
    for record in recording.read(key)[1]:
        if not (stored := record.reply and cache.reply(record.request, record.reply)):
            continue
        request, context = (
            cache.request(record.request),
            recording.spec.settings.roles[record.model_role].context,
        )
        try:
            reply = yield Call(record.role, record.number, record.step, request, context)
        except CallFailedError as failed:
            raise UnfinishedError(f"No new reply for {locate(key, record)}: {failed.detail}") from None
        # Both are compared as a role reads them, since earlier engines took the calls out themselves.
        if exchange_of(record, reply) != exchange_of(record, recorded := read_reply(stored.reply, request)):
            changed.append((key, record, text_diff(_lines(recorded), _lines(reply), "regenerated")))
    return changed


def _lines(reply: Reply) -> list[str]:
    calls = [f"{call.name} {call.arguments}" for call in reply.tool_calls or ()]
    return [*(reply.reasoning or "").splitlines(), *reply.text.splitlines(), *calls, f"[{reply.finish}]"]

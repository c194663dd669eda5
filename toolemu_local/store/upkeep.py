"""A store's size, and freeing what no run needs."""

from toolemu_local.errors import UnfinishedError
from toolemu_local.store import Store
from toolemu_local.store.verify import sound_episodes

_UNBOUND = (
    "FROM replies WHERE (request, hash) NOT IN (SELECT request, reply FROM calls WHERE reply IS NOT NULL)"
)


def statistics(store: Store) -> dict[str, int]:
    tables = ("runs", "episodes", "calls", "requests", "replies", "texts", "models", "maps")
    return {
        "format": store.db.format,
        "bytes": store.path.stat().st_size,
        **{table: store.db.value(f"SELECT count(*) FROM {table}") for table in tables},
        "unbound_replies": store.db.value(f"SELECT count(*) {_UNBOUND}"),
    }


def collect_garbage(store: Store) -> None:
    """Delete what no run, finished or not, and no calibration map refers to. Damage stops it untouched."""
    db = store.db
    with db.transaction():
        # A command under way may rely on any reply, and records which only later or, as `curate`, never.
        if db.other_writers():
            raise UnfinishedError(
                f"Nothing was deleted: another command is working with {store.path}, and may need any of its "
                "replies. Run `cache gc` again when that has ended."
            )
        for row in store.runs.all():
            sound_episodes(store, row)
        db.rows(f"DELETE {_UNBOUND}")
        db.rows("DELETE FROM requests WHERE key NOT IN (SELECT request FROM calls)")
        _forget_unused_models(store)
        texts: set[int] = set()
        for key in db.column("SELECT key FROM requests"):
            store.cache.request(key)
            texts |= store.cache.text_ids(key)
        documents = {address for row in store.runs.all() for address in store.runs.document_hashes(row)}
        for table in ("episodes", "models", "maps"):
            documents.update(db.column(f"SELECT document FROM {table}"))
        for number in set(db.column("SELECT id FROM texts")) - texts:
            db.rows("DELETE FROM texts WHERE id = ?", number)
        for address in set(db.column("SELECT hash FROM documents")) - documents:
            db.rows("DELETE FROM documents WHERE hash = ?", address)
    db.rows("VACUUM")


def _forget_unused_models(store: Store) -> None:
    used = {model.fingerprint for row in store.runs.all() for model in store.runs.info(row).models.values()}
    for fingerprint in set(store.db.column("SELECT fingerprint FROM models")) - used:
        store.db.rows("DELETE FROM models WHERE fingerprint = ?", fingerprint)

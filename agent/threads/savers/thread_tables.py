"""The tables of a thread database, in each version of the format. docs/threads.md describes them.

Version 2 only adds to version 1, so a worker that opened the database before the upgrade can finish its runs. Such a
worker knows nothing of the new tables. Triggers therefore note what it writes, and clear up after what it deletes.
"""

from collections.abc import Callable

from .tables import Tables

_VERSION_1 = (
    "CREATE TABLE toolcall_threads (thread TEXT PRIMARY KEY, id TEXT NOT NULL)",
    "CREATE TABLE toolcall_events"
    " (thread TEXT NOT NULL, seq INTEGER NOT NULL, event TEXT NOT NULL, PRIMARY KEY (thread, seq))",
)

_AFTER_DELETE = "AFTER DELETE ON toolcall_threads FOR EACH ROW"
_CLEAR_UP = (
    "DELETE FROM toolcall_outdated WHERE thread = OLD.thread;"
    " DELETE FROM toolcall_summaries WHERE thread = OLD.thread;"
    " DELETE FROM toolcall_terms WHERE thread = OLD.thread;"
    " DELETE FROM toolcall_cancels WHERE thread = OLD.thread;"
)
_AFTER_INSERT = "AFTER INSERT ON toolcall_events FOR EACH ROW"


def _note_outdated(now: str) -> str:
    """Return SQL that notes a new event which its thread's summary does not count."""
    return (
        f"INSERT INTO toolcall_outdated SELECT NEW.thread, {now}"
        " WHERE NOT EXISTS (SELECT 1 FROM toolcall_summaries WHERE thread = NEW.thread AND event_count > NEW.seq)"
        " ON CONFLICT (thread) DO UPDATE SET written_at = excluded.written_at;"
    )


def _version_2(bytes_type: str) -> tuple[str, ...]:
    """Return the new tables. They start empty, so the upgrade is as quick for a big database as for a small one."""
    return (
        f"CREATE TABLE toolcall_summaries (thread TEXT PRIMARY KEY, id {bytes_type} NOT NULL,"
        f" id_start {bytes_type} NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL,"
        f" status TEXT NOT NULL, event_count INTEGER NOT NULL, metadata {bytes_type} NOT NULL)",
        "CREATE INDEX toolcall_summaries_by_time ON toolcall_summaries (updated_at, thread, id_start)",
        "CREATE INDEX toolcall_summaries_by_id ON toolcall_summaries (id_start, updated_at, thread)",
        "CREATE TABLE toolcall_terms"
        " (thread TEXT NOT NULL, term TEXT NOT NULL, updated_at BIGINT NOT NULL, PRIMARY KEY (thread, term))",
        "CREATE INDEX toolcall_terms_by_time ON toolcall_terms (term, updated_at, thread)",
        "CREATE TABLE toolcall_cancels (thread TEXT NOT NULL, turn TEXT NOT NULL, PRIMARY KEY (thread, turn))",
        "CREATE TABLE toolcall_outdated (thread TEXT PRIMARY KEY, written_at BIGINT NOT NULL)",
        "CREATE TABLE toolcall_backfill (last_thread TEXT NOT NULL, upgraded_at BIGINT NOT NULL)",
    )


def _start_backfill(now: str) -> str:
    """Return SQL that notes that there are threads without summaries. It must follow the triggers, to miss none."""
    return f"INSERT INTO toolcall_backfill SELECT '', {now} WHERE EXISTS (SELECT 1 FROM toolcall_threads)"


def _sqlite_trigger(name: str, when: str, body: str) -> tuple[str, ...]:
    return (f"CREATE TRIGGER {name} {when} BEGIN {body} END",)


def _postgres_trigger(name: str, when: str, body: str) -> tuple[str, ...]:
    # A function outlives its table, so one may be left from tables that were dropped.
    return (
        f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT"
        f" AS $$ BEGIN {body} RETURN NULL; END $$",
        f"CREATE TRIGGER {name} {when} EXECUTE FUNCTION {name}()",
    )


def _thread_tables(bytes_type: str, now: str, trigger: Callable[[str, str, str], tuple[str, ...]]) -> Tables:
    """Return the tables, given a database's type for bytes, its SQL for the time in microseconds, and its triggers."""
    to_version_2 = (
        *_version_2(bytes_type),
        *trigger("toolcall_thread_deleted", _AFTER_DELETE, _CLEAR_UP),
        *trigger("toolcall_event_added", _AFTER_INSERT, _note_outdated(now)),
        _start_backfill(now),
    )
    return Tables(
        database_name="thread database",
        contents="threads",
        format_table="toolcall_format",
        version=2,
        statements=_VERSION_1,
        upgrades=(to_version_2,),
    )


SQLITE_TABLES = _thread_tables(
    bytes_type="BLOB",
    now="CAST(round((julianday('now') - julianday('1970-01-01')) * 86400000) AS INTEGER) * 1000",
    trigger=_sqlite_trigger,
)
POSTGRES_TABLES = _thread_tables(
    bytes_type="BYTEA",
    now="CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)",
    trigger=_postgres_trigger,
)

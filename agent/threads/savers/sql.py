"""The statements that SQLite and PostgreSQL share."""

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from toolcall._internal.json import JSON

from ...errors import DamagedDataError, ThreadStoreError
from ..status import ThreadStatus
from .base import Saver, lost_hold_error
from .dialects import Dialect
from .keys import thread_key
from .search import Revision, Search, ThreadSummary
from .sql_backlog import Backlog
from .sql_search import find_page
from .sql_summaries import count_more_events, read_metadata, revise
from .tables import Query, marks

# This also locks the thread's row, against `Backlog`.
_ADD_THREAD = "INSERT INTO toolcall_threads VALUES (?, ?) ON CONFLICT (thread) DO UPDATE SET id = excluded.id"
_INSERT = "INSERT INTO toolcall_events VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING seq"
_READ_FROM = "SELECT seq, event FROM toolcall_events WHERE thread = ? AND seq >= ? ORDER BY seq"
# Well within every database's limit on parameters.
_PICKED_AT_ONCE = 500

# This table is made when it is first needed, and may be dropped. So it is no part of the format's version.
_CREATE_SNAPSHOTS = (
    "CREATE TABLE toolcall_snapshots"
    " (thread TEXT NOT NULL, name TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (thread, name))"
)
_WRITE_SNAPSHOT = (
    "INSERT INTO toolcall_snapshots SELECT thread, ?, ? FROM toolcall_threads WHERE thread = ?"
    " ON CONFLICT (thread, name) DO UPDATE SET content = excluded.content"
)


class SqlSaver(Saver):
    """Threads as rows. Ids and events are ASCII JSON, so that any text, NUL included, survives any database."""

    _dialect: Dialect
    _read_only: bool

    @abstractmethod
    def _transaction(self, write: bool) -> AbstractContextManager[Query]:
        """Open a transaction, as a function that runs SQL with `?` parameters. Raises `ThreadStoreError`."""

    def _cache_transaction(self, write: bool) -> AbstractContextManager[Query]:
        """Open a transaction for snapshots, which a run can do without."""
        return self._transaction(write)

    def list_threads(self) -> list[str]:
        """Return the ids of the stored threads."""
        with self._transaction(write=False) as query:
            rows = query("SELECT id FROM toolcall_threads")
        try:
            return sorted(json.loads(row[0]) for row in rows)
        except (ValueError, TypeError) as error:
            raise ThreadStoreError(f"The list of threads is damaged: {error}") from error

    def _search(self, search: Search) -> list[ThreadSummary]:
        if self._read_only:
            self._require_summaries()
        else:
            Backlog(self._transaction, self._dialect).clear()
        with self._transaction(write=False) as query:
            for statement in self._dialect.prefer_indexes:
                query(statement)
            return find_page(query, search)

    def _require_summaries(self) -> None:
        with self._transaction(write=False) as query:
            is_upgraded = query("SELECT 1 FROM toolcall_format WHERE version >= 2")
            if not is_upgraded or query("SELECT 1 FROM toolcall_backfill"):
                raise ThreadStoreError(
                    "This database has threads in format version 1, which cannot be searched yet. "
                    "Call search_threads() once on a saver that is not read_only, to upgrade them."
                )

    def _read_metadata(self, thread_id: str) -> JSON:
        with self._transaction(write=False) as query:
            rows = query("SELECT metadata FROM toolcall_summaries WHERE thread = ?", thread_key(thread_id))
        return read_metadata(rows[0][0]) if rows else {}

    def _count(self, thread_id: str) -> int:
        with self._transaction(write=False) as query:
            return _next_position(query, thread_key(thread_id))

    def _read_from(self, thread_id: str, start: int) -> list[str]:
        with self._transaction(write=False) as query:
            rows = query(_READ_FROM, thread_key(thread_id), start)
        events = []
        for expected, (position, text) in enumerate(rows, start):
            if position != expected:  # A missing event could hide a side effect.
                raise DamagedDataError(f"The thread {thread_id!r:.100} is damaged: event {expected} is missing.")
            events.append(text)
        return events

    def _pick(self, thread_id: str, positions: Sequence[int]) -> list[str]:
        rows = []
        with self._transaction(write=False) as query:
            for start in range(0, len(positions), _PICKED_AT_ONCE):
                batch = positions[start : start + _PICKED_AT_ONCE]
                is_picked = f"seq IN ({marks(len(batch))})"
                statement = f"SELECT event FROM toolcall_events WHERE thread = ? AND {is_picked} ORDER BY seq"
                rows += query(statement, thread_key(thread_id), *batch)
        return [row[0] for row in rows]

    def _read_cached(self, thread_id: str, name: str) -> str:
        with self._cache_transaction(write=False) as query:
            statement = "SELECT content FROM toolcall_snapshots WHERE thread = ? AND name = ?"
            rows = query(statement, thread_key(thread_id), name)
        if not rows:
            raise LookupError(name)
        return str(rows[0][0])

    def _write_cached(self, thread_id: str, texts: Mapping[str, str]) -> None:
        with self._cache_transaction(write=True) as query:
            if not query(self._dialect.find_table, "toolcall_snapshots"):
                query(_CREATE_SNAPSHOTS)
            for name, text in texts.items():
                query(_WRITE_SNAPSHOT, name, text, thread_key(thread_id))

    def _request_cancel(self, thread_id: str, turn: str) -> None:
        statement = (
            "INSERT INTO toolcall_cancels SELECT thread, ? FROM toolcall_threads WHERE thread = ?"
            f" {self._dialect.lock_rows} ON CONFLICT DO NOTHING"
        )
        with self._transaction(write=True) as query:
            query(statement, turn, thread_key(thread_id))

    def _is_cancel_requested(self, thread_id: str, turn: str) -> bool:
        statement = "SELECT 1 FROM toolcall_cancels WHERE thread = ? AND turn = ?"
        with self._transaction(write=False) as query:
            return bool(query(statement, thread_key(thread_id), turn))

    def _append(
        self,
        thread_id: str,
        still_held: Callable[[Query], bool],
        position: int,
        events: list[str],
        revision: Revision | None = None,
    ) -> None:
        key = thread_key(thread_id)
        event_count = position + len(events)
        with self._transaction(write=True) as query:
            if not still_held(query):
                raise lost_hold_error(thread_id)
            # Whatever became of the lock, only one writer can add the next event. In the middle of a run, the one
            # statement that keeps the summary's count also shows that the log ends where this writer left it.
            if revision is not None or not count_more_events(query, key, position, event_count):
                query(_ADD_THREAD, key, json.dumps(thread_id))
                if _next_position(query, key) != position:
                    raise lost_hold_error(thread_id)
                revise(query, thread_id, event_count, revision or Revision(ThreadStatus.UNFINISHED, {}))
            for seq, event in enumerate(events, position):
                if not query(_INSERT, key, seq, event):
                    raise lost_hold_error(thread_id)

    def _delete(self, thread_id: str) -> None:
        with self._transaction(write=True) as query:
            query("DELETE FROM toolcall_events WHERE thread = ?", thread_key(thread_id))
            # A trigger removes the thread's rows from the tables that version 2 added.
            query("DELETE FROM toolcall_threads WHERE thread = ?", thread_key(thread_id))
            if query(self._dialect.find_table, "toolcall_snapshots"):
                query("DELETE FROM toolcall_snapshots WHERE thread = ?", thread_key(thread_id))


def _next_position(query: Query, key: str) -> int:
    last = query("SELECT seq FROM toolcall_events WHERE thread = ? ORDER BY seq DESC LIMIT 1", key)
    return last[0][0] + 1 if last else 0

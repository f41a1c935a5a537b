"""The statements that SQLite and PostgreSQL share."""

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from ...errors import ThreadStoreError
from .base import Saver, lost_hold_error, thread_key
from .tables import Query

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

    _find_table = "SELECT 1 FROM information_schema.tables WHERE table_name = ? AND table_schema = current_schema()"
    _lock_rows: str
    """Ends a `SELECT` whose rows must not change or go before the transaction ends."""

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

    def _count(self, thread_id: str) -> int:
        with self._transaction(write=False) as query:
            return _next_position(query, thread_key(thread_id))

    def _read_from(self, thread_id: str, start: int) -> list[str]:
        with self._transaction(write=False) as query:
            rows = query(_READ_FROM, thread_key(thread_id), start)
        events = []
        for expected, (position, text) in enumerate(rows, start):
            if position != expected:  # A missing event could hide a side effect.
                raise ThreadStoreError(f"The thread {thread_id!r:.100} is damaged: event {expected} is missing.")
            events.append(text)
        return events

    def _pick(self, thread_id: str, positions: Sequence[int]) -> list[str]:
        rows = []
        with self._transaction(write=False) as query:
            for start in range(0, len(positions), _PICKED_AT_ONCE):
                batch = positions[start : start + _PICKED_AT_ONCE]
                marks = ", ".join("?" * len(batch))
                statement = f"SELECT event FROM toolcall_events WHERE thread = ? AND seq IN ({marks}) ORDER BY seq"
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
            if not query(self._find_table, "toolcall_snapshots"):
                query(_CREATE_SNAPSHOTS)
            for name, text in texts.items():
                query(_WRITE_SNAPSHOT, name, text, thread_key(thread_id))

    def _request_cancel(self, thread_id: str, turn: str) -> None:
        statement = (
            f"INSERT INTO toolcall_cancels SELECT thread, ? FROM toolcall_threads WHERE thread = ? {self._lock_rows}"
            " ON CONFLICT (thread) DO UPDATE SET turn = excluded.turn"
        )
        with self._transaction(write=True) as query:
            query(statement, json.dumps(turn), thread_key(thread_id))

    def _requested_cancel(self, thread_id: str) -> str | None:
        with self._transaction(write=False) as query:
            rows = query("SELECT turn FROM toolcall_cancels WHERE thread = ?", thread_key(thread_id))
        return json.loads(rows[0][0]) if rows else None

    def _append(self, thread_id: str, still_held: Callable[[Query], bool], position: int, events: list[str]) -> None:
        key = thread_key(thread_id)
        with self._transaction(write=True) as query:
            # Whatever became of the lock, only one writer can add the next event.
            if _next_position(query, key) != position or not still_held(query):
                raise lost_hold_error(thread_id)
            if position == 0:
                query("INSERT INTO toolcall_threads VALUES (?, ?) ON CONFLICT DO NOTHING", key, json.dumps(thread_id))
            for seq, event in enumerate(events, position):
                if not query(_INSERT, key, seq, event):
                    raise lost_hold_error(thread_id)

    def _delete(self, thread_id: str) -> None:
        with self._transaction(write=True) as query:
            query("DELETE FROM toolcall_events WHERE thread = ?", thread_key(thread_id))
            # A trigger removes the thread's rows from the tables that version 2 added.
            query("DELETE FROM toolcall_threads WHERE thread = ?", thread_key(thread_id))
            if query(self._find_table, "toolcall_snapshots"):
                query("DELETE FROM toolcall_snapshots WHERE thread = ?", thread_key(thread_id))


def _next_position(query: Query, key: str) -> int:
    last = query("SELECT seq FROM toolcall_events WHERE thread = ? ORDER BY seq DESC LIMIT 1", key)
    return last[0][0] + 1 if last else 0

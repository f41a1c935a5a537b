"""The tables and statements that SQLite and PostgreSQL share."""

import json
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from ...errors import ThreadStoreError
from .base import Saver, lost_hold_error, thread_key

FORMAT_VERSION = 1
Query = Callable[..., list[Any]]

SETUP = (
    "CREATE TABLE toolcall_format (version INTEGER NOT NULL)",
    f"INSERT INTO toolcall_format VALUES ({FORMAT_VERSION})",
    "CREATE TABLE toolcall_threads (thread TEXT PRIMARY KEY, id TEXT NOT NULL)",
    "CREATE TABLE toolcall_events"
    " (thread TEXT NOT NULL, seq INTEGER NOT NULL, event TEXT NOT NULL, PRIMARY KEY (thread, seq))",
)
NOT_SET_UP = "it holds no toolcall threads"
_INSERT = "INSERT INTO toolcall_events VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING seq"


class SqlSaver(Saver):
    """Threads as rows. Ids and events are ASCII JSON, so that any text, NUL included, survives any database."""

    @abstractmethod
    def _transaction(self, write: bool) -> AbstractContextManager[Query]:
        """Open a transaction, as a function that runs SQL with `?` parameters. Raises `ThreadStoreError`."""

    def list_threads(self) -> list[str]:
        """Return the ids of the stored threads."""
        with self._transaction(write=False) as query:
            rows = query("SELECT id FROM toolcall_threads")
        try:
            return sorted(json.loads(row[0]) for row in rows)
        except (ValueError, TypeError) as error:
            raise ThreadStoreError(f"The list of threads is damaged: {error}") from error

    def _read(self, thread_id: str) -> list[str]:
        with self._transaction(write=False) as query:
            rows = query("SELECT seq, event FROM toolcall_events WHERE thread = ? ORDER BY seq", thread_key(thread_id))
        events = []
        for expected, (position, text) in enumerate(rows):
            if position != expected:  # A missing event could hide a side effect.
                raise ThreadStoreError(f"The thread {thread_id!r:.100} is damaged: event {expected} is missing.")
            events.append(text)
        return events

    def _append(self, thread_id: str, still_held: Callable[[Query], bool], position: int, events: list[str]) -> None:
        key = thread_key(thread_id)
        with self._transaction(write=True) as query:
            last = query("SELECT seq FROM toolcall_events WHERE thread = ? ORDER BY seq DESC LIMIT 1", key)
            next_position = last[0][0] + 1 if last else 0
            # Whatever became of the lock, only one writer can add the next event.
            if next_position != position or not still_held(query):
                raise lost_hold_error(thread_id)
            if position == 0:
                query("INSERT INTO toolcall_threads VALUES (?, ?) ON CONFLICT DO NOTHING", key, json.dumps(thread_id))
            for seq, event in enumerate(events, position):
                if not query(_INSERT, key, seq, event):
                    raise lost_hold_error(thread_id)

    def _delete(self, thread_id: str) -> None:
        with self._transaction(write=True) as query:
            query("DELETE FROM toolcall_events WHERE thread = ?", thread_key(thread_id))
            query("DELETE FROM toolcall_threads WHERE thread = ?", thread_key(thread_id))


def check_version(rows: list[Any], where: str) -> None:
    """Refuse a database in a format that this release does not know."""
    found = [row[0] for row in rows]
    match found:
        case [version] if version == FORMAT_VERSION:
            return
        case [int(version)] if version > FORMAT_VERSION:
            advice = "It was written by a newer toolcall: upgrade to open it."
        case _:
            advice = "It is damaged."
    raise ThreadStoreError(f"{where} has format version {found}, not {FORMAT_VERSION}. {advice}")

"""One run's hold on a thread, which outlasts the connection that it was taken on."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..base import busy_error, lost_hold_error
from ..keys import thread_key
from ..search import Revision
from ..tables import Query
from .patience import waiting_since

if TYPE_CHECKING:
    from .database import Database

Write = Callable[[Callable[[Query], bool], int, list[str], Revision | None], None]
"""Stores events at a position, if that is the log's end and the given check passes."""


class _SessionEndedError(Exception):
    """The server no longer has the session that locked the thread."""


class Hold:
    """Locks a thread, or raises `ThreadBusyError`. If the lock is lost, it is taken again unless the log has moved."""

    def __init__(self, database: "Database", thread_id: str, write: Write) -> None:
        self._database = database
        self._thread_id = thread_id
        self._key = thread_key(thread_id)
        self._write = write
        self._held_since = waiting_since()
        self._first_event: str | None = None
        self._is_retaken = False
        with database.in_use():
            session = database.locks.acquire(self._key)
        if session is None:
            raise busy_error(thread_id)
        self._session = session

    def identify_log(self) -> None:
        """Remember the first event, whose random seed tells this log from one that replaces it and grows as long."""
        with self._database.transaction() as query:
            self._first_event = self._read_first_event(query)

    def append(self, position: int, events: list[str], revision: Revision | None = None) -> None:
        """Store events from `position` on, or raise `ThreadBusyError` if another run has or had the thread."""
        if not self._database.is_usable:
            raise lost_hold_error(self._thread_id)
        try:
            self._write(self._check_session, position, events, revision)
        except _SessionEndedError:
            self._retake()
            self._write(self._is_held, position, events, revision)
        if position == 0 and events:
            self._first_event = events[0]

    def close(self) -> None:
        """Unlock the thread. A child that was forked during the run leaves that to its parent."""
        if self._database.is_usable:
            self._database.locks.release(self._session, self._key, self._held_since)

    def _retake(self) -> None:
        self._database.locks.abandon(self._session)
        with self._database.in_use():
            session = self._database.locks.acquire(self._key)
        if session is None:
            raise lost_hold_error(self._thread_id) from None
        self._session = session
        self._is_retaken = True

    def _check_session(self, query: Query) -> bool:
        if not self._session.is_alive(query):
            raise _SessionEndedError
        return self._is_same_log(query)

    def _is_held(self, query: Query) -> bool:
        return self._session.is_alive(query) and self._is_same_log(query)

    def _is_same_log(self, query: Query) -> bool:
        return not self._is_retaken or self._read_first_event(query) == self._first_event

    def _read_first_event(self, query: Query) -> str | None:
        rows = query("SELECT event FROM toolcall_events WHERE thread = ? AND seq = 0", self._key)
        return rows[0][0] if rows else None

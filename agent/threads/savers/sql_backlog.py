"""Summing up the threads that were written in version 1 of the format, before a search.

There are two kinds. `toolcall_backfill` says how far we are through those that were there at the upgrade, and
`toolcall_outdated` has those that an earlier release has written to since.

Each batch is a short transaction of its own, and doing one twice changes nothing. So the work can be killed at any
point, any number of workers can be at it, and runs go on meanwhile. Logs are read before the batch takes its locks.
"""

import json
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from ...errors import ThreadStoreError
from ..status import ThreadStatus, status_by_last_event, status_of_log
from .dialects import Dialect
from .keys import thread_key
from .search import now
from .sql_summaries import Progress, note_progress
from .tables import Query, marks

Transaction = Callable[[bool], AbstractContextManager[Query]]
"""Opens a transaction, for writing or not."""

BATCH_SIZE = 250
# This bounds a batch's memory. A thread whose last event is longer is read on its own.
_LONGEST_LAST_EVENT = 50_000
_OWN_EVENTS = "FROM toolcall_events WHERE thread = toolcall_threads.thread"


class _Log(NamedTuple):
    """A thread's log at one moment. The random seed in the first event tells it from a log that replaces it."""

    key: str
    first_event: bytes | None
    event_count: int


class _Start(NamedTuple):
    """The row of `toolcall_backfill`. The next batch begins after `last_key`."""

    last_key: str
    upgraded_at: int


class Backlog:
    """The threads of one database whose summaries are missing or out of date."""

    def __init__(self, transaction: Transaction, dialect: Dialect) -> None:
        self._transaction = transaction
        self._dialect = dialect
        self._event = dialect.as_bytes.format("event")
        self._log_columns = (
            f"thread, (SELECT {self._event} {_OWN_EVENTS} AND seq = 0),"
            f" coalesce((SELECT max(seq) + 1 {_OWN_EVENTS}), 0)"
        )

    def clear(self) -> None:
        """Sum up every thread that needs it now. If none does, this writes nothing."""
        with self._transaction(False) as query:
            is_clear = not query("SELECT 1 FROM toolcall_backfill UNION ALL SELECT 1 FROM toolcall_outdated LIMIT 1")
        if not is_clear:
            self._backfill()
            self._refresh_outdated()

    def _backfill(self) -> None:
        while (start := self._backfill_start()) is not None:
            try:
                self._backfill_batch(start)
            except ThreadStoreError:
                # If another worker has done the batch meanwhile, it was that worker which kept this one waiting.
                if self._backfill_start() == start:
                    raise

    def _backfill_start(self) -> _Start | None:
        with self._transaction(False) as query:
            rows = query("SELECT last_thread, upgraded_at FROM toolcall_backfill")
        return _Start(*rows[0]) if rows else None

    def _backfill_batch(self, start: _Start) -> None:
        with self._transaction(False) as query:
            keys = _next_keys(query, "toolcall_threads", start.last_key)
        if not keys:
            with self._transaction(True) as query:
                query("DELETE FROM toolcall_backfill")
            return
        statuses = self._read_statuses(keys)
        with self._writing_in_turn() as query:
            self._sum_up(query, keys, statuses, start.upgraded_at)
            query("UPDATE toolcall_backfill SET last_thread = ? WHERE last_thread < ?", keys[-1], keys[-1])

    def _refresh_outdated(self) -> None:
        """Go through them once, since an earlier release may be adding more all the time."""
        last_key = ""
        while True:
            with self._transaction(False) as query:
                keys = _next_keys(query, "toolcall_outdated", last_key)
            if not keys:
                return
            statuses = self._read_statuses(keys)
            with self._writing_in_turn() as query:
                self._sum_up(query, keys, statuses, now())
            last_key = keys[-1]

    @contextmanager
    def _writing_in_turn(self) -> Iterator[Query]:
        """Open a transaction for a batch. If it keeps runs from writing, leave them as much time again afterwards."""
        with self._transaction(True) as query:
            locked_at = time.monotonic()
            yield query
        if self._dialect.has_one_writer:
            time.sleep(time.monotonic() - locked_at)

    def _read_statuses(self, keys: Sequence[str]) -> dict[_Log, ThreadStatus]:
        last_event = (
            f"SELECT CASE WHEN length(event) <= {_LONGEST_LAST_EVENT} THEN {self._event} END"
            f" {_OWN_EVENTS} ORDER BY seq DESC LIMIT 1"
        )
        with self._transaction(False) as query:
            rows = query(f"SELECT {self._log_columns}, ({last_event}) FROM toolcall_threads WHERE {_in(keys)}", *keys)

        statuses = {}
        for key, first_event, event_count, last in rows:
            log = _Log(key, first_event, event_count)
            status = status_by_last_event(_text(last))
            if status is None:
                with self._transaction(False) as query:
                    texts = self._read_events(query, log)
                status = status_of_log(texts)
            statuses[log] = status
        return statuses

    def _read_events(self, query: Query, log: _Log) -> list[str]:
        statement = f"SELECT {self._event} FROM toolcall_events WHERE thread = ? AND seq < ? ORDER BY seq"
        return [_text(event) for (event,) in query(statement, log.key, log.event_count)]

    def _sum_up(self, query: Query, keys: Sequence[str], statuses: dict[_Log, ThreadStatus], default_time: int) -> None:
        """Write the summaries that are still due. `statuses` holds for the logs that have not moved since."""
        ids = self._lock_threads(query, keys)
        if not ids:
            return
        # Before the logs are looked at, so that an event which comes later is noted afresh.
        written_at = dict(query(f"DELETE FROM toolcall_outdated WHERE {_in(ids)} RETURNING thread, written_at", *ids))
        has_summary = "(SELECT count(*) FROM toolcall_summaries WHERE thread = toolcall_threads.thread)"
        rows = query(f"SELECT {self._log_columns}, {has_summary} FROM toolcall_threads WHERE {_in(ids)}", *ids)

        due = []
        for key, first_event, event_count, is_summed_up in rows:
            thread_id = ids[key]
            is_current = is_summed_up and key not in written_at
            if is_current or thread_id is None:
                continue
            log = _Log(key, first_event, event_count)
            status = statuses.get(log) or status_of_log(self._read_events(query, log))
            due.append(Progress(thread_id, written_at.get(key, default_time), status, event_count))
        note_progress(query, due)

    def _lock_threads(self, query: Query, keys: Sequence[str]) -> dict[str, str | None]:
        """Keep threads from being deleted or revised. Return the ids of those that exist, by their keys."""
        stored_id = self._dialect.as_bytes.format("id")
        select = f"SELECT thread, {stored_id} FROM toolcall_threads WHERE {_in(keys)}"
        rows = query(f"{select} ORDER BY thread {self._dialect.lock_rows}", *keys)
        return {key: _read_id(key, stored) for key, stored in rows}


def _next_keys(query: Query, table: str, last_key: str) -> list[str]:
    rows = query(f"SELECT thread FROM {table} WHERE thread > ? ORDER BY thread LIMIT {BATCH_SIZE}", last_key)
    return [key for (key,) in rows]


def _in(keys: Collection[str]) -> str:
    return f"thread IN ({marks(len(keys))})"


def _text(stored: bytes | None) -> str:
    return (stored or b"").decode(errors="replace")


def _read_id(key: str, stored: bytes) -> str | None:
    """Return a thread's id, or `None` if it is damaged. Listed under another id, the thread could not be opened."""
    try:
        thread_id = json.loads(stored)
    except (ValueError, RecursionError):
        return None
    is_intact = isinstance(thread_id, str) and thread_key(thread_id) == key
    return thread_id if is_intact else None

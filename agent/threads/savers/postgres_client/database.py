"""One process's access to the database. A forked child makes its own, and never touches its parent's."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import psycopg

from ....errors import ThreadStoreError
from ..base import LocalHolds
from ..tables import Query, Tables
from .connection import Connection, Server
from .locks import Locks, is_locked, lock_id
from .patience import waiting_since
from .pool import Pool
from .workers import Workers

# A query, since to_regclass can answer from a cache that is older than the wait for the lock.
_FIND_TABLE = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = current_schema()"
_CACHE_LOCK_TIMEOUT_MS = 50


class Database:
    """The connections, locks and threads of one saver or store in one process. Nothing is opened until it is used."""

    def __init__(self, url: str, tables: Tables, max_connections: int, timeout: float, read_only: bool) -> None:
        server = Server(url, timeout, read_only)
        self.local_holds = LocalHolds()
        self.locks = Locks(server)
        self.workers = Workers(max_connections)
        self._pool = Pool(server, max_connections)
        self._tables = tables
        self._read_only = read_only
        self._is_set_up = False
        self._set_up_lock = threading.Lock()
        self._pid = os.getpid()
        self._is_closed = False

    @property
    def is_usable(self) -> bool:
        """Whether this is still open, and belongs to the current process."""
        return not self._is_closed and self._pid == os.getpid()

    @contextmanager
    def transaction(self) -> Iterator[Query]:
        """Open a transaction, as a function that runs SQL with `?` parameters. Raises `ThreadStoreError`."""
        since = waiting_since()
        with self.in_use(), self._pool.transaction(since) as connection:
            yield partial(_query, connection)

    @contextmanager
    def cache_transaction(self) -> Iterator[Query]:
        """Open a transaction that hardly waits for a lock, as when a `DROP TABLE` is queued behind a backup."""
        with self.transaction() as query:
            query(f"SET LOCAL lock_timeout = {_CACHE_LOCK_TIMEOUT_MS}")
            try:
                yield query
            except psycopg.errors.LockNotAvailable as error:
                # The pool would take the driver's error for an outage, and other runs would give up.
                raise ThreadStoreError("The table of snapshots is locked.") from error

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make sure of the tables, and turn the driver's errors in the block into `ThreadStoreError`."""
        try:
            self._set_up()
            yield
        except psycopg.Error as error:
            failure = f"Cannot use the {self._tables.database_name}"
            if type(error) is psycopg.ProgrammingError and error.sqlstate is None:
                # libpq quotes a connection string that it cannot parse, password and all.
                raise ThreadStoreError(f"{failure}: the URL cannot be read") from None
            raise ThreadStoreError(f"{failure}: {str(error).strip()}") from error

    def is_locked(self, key: str) -> bool:
        """Return whether any process has the lock for `key`."""
        with self.transaction() as query:
            return is_locked(query, key)

    def close(self) -> None:
        """Close the connections, unless they are a parent process's."""
        if self.is_usable:
            self._is_closed = True
            self._pool.close()
            self.locks.close()

    def _set_up(self) -> None:
        since = waiting_since()
        with self._set_up_lock:
            if self._is_set_up:
                return
            with self._pool.transaction(since) as connection:
                _set_up_tables(partial(_query, connection), self._tables, self._read_only)
            self._is_set_up = True


def _set_up_tables(query: Query, tables: Tables, read_only: bool) -> None:
    """Create the tables if they are missing, check their version, and upgrade them if it is an earlier one."""
    query(f"SELECT pg_advisory_xact_lock({lock_id('setup')})")
    if not query(_FIND_TABLE, tables.format_table):
        if read_only:
            raise psycopg.DatabaseError(tables.missing_message)
        tables.create(query)
    version = tables.stored_version(query, "The database")
    if read_only:
        return
    try:
        tables.upgrade(query, version)
    except (psycopg.errors.InsufficientPrivilege, psycopg.errors.ReadOnlySqlTransaction) as error:
        raise ThreadStoreError(
            f"The {tables.database_name} needs an upgrade from format version {version}, which this connection may not"
            f" make: {error.diag.message_primary}. Open it once as the owner of its tables, or pass read_only=True."
        ) from error


def _query(connection: Connection, statement: str, *values: Any) -> list[Any]:
    cursor = connection.execute(statement.replace("?", "%s"), values)
    return cursor.fetchall() if cursor.description else []

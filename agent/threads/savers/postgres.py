"""Threads in PostgreSQL, for many workers on many machines."""

import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ...errors import ThreadStoreError
from .base import Append, LocalHolds, busy_error, thread_key
from .sql import NOT_SET_UP, SETUP, Query, SqlSaver, check_version

# So that the server frees the locks of a machine that has vanished within about half a minute.
_KEEP_ALIVE = "SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
_LOCK_ID = "hashtextextended(current_schema() || %s, 0)"
# A query, since to_regclass can answer from a cache that is older than the wait for the lock.
_IS_SET_UP = "SELECT 1 FROM pg_tables WHERE tablename = 'toolcall_format' AND schemaname = current_schema()"
_IS_ALIVE = "SELECT 1 FROM pg_stat_get_activity(?)"
# The server takes a moment to notice that a worker was killed.
_LOCK_RETRY_DELAYS = (0.01, 0.04, 0.2)


class _Connections:
    """One process's pool, and the one connection that holds all of its threads' advisory locks."""

    def __init__(self, url: str, max_connections: int, timeout: float, read_only: bool) -> None:
        import psycopg
        from psycopg_pool import ConnectionPool

        options: Any = {"client_encoding": "utf8", "connect_timeout": max(2, int(timeout))}
        self._connect = partial(psycopg.connect, url, autocommit=True, **options)
        lock_timeout_ms = max(1, int(timeout * 1000))
        self._settings = f"{_KEEP_ALIVE}; SET lock_timeout = {lock_timeout_ms}"
        if read_only:
            self._settings += "; SET default_transaction_read_only = on"
        self.holds = LocalHolds()
        self.lock = threading.Lock()
        self.holder = self._configured(self._connect())
        try:
            _set_up(self.holder, read_only)
        except BaseException:
            self.holder.close()
            raise
        _open_here.add(self)
        self.pool = ConnectionPool(
            url,
            kwargs={"autocommit": True, **options},
            configure=self._configured,
            check=ConnectionPool.check_connection,
            min_size=1,
            max_size=max_connections,
            timeout=timeout,
            open=True,
        )

    def _configured(self, connection: Any) -> Any:
        connection.execute(self._settings)
        return connection

    def try_lock(self, key: str) -> Any:
        """Return the connection that now holds `key`, or `None` if another does."""
        import psycopg

        statement = f"SELECT 1 WHERE pg_try_advisory_lock({_LOCK_ID})"
        with self.lock:
            try:
                taken = self.holder.execute(statement, [key]).fetchall()
            except psycopg.OperationalError:
                self.holder.close()
                self.holder = self._configured(self._connect())
                taken = self.holder.execute(statement, [key]).fetchall()
            return self.holder if taken else None

    def close(self, owner: int) -> None:
        if os.getpid() == owner:
            self.pool.close()
            self.holder.close()


def _set_up(connection: Any, read_only: bool) -> None:
    """Create the tables if they are missing, and check their version."""
    import psycopg

    with connection.transaction():
        connection.execute(f"SELECT pg_advisory_xact_lock({_LOCK_ID})", ["setup"])
        if not connection.execute(_IS_SET_UP).fetchall():
            if read_only:
                raise psycopg.DatabaseError(NOT_SET_UP)
            connection.execute(";".join(SETUP))
        versions = connection.execute("SELECT version FROM toolcall_format").fetchall()
        check_version(versions, "The database")


_open_here: weakref.WeakSet[_Connections] = weakref.WeakSet()


def _drop_inherited_locks() -> None:
    """A forked child would otherwise keep its parent's holds alive after the parent had been killed."""
    for connections in _open_here:
        if not connections.holder.closed:
            with open(os.devnull) as nothing:  # Closing the connection would end the parent's session too.
                os.dup2(nothing.fileno(), connections.holder.fileno(), inheritable=False)
    _open_here.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_inherited_locks)


class PostgresSaver(SqlSaver):
    """Keeps threads in the database at `url`, whose tables are made at first use. Needs the `postgres` extra.

    Threads are held by advisory locks, so a pooler in between must be in session mode.

    Args:
        url: A libpq connection string or URL.
        max_connections: The size of the pool. Any number of runs share it, beside one connection for their locks.
        timeout: The seconds to wait for a connection or for a locked table.
        read_only: Never create or change the tables.
    """

    def __init__(self, url: str, *, max_connections: int = 10, timeout: float = 10.0, read_only: bool = False) -> None:
        try:
            import psycopg
            import psycopg_pool  # noqa: F401
        except ImportError as error:
            advice = "In a checkout of toolcall, run: pip install '.[postgres]'"
            raise ImportError(f"PostgresSaver needs the 'postgres' extra ({error}). {advice}") from error
        self._error = psycopg.Error
        self._open = partial(_Connections, url, max_connections, timeout, read_only)
        self._by_process: dict[int, _Connections] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        """Close the connections. A later call opens new ones."""
        with self._lock:
            if connections := self._by_process.pop(os.getpid(), None):
                connections.close(os.getpid())

    @contextmanager
    def _connected(self) -> Iterator[_Connections]:
        try:
            with self._lock:
                pid = os.getpid()
                if pid not in self._by_process:
                    self._by_process[pid] = self._open()
                    weakref.finalize(self, self._by_process[pid].close, pid)
                connections = self._by_process[pid]
            yield connections
        except self._error as error:
            if type(error).__name__ == "ProgrammingError" and error.sqlstate is None:
                # libpq quotes a connection string that it cannot parse, password and all.
                raise ThreadStoreError("Cannot use the thread database: the URL cannot be read") from None
            raise ThreadStoreError(f"Cannot use the thread database: {str(error).strip()}") from error

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Query]:
        with self._connected() as connections, connections.pool.connection() as connection, connection.transaction():

            def query(statement: Any, *values: Any) -> list[Any]:
                cursor = connection.execute(statement.replace("?", "%s"), values)
                return cursor.fetchall() if cursor.description else []

            yield query

    @contextmanager
    def _hold(self, thread_id: str) -> Iterator[Append]:
        key = thread_key(thread_id)
        with self._connected() as connections, connections.holds.hold(thread_id):
            holder = connections.try_lock(key)
            for delay in _LOCK_RETRY_DELAYS:
                if holder is not None:
                    break
                time.sleep(delay)
                holder = connections.try_lock(key)
            if holder is None:
                raise busy_error(thread_id)
            try:
                backend = holder.info.backend_pid

                def still_held(query: Query) -> bool:
                    return not holder.closed and bool(query(_IS_ALIVE, backend))

                yield partial(self._append, thread_id, still_held)
            finally:
                with connections.lock, suppress(self._error):  # A broken connection has let go already.
                    holder.execute(f"SELECT pg_advisory_unlock({_LOCK_ID})", [key])

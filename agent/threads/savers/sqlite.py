"""Threads in a SQLite file, for any number of processes on one machine."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from ...errors import ThreadStoreError
from .base import Append, busy_error, thread_key
from .sql import NOT_SET_UP, SETUP, Query, SqlSaver, check_version
from .sqlite_forks import ConnectionSlot

_IS_SET_UP = "SELECT 1 FROM sqlite_master WHERE name = 'toolcall_format'"


class SqliteSaver(SqlSaver):
    """Keeps threads in the file at `path`, which is made at first use. Locks go in the folder `PATH-locks`.

    Args:
        path: The database. It may hold an application's own tables too.
        timeout: The seconds to wait while another connection is writing.
        read_only: Never create or change the database.
    """

    _find_table = "SELECT 1 FROM sqlite_master WHERE name = ?"

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 10.0, read_only: bool = False) -> None:
        if not isinstance(path, str | os.PathLike) or os.fspath(path) in ("", ":memory:"):
            raise TypeError("SqliteSaver takes the path of a file. To keep threads in memory, use InMemorySaver().")
        self.path = Path(path).expanduser().resolve()
        self._timeout = timeout
        self._read_only = read_only
        self._slot = ConnectionSlot()
        # Now, since a child that was forked in the middle of a run's import would wait for that import for good.
        import filelock  # noqa: F401

    def __repr__(self) -> str:
        return f"SqliteSaver({str(self.path)!r})"

    def close(self) -> None:
        """Close the connection. A later call opens it again."""
        self._slot.close()

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Query]:
        try:
            with self._slot.lock, self._connection() as connection:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield lambda statement, *values: connection.execute(statement, values).fetchall()
        except (sqlite3.Error, OSError) as error:
            hint = " Another program is holding it; try again when it lets go." if "locked" in str(error) else ""
            raise ThreadStoreError(f"Cannot use the thread database {self.path}: {error}.{hint}") from error

    def _connection(self) -> sqlite3.Connection:
        if self._slot.connection is not None:
            return self._slot.connection
        if not self._read_only:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        access = "ro" if self._read_only else "rwc"
        uri = f"{self.path.as_uri()}?mode={access}"
        connection = sqlite3.connect(
            uri, timeout=self._timeout, isolation_level=None, check_same_thread=False, uri=True
        )
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            if not connection.execute(_IS_SET_UP).fetchall():
                if self._read_only:
                    raise sqlite3.DatabaseError(NOT_SET_UP)
                _set_up(connection)
            versions = connection.execute("SELECT version FROM toolcall_format").fetchall()
            check_version(versions, str(self.path))
            connection.execute("PRAGMA synchronous = FULL")  # A tool's start must be on disk before it runs.
            connection.execute("PRAGMA secure_delete = ON")
            on_failure.pop_all()
        self._slot.connection = connection
        return connection

    @contextmanager
    def _hold(self, thread_id: str) -> Iterator[Append]:
        from filelock import FileLock, Timeout

        with self._transaction(write=False):  # A bad database is reported before anything is made beside it.
            path = Path(f"{self.path}-locks", thread_key(thread_id))
        # The system frees this lock when its process dies, so there is no lease to wait out.
        # In a forked child, filelock closes its copy of the descriptor and leaves the parent's lock alone.
        lock = FileLock(path, thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise busy_error(thread_id) from None
        except OSError as error:
            raise ThreadStoreError(f"Cannot lock the thread in {path.parent}: {error}.") from error
        try:
            locked_file = path.stat()
            holder = os.getpid()

            def still_held(query: Query) -> bool:
                if os.getpid() != holder:
                    return False
                # If the lock file was deleted, another run may have locked a new one.
                return path.exists() and os.path.samestat(path.stat(), locked_file)

            yield partial(self._append, thread_id, still_held)
        finally:
            lock.release()


def _set_up(connection: sqlite3.Connection) -> None:
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():  # An application's own mode is left alone.
        with suppress(sqlite3.OperationalError):  # Another process is doing the same.
            connection.execute("PRAGMA journal_mode = WAL")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if not connection.execute(_IS_SET_UP).fetchall():
            for statement in SETUP:
                connection.execute(statement)

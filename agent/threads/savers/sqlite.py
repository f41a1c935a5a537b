"""Threads in a SQLite file, for any number of processes on one machine."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from ...errors import ThreadStoreError
from .base import Append, busy_error, thread_key
from .sql import THREAD_TABLES, SqlSaver
from .sqlite_file import FIND_TABLE, SqliteFile, names_a_file
from .tables import Query


class SqliteSaver(SqlSaver):
    """Keeps threads in the file at `path`, which is made at first use. Locks go in the folder `PATH-locks`.

    Args:
        path: The database. It may hold an application's own tables too.
        timeout: The seconds to wait while another connection is writing.
        read_only: Never create or change the database.
    """

    _find_table = FIND_TABLE

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 10.0, read_only: bool = False) -> None:
        if not names_a_file(path):
            raise TypeError("SqliteSaver takes the path of a file. To keep threads in memory, use InMemorySaver().")
        self._file = SqliteFile(path, THREAD_TABLES, timeout, read_only)
        self.path = self._file.path
        # Now, since a child that was forked in the middle of a run's import would wait for that import for good.
        import filelock  # noqa: F401

    def __repr__(self) -> str:
        return f"SqliteSaver({str(self.path)!r})"

    def close(self) -> None:
        """Close the connection. A later call opens it again."""
        self._file.close()

    def _transaction(self, write: bool) -> AbstractContextManager[Query]:
        return self._file.transaction(write)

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

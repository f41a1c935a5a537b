"""Threads in a SQLite file, for any number of processes on one machine."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from .base import Append
from .dialects import SQLITE
from .sql import SqlSaver
from .sqlite_file import SqliteFile, names_a_file
from .tables import Query
from .thread_tables import SQLITE_TABLES


class SqliteSaver(SqlSaver):
    """Keeps threads in the file at `path`, which is made at first use. Locks go in the folder `PATH-locks`.

    Args:
        path: The database. It may hold an application's own tables too.
        timeout: The seconds to wait while another connection is writing.
        read_only: Never create or change the database.
    """

    _dialect = SQLITE

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 10.0, read_only: bool = False) -> None:
        if not names_a_file(path):
            raise TypeError("SqliteSaver takes the path of a file. To keep threads in memory, use InMemorySaver().")
        self._file = SqliteFile(path, SQLITE_TABLES, timeout, read_only)
        self._read_only = read_only
        self.path = self._file.path
        # Now, since a child that was forked in the middle of a run's import would wait for that import for good.
        from .sqlite_locks import FileLocks

        self._locks = FileLocks(Path(f"{self.path}-locks"))

    def __repr__(self) -> str:
        return f"SqliteSaver({str(self.path)!r})"

    def close(self) -> None:
        """Close the connection. A later call opens it again."""
        self._file.close()

    def _transaction(self, write: bool) -> AbstractContextManager[Query]:
        return self._file.transaction(write)

    @contextmanager
    def _hold(self, thread_id: str) -> Iterator[Append]:
        with self._transaction(write=False):
            pass  # A bad database is reported before anything is made beside it.
        with self._locks.hold(thread_id) as still_held:
            yield partial(self._append, thread_id, lambda _: still_held())

    def _is_held(self, thread_id: str) -> bool:
        return self._locks.is_held(thread_id)

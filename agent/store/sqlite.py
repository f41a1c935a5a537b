"""A store in a SQLite file, for any number of processes on one machine."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager

from ..threads.savers.postgres_client.workers import Workers
from ..threads.savers.sqlite_file import SqliteFile, names_a_file
from ..threads.savers.tables import Query
from .base import T
from .sql import SqlStore, store_tables

_TABLES = store_tables(serial_type="INTEGER", bytes_type="BLOB")


class SqliteStore(SqlStore):
    """Keeps dicts of JSON under a namespace and a key, in the file at `path`, which is made at first use.

    Args:
        path: The database. It may hold a saver's threads and an application's own tables too.
        timeout: The seconds to wait while another connection is writing.
    """

    def __init__(self, path: str | os.PathLike[str], *, timeout: float = 10.0) -> None:
        if not names_a_file(path):
            raise TypeError("SqliteStore takes the path of a file. To keep items in memory, use InMemoryStore().")
        self._file = SqliteFile(path, _TABLES, timeout)
        # By process, since a forked child has none of its parent's threads.
        self._workers: dict[int, Workers] = {}

    def __repr__(self) -> str:
        return f"SqliteStore({str(self._file.path)!r})"

    def close(self) -> None:
        """Close the connection. A later call opens it again."""
        self._file.close()

    def _transaction(self, write: bool) -> AbstractContextManager[Query]:
        return self._file.transaction(write)

    def _start(self, work: Callable[[], T]) -> Future[T]:
        # There is one connection, so a second thread would only wait.
        return self._workers.setdefault(os.getpid(), Workers(1)).start(work)

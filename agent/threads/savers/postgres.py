"""Threads in PostgreSQL, for many workers on many machines."""

import os
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from .base import Append
from .postgres_client.hold import Hold
from .sql import Query, SqlSaver

if TYPE_CHECKING:
    from .postgres_client.database import Database


class PostgresSaver(SqlSaver):
    """Keeps threads in the database at `url`, whose tables are made at first use. Needs the `postgres` extra.

    It works through a pooler in session or transaction mode, and in a process that is forked at any time.

    Args:
        url: A libpq connection string or URL.
        max_connections: The size of the pool. Any number of runs share it, beside one connection for their locks.
        timeout: The seconds to wait for a connection, for a locked table or for a server that does not answer.
        read_only: Never create or change the tables.
    """

    def __init__(self, url: str, *, max_connections: int = 10, timeout: float = 10.0, read_only: bool = False) -> None:
        try:
            from .postgres_client.database import Database
        except ImportError as error:
            advice = "In a checkout of toolcall, run: pip install '.[postgres]'"
            raise ImportError(f"PostgresSaver needs the 'postgres' extra ({error}). {advice}") from error
        if max_connections < 1:
            raise ValueError(f"max_connections must be at least 1, not {max_connections!r}.")
        self._new_database = partial(Database, url, max_connections, timeout, read_only)
        self._databases: dict[int, Database] = {}
        weakref.finalize(self, _close_database, self._databases)

    def close(self) -> None:
        """Close the connections. A later call opens new ones."""
        _close_database(self._databases)

    @property
    def _database(self) -> "Database":
        # There is no lock here, since a fork could leave it locked in the child.
        pid = os.getpid()
        return self._databases.get(pid) or self._databases.setdefault(pid, self._new_database())

    def _start(self, work: Callable[[], Any]) -> Future[Any]:
        return self._database.workers.start(work)

    def _transaction(self, write: bool) -> AbstractContextManager[Query]:
        return self._database.transaction()

    def _cache_transaction(self, write: bool) -> AbstractContextManager[Query]:
        return self._database.cache_transaction()

    @contextmanager
    def _hold(self, thread_id: str) -> Iterator[Append]:
        database = self._database
        write = partial(self._append, thread_id)
        with database.local_holds.hold(thread_id), closing(Hold(database, thread_id, write)) as hold:
            hold.identify_log()
            yield hold.append


def _close_database(databases: dict[int, "Database"]) -> None:
    if database := databases.pop(os.getpid(), None):
        database.close()

"""Threads in PostgreSQL, for many workers on many machines."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import Any

from .base import Append
from .dialects import POSTGRES
from .keys import thread_key
from .postgres_client.client import Client
from .postgres_client.hold import Hold
from .sql import SqlSaver
from .tables import Query
from .thread_tables import POSTGRES_TABLES


class PostgresSaver(SqlSaver):
    """Keeps threads in the database at `url`, whose tables are made at first use. Needs the `postgres` extra.

    It works through a pooler in session or transaction mode, and in a process that is forked at any time.

    Args:
        url: A libpq connection string or URL.
        max_connections: The size of the pool. Any number of runs share it, beside one connection for their locks.
        timeout: The seconds to wait for a connection, for a locked table or for a server that does not answer.
        read_only: Never create or change the tables.
    """

    _dialect = POSTGRES

    def __init__(self, url: str, *, max_connections: int = 10, timeout: float = 10.0, read_only: bool = False) -> None:
        self._client = Client("PostgresSaver", url, POSTGRES_TABLES, max_connections, timeout, read_only)
        self._read_only = read_only

    def close(self) -> None:
        """Close the connections. A later call opens new ones."""
        self._client.close()

    def _start(self, work: Callable[[], Any]) -> Future[Any]:
        return self._client.database.workers.start(work)

    def _transaction(self, write: bool) -> AbstractContextManager[Query]:
        return self._client.database.transaction()

    def _cache_transaction(self, write: bool) -> AbstractContextManager[Query]:
        return self._client.database.cache_transaction()

    @contextmanager
    def _hold(self, thread_id: str) -> Iterator[Append]:
        database = self._client.database
        write = partial(self._append, thread_id)
        with database.local_holds.hold(thread_id), closing(Hold(database, thread_id, write)) as hold:
            hold.identify_log()
            yield hold.append

    def _is_held(self, thread_id: str) -> bool:
        return self._client.database.is_locked(thread_key(thread_id))

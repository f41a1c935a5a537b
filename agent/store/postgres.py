"""A store in PostgreSQL, for many workers on many machines."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager

from ..threads.savers.postgres_client.client import Client
from ..threads.savers.tables import Query
from .base import T
from .sql import SqlStore, store_tables

_TABLES = store_tables(serial_type="BIGINT GENERATED ALWAYS AS IDENTITY", bytes_type="BYTEA")


class PostgresStore(SqlStore):
    """Keeps dicts of JSON under a namespace and a key, in the database at `url`. Needs the `postgres` extra.

    Its tables are made at first use, and may sit beside a saver's.

    Args:
        url: A libpq connection string or URL.
        max_connections: The size of the pool.
        timeout: The seconds to wait for a connection, for a lock or for a server that does not answer.
    """

    def __init__(self, url: str, *, max_connections: int = 10, timeout: float = 10.0) -> None:
        self._client = Client("PostgresStore", url, _TABLES, max_connections, timeout)

    def close(self) -> None:
        """Close the connections. A later call opens new ones."""
        self._client.close()

    def _transaction(self, write: bool) -> AbstractContextManager[Query]:
        return self._client.database.transaction()

    def _start(self, work: Callable[[], T]) -> Future[T]:
        return self._client.database.workers.start(work)

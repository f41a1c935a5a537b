"""The connection to a SQLite file, for a saver or a store."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import ThreadStoreError
from .sqlite_forks import ConnectionSlot
from .tables import Query, Tables

FIND_TABLE = "SELECT 1 FROM sqlite_master WHERE name = ?"


def names_a_file(path: object) -> bool:
    """Return whether SQLite would keep a database at `path`, and not in memory or a temporary file."""
    return isinstance(path, str | os.PathLike) and os.fspath(path) not in ("", ":memory:")


class SqliteFile:
    """Opens the file at first use, and creates or upgrades `tables` in it."""

    def __init__(self, path: str | os.PathLike[str], tables: Tables, timeout: float, read_only: bool = False) -> None:
        self.path = Path(path).expanduser().resolve()
        self._tables = tables
        self._timeout = timeout
        self._read_only = read_only
        self._slot = ConnectionSlot()

    def close(self) -> None:
        """Close the connection. A later transaction opens it again."""
        self._slot.close()

    @contextmanager
    def transaction(self, write: bool) -> Iterator[Query]:
        """Open a transaction, as a function that runs SQL with `?` parameters. Raises `ThreadStoreError`."""
        try:
            with self._slot.lock, self._connection() as connection:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield partial(_query, connection)
        except (sqlite3.Error, OSError) as error:
            hint = " Another program is holding it; try again when it lets go." if "locked" in str(error) else ""
            name = self._tables.database_name
            raise ThreadStoreError(f"Cannot use the {name} {self.path}: {error}.{hint}") from error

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
        query = partial(_query, connection)
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            if not query(FIND_TABLE, self._tables.format_table):
                self._set_up(connection)
            query("PRAGMA synchronous = FULL")  # A tool's start must be on disk before it runs.
            query("PRAGMA secure_delete = ON")
            if self._stored_version(query) < self._tables.version and not self._read_only:
                self._upgrade(connection)
            on_failure.pop_all()
        self._slot.connection = connection
        return connection

    def _set_up(self, connection: sqlite3.Connection) -> None:
        if self._read_only:
            raise sqlite3.DatabaseError(self._tables.missing_message)
        query = partial(_query, connection)
        if not query("SELECT 1 FROM sqlite_master"):  # An application's own mode is left alone.
            with suppress(sqlite3.OperationalError):  # Another process is doing the same.
                query("PRAGMA journal_mode = WAL")
        with connection:
            query("BEGIN IMMEDIATE")
            if not query(FIND_TABLE, self._tables.format_table):
                self._tables.create(query)

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        query = partial(_query, connection)
        with connection:
            query("BEGIN IMMEDIATE")
            self._tables.upgrade(query, self._stored_version(query))  # Another process may have been first.

    def _stored_version(self, query: Query) -> int:
        return self._tables.stored_version(query, str(self.path))


def _query(connection: sqlite3.Connection, statement: str, *values: Any) -> list[Any]:
    return connection.execute(statement, values).fetchall()

"""A set of tables with a format version of its own. Several sets can share a database."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...errors import ThreadStoreError

Query = Callable[..., list[Any]]
"""Runs a statement with `?` parameters, and returns its rows."""


def marks(count: int) -> str:
    """Return the SQL for `count` parameters."""
    return ", ".join("?" * count)


@dataclass(frozen=True)
class Tables:
    """What a saver or a store keeps in a database.

    Attributes:
        database_name: What an error calls the database.
        contents: What an error calls the data.
        format_table: The table that holds the version. If it exists, so do the others.
        version: The format that this release reads and writes.
        statements: The SQL that creates the other tables, in version 1.
        upgrades: For each later version, the SQL that makes it from the one before. A read-only connection takes an
            earlier version as it is, so an upgrade must only add.
    """

    database_name: str
    contents: str
    format_table: str
    version: int
    statements: tuple[str, ...]
    upgrades: tuple[tuple[str, ...], ...] = ()

    @property
    def missing_message(self) -> str:
        """Why a database without these tables cannot be read."""
        return f"it holds no toolcall {self.contents}"

    def create(self, query: Query) -> None:
        """Create the tables. The caller is in a transaction, and keeps other processes from doing the same."""
        query(f"CREATE TABLE {self.format_table} (version INTEGER NOT NULL)")
        query(f"INSERT INTO {self.format_table} VALUES (1)")
        for statement in self.statements:
            query(statement)
        self.upgrade(query, 1)

    def upgrade(self, query: Query, found: int) -> None:
        """Bring the tables up from the version `found`. The caller does as for `create`, so this is all or nothing."""
        for version, statements in enumerate(self.upgrades[found - 1 :], found + 1):
            for statement in statements:
                query(statement)
            query(f"UPDATE {self.format_table} SET version = {version}")

    def stored_version(self, query: Query, where: str) -> int:
        """Return the version of a database's tables, and refuse one that this release does not know."""
        found = [row[0] for row in query(f"SELECT version FROM {self.format_table}")]
        match found:
            case [int(version)] if 1 <= version <= self.version:
                return version
            case [int(version)] if version > self.version:
                advice = "It was written by a newer toolcall: upgrade to open it."
            case _:
                advice = "It is damaged."
        raise ThreadStoreError(f"{where} has format version {found}, not {self.version}. {advice}")

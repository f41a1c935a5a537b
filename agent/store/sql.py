"""The tables and statements that the SQLite and PostgreSQL stores share."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any, SupportsIndex

from toolcall._internal.json import JSON

from ..errors import DamagedDataError
from ..threads.savers.tables import Query, Tables
from .base import Address, Item, Namespace, Store, T
from .encoding import address_digest, as_stored, decode, encode, item_terms, search_terms

_COLUMNS = "namespace, key, value, created_at, updated_at"
# This also locks the item's row, so two writers cannot mix their terms.
_UPSERT = (
    f"INSERT INTO toolcall_store_items (address, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)"
    " ON CONFLICT (address) DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at RETURNING seq"
)
_DELETE_TERMS = "DELETE FROM toolcall_store_terms WHERE address = ?"
# Well within every database's limit on parameters.
_TERMS_AT_ONCE = 300
_LARGEST_INTEGER = 2**63 - 1


def store_tables(serial_type: str, bytes_type: str) -> Tables:
    """Return the store's tables, given a database's types for a rising primary key and for bytes."""
    return Tables(
        database_name="store database",
        contents="store",
        format_table="toolcall_store_format",
        version=1,
        statements=(
            f"CREATE TABLE toolcall_store_items (seq {serial_type} PRIMARY KEY, address TEXT NOT NULL UNIQUE,"
            f" namespace {bytes_type} NOT NULL, key {bytes_type} NOT NULL, value {bytes_type} NOT NULL,"
            " created_at TEXT NOT NULL, updated_at TEXT NOT NULL)",
            "CREATE TABLE toolcall_store_terms"
            " (term TEXT NOT NULL, seq BIGINT NOT NULL, address TEXT NOT NULL, PRIMARY KEY (term, seq))",
            # An index on `seq` would tempt a planner to read the whole table in order for a search.
            "CREATE INDEX toolcall_store_terms_address ON toolcall_store_terms (address)",
        ),
    )


class SqlStore(Store):
    """Items as rows, beside a table of the terms that a search finds them by."""

    @abstractmethod
    def _transaction(self, write: bool) -> AbstractContextManager[Query]:
        """Open a transaction, as a function that runs SQL with `?` parameters. Raises `ThreadStoreError`."""

    @abstractmethod
    def _start(self, work: Callable[[], T]) -> Future[T]:
        """Begin blocking work on another thread."""

    async def _without_blocking(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._start(work))

    def _write_item(self, address: Address, value: JSON) -> None:
        digest = address_digest(address)
        value = as_stored(value, "value")
        terms = item_terms(address.namespace, value)
        content = (encode(address.namespace), encode(address.key), encode(value))
        with self._transaction(write=True) as query:
            now = datetime.now(UTC).isoformat()
            [(seq,)] = query(_UPSERT, digest, *content, now, now)
            query(_DELETE_TERMS, digest)
            _insert_terms(query, terms, seq, digest)

    def _read_item(self, address: Address) -> Item | None:
        digest = address_digest(address)
        with self._transaction(write=False) as query:
            rows = query(f"SELECT {_COLUMNS} FROM toolcall_store_items WHERE address = ?", digest)
        return _item_from(rows[0]) if rows else None

    def _remove_item(self, address: Address) -> None:
        digest = address_digest(address)
        with self._transaction(write=True) as query:
            # With no row there is no lock, and any terms are those of an item that was put a moment later.
            if query("DELETE FROM toolcall_store_items WHERE address = ? RETURNING seq", digest):
                query(_DELETE_TERMS, digest)

    def _find_items(self, prefix: Namespace, fields: JSON, limit: int, offset: int) -> list[Item]:
        terms = search_terms(prefix, as_stored(fields, "filter"))
        page = (_as_count("limit", limit), _as_count("offset", offset))
        statement = _search_statement(len(terms))
        with self._transaction(write=False) as query:
            rows = query(statement, *terms, *page)
        return [_item_from(row) for row in rows]


def _as_count(name: str, value: object) -> int:
    """Return a limit or an offset as a number that both databases read alike."""
    if not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} is a whole number, not {value!r:.80}.")
    count = int(value)
    if count < 0:
        raise ValueError(f"{name} must be at least 0, not {count}.")
    return min(count, _LARGEST_INTEGER)


def _insert_terms(query: Query, terms: list[str], seq: int, digest: str) -> None:
    for start in range(0, len(terms), _TERMS_AT_ONCE):
        batch = terms[start : start + _TERMS_AT_ONCE]
        marks = ", ".join(["(?, ?, ?)"] * len(batch))
        values = [value for term in batch for value in (term, seq, digest)]
        query(f"INSERT INTO toolcall_store_terms VALUES {marks}", *values)


def _search_statement(term_count: int) -> str:
    """Return SQL that takes the terms, a limit and an offset. It walks the first term's items and checks the rest."""
    condition = "walked.term = ?"
    if other_count := term_count - 1:
        marks = ", ".join("?" * other_count)
        found = f"SELECT count(*) FROM toolcall_store_terms WHERE seq = walked.seq AND term IN ({marks})"
        condition += f" AND ({found}) = {other_count}"
    page = f"SELECT seq FROM toolcall_store_terms AS walked WHERE {condition} ORDER BY seq LIMIT ? OFFSET ?"
    return f"SELECT {_COLUMNS} FROM toolcall_store_items WHERE seq IN ({page}) ORDER BY seq"


def _item_from(row: Sequence[Any]) -> Item:
    namespace, key, value, created_at, updated_at = row
    try:
        return Item(
            namespace=tuple(decode(namespace)),
            key=decode(key),
            value=decode(value),
            created_at=datetime.fromisoformat(created_at),
            updated_at=datetime.fromisoformat(updated_at),
        )
    except (ValueError, TypeError) as error:
        raise DamagedDataError(f"The store's item {key!r:.100} is damaged: {error}") from error

"""Where the SQL for threads differs between SQLite and PostgreSQL."""

from dataclasses import dataclass

from .sqlite_file import FIND_TABLE


@dataclass(frozen=True)
class Dialect:
    """One database's way to say each thing.

    Attributes:
        find_table: Takes a table's name, and gives a row if it exists.
        lock_rows: Ends a `SELECT` whose rows must not change or go before the transaction ends.
        has_one_writer: A writer keeps all others out, and they do not queue: each tries again now and then.
        as_bytes: A template that reads a text column as bytes, which cannot fail if the text is damaged.
        prefer_indexes: Statements that keep the rest of a transaction to indexes, whatever the statistics say.
    """

    find_table: str
    lock_rows: str
    has_one_writer: bool
    as_bytes: str
    prefer_indexes: tuple[str, ...]


SQLITE = Dialect(
    find_table=FIND_TABLE,
    lock_rows="",
    has_one_writer=True,
    as_bytes="CAST({} AS BLOB)",
    prefer_indexes=(),
)
POSTGRES = Dialect(
    find_table="SELECT 1 FROM information_schema.tables WHERE table_name = ? AND table_schema = current_schema()",
    lock_rows="FOR UPDATE",
    has_one_writer=False,
    as_bytes="convert_to({}, 'UTF8')",
    prefer_indexes=("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off",),
)

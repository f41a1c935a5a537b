"""Reading a database as its administrator could, without the library."""

import sqlite3
from contextlib import closing


def all_stored_text(database):
    """Returns every cell of every table, as one text."""
    if database.startswith("postgres"):
        import psycopg

        connection = psycopg.connect(database)
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    else:
        connection = sqlite3.connect(database)
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"

    with closing(connection):
        tables = [name for (name,) in connection.execute(listing).fetchall()]
        rows = [row for table in tables for row in connection.execute(f'SELECT * FROM "{table}"').fetchall()]
    return "\n".join(str(cell) for row in rows for cell in row)

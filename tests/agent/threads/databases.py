"""Direct access to a thread database, on SQLite or PostgreSQL."""

import sqlite3
from contextlib import closing, contextmanager

from ..kit import CONFIG, GO, Bank, build, call, gate, opened


@contextmanager
def connected(database):
    if database.startswith("postgres"):
        import psycopg

        connection = psycopg.connect(database, autocommit=True)
    else:
        connection = sqlite3.connect(database, isolation_level=None)
    with closing(connection):
        yield connection


def sql(database, statement):
    with connected(database) as connection:
        cursor = connection.execute(statement)
        if cursor.description is None:
            return None
        return cursor.fetchall()


def events(database):
    return sql(database, "SELECT * FROM toolcall_events ORDER BY thread, seq")


def paused(database, input=GO):
    with opened(database) as saver:
        return build(Bank().tools, [call("a")], saver=saver, middleware=[gate()]).invoke(input, CONFIG)


def load(database, script):
    with connected(database) as connection:
        run_script = getattr(connection, "executescript", connection.execute)
        run_script(script)

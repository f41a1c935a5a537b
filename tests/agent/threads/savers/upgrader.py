"""A process that upgrades a database and prints how many threads it finds: `upgrader DATABASE [TEXT COUNT]`.

With a text, it is killed just after the `COUNT`th statement that has that text.
"""

import os
import signal
import sys

from toolcall.agent.threads.savers import sqlite_file

from ...kit import opened


def die_after(driver, text, count):
    run_statement = driver._query
    seen = []

    def query(connection, statement, *values):
        rows = run_statement(connection, statement, *values)
        if text in statement:
            seen.append(statement)
        if len(seen) == count:
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

    driver._query = query


def main(database, text=None, count=None):
    driver = sqlite_file
    if database.startswith("postgres"):
        from toolcall.agent.threads.savers.postgres_client import database as driver
    if text is not None:
        die_after(driver, text, int(count))
    with opened(database) as saver:
        print("ready", flush=True)
        sys.stdin.read()
        print(len(saver.search_threads(limit=10**6)))


if __name__ == "__main__":
    main(*sys.argv[1:])

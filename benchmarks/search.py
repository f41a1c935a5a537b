"""How long it takes to upgrade a database of 100,000 threads, and to find a page of them.

    python benchmarks/search.py [POSTGRES_URL]

The database starts in version 1 of the format. Its threads are copies of two real logs with a tool call: one in ten is
paused, and the others are finished. "open" adds the tables, and "first search" lists the old threads.

Each thread is then given metadata, in the order of its number. Each search is for a page of 20, and its figure is the
median of 21 calls of `search_threads`. On PostgreSQL all this is in a schema of its own, which is dropped at the end.
"""

import dataclasses
import json
import statistics
import sys
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from functools import partial

from toolcall import AIMessage, tool
from toolcall.agent import InMemorySaver, PostgresSaver, SqliteSaver, ThreadStatus, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware
from toolcall.agent.threads.metadata import encode, terms_of
from toolcall.agent.threads.savers.base import read_events
from toolcall.agent.threads.savers.keys import thread_key
from toolcall.agent.threads.savers.postgres_client.client import Client
from toolcall.agent.threads.savers.search import now
from toolcall.agent.threads.savers.sqlite_file import SqliteFile
from toolcall.agent.threads.savers.thread_tables import POSTGRES_TABLES, SQLITE_TABLES
from toolcall.testing import ScriptedModel

THREADS = 100_000
PAGE = 20
REPEATS = 21
THREADS_OF_A_USER = 25
ROWS_AT_ONCE = 500


@tool
def look_up(number: int) -> str:
    """Look a record up."""
    return f"Record {number}. " * 16


def real_log(*middleware):
    saver = InMemorySaver()
    model = ScriptedModel([AIMessage(tool_calls=[{"name": "look_up", "args": {"number": 1}}]), "All is well. " * 15])
    agent = create_agent(model, [look_up], checkpointer=saver, middleware=middleware)
    agent.invoke({"messages": "Look it up. " * 16}, {"configurable": {"thread_id": "t"}})
    return read_events(saver, "t")


def status_of(number):
    return ThreadStatus.PAUSED if number % 10 == 0 else ThreadStatus.FINISHED


def id_of(number, count):
    """Return an id. The oldest twentieth are a former tenant's, which is slow to find both by time and by id."""
    tenant = "former" if number < count // 20 else "main"
    return f"{tenant}/{user_of(number, count)}/{number}"


def user_of(number, count):
    return f"user-{number % (count // THREADS_OF_A_USER)}"


@contextmanager
def transactions(database, version):
    """Provide a function that opens a transaction on tables in this version of the format."""
    is_postgres = "://" in database
    latest = POSTGRES_TABLES if is_postgres else SQLITE_TABLES
    tables = dataclasses.replace(latest, version=version, upgrades=latest.upgrades[: version - 1])
    if is_postgres:
        with closing(Client("benchmark", database, tables, max_connections=1, timeout=60)) as client:
            yield client.database.transaction
    else:
        with closing(SqliteFile(database, tables, timeout=60)) as file:
            yield partial(file.transaction, write=True)


def insert(query, table, rows):
    for start in range(0, len(rows), ROWS_AT_ONCE):
        batch = rows[start : start + ROWS_AT_ONCE]
        row_marks = f"({', '.join('?' * len(batch[0]))})"
        values = [value for row in batch for value in row]
        query(f"INSERT INTO {table} VALUES {', '.join([row_marks] * len(batch))}", *values)


def in_batches(count):
    return [range(start, min(start + ROWS_AT_ONCE, count)) for start in range(0, count, ROWS_AT_ONCE)]


def fill_version_1(database, count):
    logs = {
        ThreadStatus.FINISHED: real_log(),
        ThreadStatus.PAUSED: real_log(HumanInTheLoopMiddleware({"look_up": True})),
    }
    with transactions(database, version=1) as transaction:
        for numbers in in_batches(count):
            threads = []
            events = []
            for number in numbers:
                thread_id = id_of(number, count)
                key = thread_key(thread_id)
                threads.append((key, json.dumps(thread_id)))
                events += [(key, seq, text) for seq, text in enumerate(logs[status_of(number)])]
            with transaction() as query:
                insert(query, "toolcall_threads", threads)
                insert(query, "toolcall_events", events)


def add_metadata(database, count):
    """Write the summaries afresh, as a run on each thread in turn would leave them. Real runs would take too long."""
    start = now()
    with transactions(database, version=2) as transaction:
        with transaction() as query:
            event_counts = dict(query("SELECT thread, event_count FROM toolcall_summaries"))
            query("DELETE FROM toolcall_summaries")
        for numbers in in_batches(count):
            summaries = []
            terms = []
            for number in numbers:
                thread_id = id_of(number, count)
                key = thread_key(thread_id)
                updated_at = start + number
                metadata = {"app": "support", "user": user_of(number, count)}
                names = (key, thread_id.encode(), thread_id.encode())
                progress = (start, updated_at, status_of(number).value, event_counts[key])
                summaries.append((*names, *progress, encode(metadata)))
                terms += [(key, term, updated_at) for term in terms_of(metadata)]
            with transaction() as query:
                insert(query, "toolcall_summaries", summaries)
                insert(query, "toolcall_terms", terms)


def searches(saver, count):
    """Return the arguments of each kind of search, by its name."""
    oldest_tenth = saver.search_threads(prefix=id_of(count // 10, count))[-1]
    return {
        "no filter": {},
        "no filter, 90% deep": {"after": oldest_tenth},
        "rare prefix": {"prefix": "main/user-7/"},
        "prefix of 95%": {"prefix": "main/"},
        "prefix of 95%, 90% deep": {"prefix": "main/", "after": oldest_tenth},
        "rare metadata": {"metadata": {"user": "user-7"}},
        "metadata of all": {"metadata": {"app": "support"}},
        "metadata of all, 90% deep": {"metadata": {"app": "support"}, "after": oldest_tenth},
        "common and rare metadata": {"metadata": {"app": "support", "user": "user-7"}},
        "rare prefix, common metadata": {"prefix": "main/user-7/", "metadata": {"app": "support"}},
        "common prefix, rare metadata": {"prefix": "main/", "metadata": {"user": "user-7"}},
        "prefix of the oldest 5%": {"prefix": "former/"},
    }


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(name, saver, database):
    fill_version_1(database, THREADS)
    with saver:
        print(f"{name:12}{'open':32}{seconds(partial(read_events, saver, 'none')) * 1e3:8.1f} ms")
        print(f"{name:12}{'first search':32}{seconds(saver.search_threads):8.1f} s")
        add_metadata(database, THREADS)
        for label, arguments in searches(saver, THREADS).items():
            search = partial(saver.search_threads, limit=PAGE, **arguments)
            assert len(search()) == PAGE
            median = statistics.median(seconds(search) for _ in range(REPEATS))
            print(f"{name:12}{label:32}{median * 1e3:8.1f} ms")


@contextmanager
def own_schema(url):
    import psycopg

    schema = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        try:
            yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
        finally:
            connection.execute(f"DROP SCHEMA {schema} CASCADE")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/threads.db"
        measure("SQLite", SqliteSaver(path), path)
    for url in sys.argv[1:]:
        with own_schema(url) as database:
            measure("PostgreSQL", PostgresSaver(database), database)

"""The bank's own tables. They know nothing of threads, and outlive every worker."""

import os
from contextlib import asynccontextmanager
from typing import NamedTuple

import psycopg

# Only the idempotent tool gives a key. Nulls never conflict, so an ordinary payment that is made twice is there twice.
_TABLES = """
CREATE TABLE ledger (reference text NOT NULL, cents integer NOT NULL, idempotency_key text UNIQUE);
CREATE TABLE attempts (id serial, reference text NOT NULL, pid integer NOT NULL, status text NOT NULL);
CREATE TABLE ready_workers (pid integer NOT NULL);
"""


class Entry(NamedTuple):
    reference: str
    cents: int


class Attempt(NamedTuple):
    """One run of a tool. Its status is `running`, `hanging`, `raised` or `returned`."""

    reference: str
    pid: int
    status: str


@asynccontextmanager
async def open_ledger(url):
    async with await psycopg.AsyncConnection.connect(url, autocommit=True, connect_timeout=30) as connection:
        yield Ledger(connection)


class Ledger:
    def __init__(self, connection):
        self._execute = connection.execute

    async def create(self):
        await self._execute(_TABLES)

    async def pay(self, reference, cents, idempotency_key):
        insert = "INSERT INTO ledger VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
        await self._execute(insert, [reference, cents, idempotency_key])

    async def has_paid(self, reference):
        return bool(await self._rows("SELECT 1 FROM ledger WHERE reference = %s", reference))

    async def entries(self):
        return [Entry(*row) for row in await self._rows("SELECT reference, cents FROM ledger")]

    async def start_attempt(self, reference):
        insert = "INSERT INTO attempts (reference, pid, status) VALUES (%s, %s, 'running') RETURNING id"
        [(attempt_id,)] = await self._rows(insert, reference, os.getpid())
        return attempt_id

    async def set_status(self, attempt_id, status):
        await self._execute("UPDATE attempts SET status = %s WHERE id = %s", [status, attempt_id])

    async def attempts(self):
        return [Attempt(*row) for row in await self._rows("SELECT reference, pid, status FROM attempts")]

    async def last_attempt(self, reference):
        select = "SELECT reference, pid, status FROM attempts WHERE reference = %s ORDER BY id DESC LIMIT 1"
        rows = await self._rows(select, reference)
        return Attempt(*rows[0]) if rows else None

    async def has_had_mishap(self, reference):
        select = "SELECT 1 FROM attempts WHERE reference = %s AND status IN ('raised', 'hanging')"
        return bool(await self._rows(select, reference))

    async def report_ready(self):
        await self._execute("INSERT INTO ready_workers VALUES (%s)", [os.getpid()])

    async def ready_pids(self):
        return {pid for (pid,) in await self._rows("SELECT pid FROM ready_workers")}

    async def _rows(self, query, *values):
        cursor = await self._execute(query, values)
        return await cursor.fetchall()

"""Snapshots with the PostgreSQL client, with and without a pooler."""

import asyncio

import pytest

from toolcall import tool
from toolcall.agent import PostgresSaver
from toolcall.agent.threads.savers.base import read_cached
from toolcall.agent.threads.snapshots import cache

from ....kit import GO, call
from ...databases import connected, sql
from ...test_snapshots import assert_as_replayed, chat
from .support import advisory_locks, end_sessions, thread


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(cache, "INTERVAL", 2)


def paying_each_turn(saver, payments, meanwhile=lambda: None):
    @tool
    def pay(amount: int) -> str:
        """Pay."""
        payments.append(amount)
        meanwhile()
        return "paid"

    return chat(saver, choose=lambda: [call("a")], tools=[pay])


def test_a_hold_that_is_lost_in_every_turn_repeats_no_payment(url, direct_url, invoke):
    payments = []
    with PostgresSaver(url) as saver:
        agent = paying_each_turn(saver, payments, lambda: end_sessions(direct_url))
        for _ in range(3):
            assert invoke(agent, GO)["messages"][-2].text == "paid"
        assert len(payments) == 3
        assert read_cached(saver, "t", "snapshot")
        assert_as_replayed(agent)


async def test_concurrent_runs_outlast_the_dropping_of_the_snapshots(url, direct_url):
    payments = []
    with PostgresSaver(url, max_connections=3) as saver:
        agent = paying_each_turn(saver, payments)
        for _ in range(2):
            sql(direct_url, "DROP TABLE IF EXISTS toolcall_snapshots")
            for _ in range(2):
                await asyncio.gather(*(agent.ainvoke(GO, thread(name)) for name in "tuvwx"))
        assert len(payments) == 20
        assert sql(direct_url, "SELECT count(DISTINCT thread) FROM toolcall_snapshots") == [(5,)]
        assert advisory_locks(direct_url) == []
        assert_as_replayed(agent)


def test_a_run_does_without_a_locked_table_of_snapshots(url, direct_url, invoke):
    with PostgresSaver(url, timeout=1) as saver, connected(direct_url) as administrator:
        agent = chat(saver, 3)
        administrator.execute("BEGIN; LOCK toolcall_snapshots")
        assert invoke(agent, {**GO, "total": 2})["total"] == 8

"""Async runs share a few threads, and never wait for each other's."""

import asyncio

import pytest

from toolcall import tool
from toolcall.agent import PostgresSaver
from toolcall.agent.threads.savers.base import starter_of

from ....kit import GO, build, call, results
from .support import paying, thread


async def test_one_connection_serves_runs_with_parallel_calls_and_runs_inside_them(direct_url):
    with PostgresSaver(direct_url, max_connections=1) as saver:
        inner = paying(saver)

        @tool
        async def delegate(amount: int) -> str:
            """Run an agent on a thread of its own."""
            return results(await inner.ainvoke(GO, thread(f"inner {amount}")))[0]

        def run(number):
            calls = [call("a", 2 * number, "delegate"), call("b", 2 * number + 1, "delegate")]
            return build([delegate], calls, saver=saver).ainvoke(GO, thread(number))

        states = await asyncio.gather(*map(run, range(10)))
    assert [results(state) for state in states] == [["paid", "paid"]] * 10


def test_work_on_the_only_worker_can_wait_for_more_work(direct_url):
    with PostgresSaver(direct_url, max_connections=1) as saver:
        start = starter_of(saver)
        assert start(lambda: start(saver.list_threads).result(60)).result(60) == []


def test_a_pool_needs_a_connection(direct_url):
    with pytest.raises(ValueError, match="max_connections must be at least 1"):
        PostgresSaver(direct_url, max_connections=0)

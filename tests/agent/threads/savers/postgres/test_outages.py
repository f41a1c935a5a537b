"""A server that stops answering, or restarts. The proxy never recovers by itself, so a missed timeout hangs."""

import asyncio
import threading

import pytest

from toolcall.agent import PostgresSaver, ThreadStoreError

from ....kit import CONFIG, GO, asked, results
from .support import end_sessions, paying, thread


@pytest.fixture
def impatient(cluster, direct_url, proxy):
    with PostgresSaver(cluster.url(proxy.port), timeout=0.5, max_connections=2) as saver:
        yield saver
        proxy.flowing.set()


def test_a_stall_at_first_use_times_out(impatient, proxy):
    proxy.flowing.clear()
    with pytest.raises(ThreadStoreError, match="timeout"):
        impatient.list_threads()
    proxy.flowing.set()
    assert impatient.list_threads() == []


def test_a_stall_during_a_tool_times_out_and_leaves_the_call_in_doubt(impatient, direct_url, proxy, invoke):
    agent = paying(impatient, proxy.flowing.clear)
    with pytest.raises(ThreadStoreError, match=r"no answer within timeout=0\.5"):
        invoke(agent, GO)
    end_sessions(direct_url)
    proxy.flowing.set()
    assert asked(invoke(agent, None)).value["type"] == "tool_in_doubt"


async def test_a_stalled_run_can_be_cancelled(impatient, direct_url, proxy):
    agent = paying(impatient)
    await agent.ainvoke(GO, thread("earlier"))
    proxy.flowing.clear()
    run = asyncio.create_task(agent.ainvoke(GO, CONFIG))
    await asyncio.to_thread(proxy.has_held_back.wait)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    end_sessions(direct_url)
    proxy.flowing.set()
    assert results(await agent.ainvoke(GO, CONFIG)) == ["paid"]


async def test_queued_runs_share_one_timeout_and_have_no_threads(impatient, proxy):
    agent = paying(impatient)
    await agent.ainvoke(GO, thread("earlier"))
    proxy.flowing.clear()
    connections_before = proxy.accepted
    threads_before = threading.active_count()
    runs = asyncio.gather(*(agent.ainvoke(GO, thread(number)) for number in range(200)), return_exceptions=True)
    await asyncio.to_thread(proxy.has_held_back.wait)
    assert threading.active_count() - threads_before < 10
    assert {type(error) for error in await runs} == {ThreadStoreError}
    assert proxy.accepted - connections_before < 5


async def test_the_first_runs_after_a_restart_succeed(cluster, direct_url):
    with PostgresSaver(direct_url, timeout=1) as saver:
        agent = paying(saver)
        await asyncio.gather(*(agent.ainvoke(GO, thread(number)) for number in range(20)))
        cluster.stop()
        cluster.start()
        assert results(await agent.ainvoke(GO, thread("restarted"))) == ["paid"]

        cluster.stop()
        try:
            with pytest.raises(ThreadStoreError):
                await agent.ainvoke(GO, CONFIG)
        finally:
            cluster.start()
        assert results(await agent.ainvoke(GO, CONFIG)) == ["paid"]


def test_a_tool_that_ends_during_a_restart_keeps_its_result(cluster, direct_url, invoke):
    starting = threading.Thread(target=cluster.start)

    def restart():
        cluster.stop()
        starting.start()

    with PostgresSaver(direct_url, timeout=60) as saver:
        state = invoke(paying(saver, restart), GO)
    starting.join()
    assert results(state) == ["paid"]

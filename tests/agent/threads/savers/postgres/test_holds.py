"""One run on a thread, with and without a pooler, whatever becomes of the connections."""

import asyncio
from contextlib import ExitStack

import pytest

from toolcall.agent import PostgresSaver, ThreadBusyError, ThreadStoreError
from toolcall.agent.threads.savers.base import hold_thread, is_held, read_events

from ....kit import CONFIG, GO, results
from ...databases import connected, sql
from .servers import pgbouncer
from .support import OTHER_SESSIONS, advisory_locks, end_sessions, paying, thread


async def test_concurrent_runs_finish_and_leave_no_lock_or_setting(url, direct_url):
    with PostgresSaver(url) as saver:
        agent = paying(saver)
        states = await asyncio.gather(*(agent.ainvoke(GO, thread(number)) for number in range(20)))
        assert [results(state) for state in states] == [["paid"]] * 20
        assert advisory_locks(direct_url) == []
        assert sql(direct_url, f"SELECT state {OTHER_SESSIONS} AND state LIKE 'idle in%'") == []
        assert sql(url, "SHOW lock_timeout") == [("0",)]


def test_a_held_thread_is_busy_for_others_until_it_is_released(url):
    with PostgresSaver(url) as saver, PostgresSaver(url) as other, hold_thread(saver, "long"):
        with hold_thread(saver, "short"), pytest.raises(ThreadBusyError, match="Another run"):
            other.delete_thread("short")
        other.delete_thread("short")
        with pytest.raises(ThreadBusyError, match="Another run"):
            other.delete_thread("long")


def test_a_hold_delays_neither_vacuum_nor_a_migration(url, direct_url):
    with PostgresSaver(url) as saver, hold_thread(saver, "t") as append:
        append(0, ["first"])
        holders = sql(direct_url, f"SELECT backend_xmin, backend_xid {OTHER_SESSIONS} AND state LIKE 'idle in%'")
        assert holders == [(None, None)]
        sql(direct_url, "BEGIN; LOCK toolcall_events, toolcall_threads, toolcall_format NOWAIT; COMMIT")


def test_statement_mode_is_refused_by_name(cluster):
    with pgbouncer(cluster, "statement") as port, PostgresSaver(cluster.url(port)) as saver:
        agent = paying(saver)
        with pytest.raises(ThreadStoreError, match="statement pooling"):
            agent.invoke(GO, CONFIG)


@pytest.mark.parametrize("setting", ["idle_session_timeout", "idle_in_transaction_session_timeout"])
def test_an_idle_timeout_during_a_tool_loses_neither_result_nor_hold(direct_url, setting, invoke):
    def outlast_the_timeout():
        sql(direct_url, "SELECT pg_sleep(1)")
        with PostgresSaver(direct_url) as other, pytest.raises(ThreadBusyError):
            other.delete_thread("t")

    with PostgresSaver(f"{direct_url}?options=-c{setting}%3D700") as saver:
        assert results(invoke(paying(saver, outlast_the_timeout), GO)) == ["paid"]


def test_a_lost_hold_is_taken_again(url, direct_url):
    with PostgresSaver(url) as saver, PostgresSaver(url) as other:
        with hold_thread(saver, "t") as append, hold_thread(saver, "u") as append_beside:
            append(0, ["first"])
            end_sessions(direct_url)
            append(1, ["second"])
            append_beside(0, ["beside"])
            for thread_id in "tu":
                with pytest.raises(ThreadBusyError, match="Another run"):
                    other.delete_thread(thread_id)
        assert read_events(saver, "t") == ["first", "second"]
        assert advisory_locks(direct_url) == []


@pytest.mark.parametrize(
    ("rival", "left"),
    [("holds", ["first"]), ("writes", ["first", "rival"]), ("deletes", []), ("replaces", ["rival"])],
)
def test_a_lost_hold_is_not_taken_from_a_rival(url, direct_url, rival, left):
    with PostgresSaver(url) as saver, PostgresSaver(url) as other, ExitStack() as holds:
        append = holds.enter_context(hold_thread(saver, "t"))
        append(0, ["first"])
        end_sessions(direct_url)
        if rival == "holds":
            holds.enter_context(hold_thread(other, "t"))
        if rival in ("deletes", "replaces"):
            other.delete_thread("t")
        if rival in ("writes", "replaces"):
            with hold_thread(other, "t") as append_as_rival:
                append_as_rival(len(left) - 1, ["rival"])
        for _ in range(2):
            with pytest.raises(ThreadBusyError, match="lost its hold"):
                append(1, ["second"])
        assert read_events(other, "t") == left


def test_a_hold_of_the_first_release_is_respected(direct_url):
    key_of_t = "e3b98a4da31a127d4bde6e43033f66ba"
    with PostgresSaver(direct_url) as saver, connected(direct_url) as released:
        released.execute("SELECT pg_advisory_lock(hashtextextended(current_schema() || %s, 0))", [key_of_t])
        with pytest.raises(ThreadBusyError):
            saver.delete_thread("t")


def test_a_hold_is_seen_from_another_saver(url):
    with PostgresSaver(url) as saver, PostgresSaver(url) as other:
        with hold_thread(saver, "t"):
            assert is_held(other, "t")
            assert not is_held(other, "u")
        assert not is_held(other, "t")

"""Opening and searching databases that were written in version 1 of the format."""

import json
import signal
import subprocess
import sys
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import pytest

from toolcall.agent import Command, PostgresStore, SqliteStore, ThreadStoreError
from toolcall.agent.cli import main
from toolcall.agent.threads.savers.base import is_cancel_requested, read_events, request_cancel
from toolcall.agent.threads.savers.keys import thread_key
from toolcall.agent.threads.savers.sql_backlog import BATCH_SIZE, Backlog

from ...kit import GO, Bank, build, call, gate, opened, results
from ..databases import events, load, sql
from .work import ROOT, benchmark, counting

STATUSES = {"paused": "paused", "finished é\0": "finished", "fork": "unfinished", "killed": "unfinished"}
MANY = 3 * BATCH_SIZE


@pytest.fixture
def old(database):
    """A database with the threads in `STATUSES`. Never write its file again."""
    load(database, (Path(__file__).parents[1] / "format-1-later.sql").read_text())
    return database


def config(thread_id, **metadata):
    return {"configurable": {"thread_id": thread_id}, "metadata": metadata}


def statuses(saver, **filters):
    return {thread.thread_id: thread.status for thread in saver.search_threads(limit=10**6, **filters)}


def version(database):
    [(found,)] = sql(database, "SELECT version FROM toolcall_format")
    return found


def test_old_threads_are_listed_as_of_the_upgrade_and_carry_on(old):
    before = events(old)
    start = datetime.now(UTC)
    bank = Bank()
    with opened(old) as saver:
        assert statuses(saver) == STATUSES
        assert statuses(saver, prefix="finished é") == {"finished é\0": "finished"}
        (upgraded_at,) = {time for each in saver.search_threads() for time in (each.created_at, each.updated_at)}
        assert abs(upgraded_at - start) < timedelta(hours=1)  # This time is by the database's clock.
        assert (version(old), events(old)) == (2, before)

        agent = build(bank.tools, [call("a")], saver=saver, middleware=[gate()], strict_approval=True)
        (question,) = agent.get_state(config("paused")).interrupts
        state = agent.invoke(Command(resume={question.id: {"type": "approve"}}), config("paused", user="ada"))
        assert (results(state), bank.paid) == (["paid 1"], [1])
        (thread,) = saver.search_threads(metadata={"user": "ada"})
        assert (thread.status, thread.created_at) == ("finished", upgraded_at)
        assert saver.search_threads()[0] == thread


def test_what_is_written_before_the_first_search_is_kept(old):
    with opened(old) as saver:
        agent = build(Bank().tools, saver=saver)
        agent.invoke(None, config("fork", user="ada"))
        agent.fork(config("finished é\0", user="ada"), "new")
        agent.delete_thread(config("killed"))
        assert statuses(saver, metadata={"user": "ada"}) == {"fork": "finished", "new": "finished"}
        assert set(statuses(saver)) == {"paused", "finished é\0", "fork", "new"}


def test_version_1_is_read_and_not_changed_by_a_reader_or_a_store(old, capsys):
    with (PostgresStore if old.startswith("postgres") else SqliteStore)(old) as store:
        store.put(("ada",), "city", {"name": "Oslo"})
        with opened(old, read_only=True) as reader:
            assert reader.list_threads() == sorted(STATUSES)
            assert build([], saver=reader).get_state(config("paused")).interrupts
            with pytest.raises(ThreadStoreError, match="once on a saver that is not read_only"):
                reader.search_threads()
            assert main(["show", old]) == 0
            assert "paused on 1 question" in capsys.readouterr().out
            assert version(old) == 1

            with opened(old) as writer:
                writer.list_threads()
                with pytest.raises(ThreadStoreError, match="once on a saver that is not read_only"):
                    reader.search_threads()
                writer.search_threads()
            assert statuses(reader) == STATUSES
        assert store.get(("ada",), "city").value == {"name": "Oslo"}


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE toolcall_events SET event = substr(event, 1, 20)",
        "UPDATE toolcall_events SET event = '[]'",
        """UPDATE toolcall_events SET event = '{"event":"novel"}'""",
        "DELETE FROM toolcall_events",
        "UPDATE toolcall_threads SET id = '{'",
    ],
)
def test_a_damaged_thread_does_not_stop_the_others(old, damage):
    sql(old, f"{damage} WHERE thread = '{thread_key('paused')}'")
    with opened(old) as saver:
        found = statuses(saver)
    assert ("paused" in found) == ("toolcall_events" in damage)
    assert found | {"paused": "paused"} == STATUSES
    assert found.get("paused") != "paused"


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_an_event_that_is_not_even_text_does_not_stop_the_others(old):
    sql(old, f"UPDATE toolcall_events SET event = CAST(x'ff' AS TEXT) WHERE thread = '{thread_key('paused')}'")
    with opened(old) as saver:
        assert statuses(saver) == STATUSES | {"paused": "unfinished"}


# A worker of an earlier release, which connected before the upgrade. These are the statements that it runs.


def write_as_version_1(database, thread_id, texts, position=0):
    key = thread_key(thread_id)
    if position == 0:
        sql(database, f"INSERT INTO toolcall_threads VALUES ('{key}', '{json.dumps(thread_id)}')")
    for seq, text in enumerate(texts, position):
        quoted = text.replace("'", "''")
        sql(database, f"INSERT INTO toolcall_events VALUES ('{key}', {seq}, '{quoted}')")


def delete_as_version_1(database, thread_id):
    for table in ("toolcall_events", "toolcall_threads"):
        sql(database, f"DELETE FROM {table} WHERE thread = '{thread_key(thread_id)}'")


LAST_STEP = '{"event":"step","step":"model","update":{},"next":null}'


def test_what_an_old_worker_writes_after_the_upgrade_is_found(old):
    with opened(old) as saver:
        build([], saver=saver).update_state(config("killed", user="ada"), {})
        saver.search_threads()
        write_as_version_1(old, "late", read_events(saver, "paused"))
        write_as_version_1(old, "killed", [LAST_STEP], len(read_events(saver, "killed")))
        assert statuses(saver) == STATUSES | {"late": "paused", "killed": "finished"}
        assert saver.search_threads(metadata={"user": "ada"}) == saver.search_threads(prefix="killed")
        assert sql(old, "SELECT max(updated_at) FROM toolcall_terms") == sql(
            old, f"SELECT updated_at FROM toolcall_summaries WHERE thread = '{thread_key('killed')}'"
        )
        assert sql(old, "SELECT * FROM toolcall_outdated") == []


def test_an_id_that_an_old_worker_deletes_and_uses_again_has_nothing_of_its_last_owner(old):
    with opened(old) as saver:
        build([], saver=saver).invoke(GO, config("t", user="ada"))
        request_cancel(saver, "t", "1")
        delete_as_version_1(old, "t")
        write_as_version_1(old, "t", read_events(saver, "paused"))
        assert saver.search_threads(metadata={"user": "ada"}) == []
        (thread,) = saver.search_threads(prefix="t")
        assert (thread.status, thread.metadata, is_cancel_requested(saver, "t", "1")) == ("paused", {}, False)


def test_threads_may_change_between_the_reading_and_the_writing_of_a_batch(old):
    read_statuses = Backlog._read_statuses

    def read_and_be_overtaken(backlog, keys):
        read = read_statuses(backlog, keys)
        build([], saver=other).invoke(None, config("fork", user="ada"))
        write_as_version_1(old, "paused", [LAST_STEP], len(read_events(other, "paused")))
        other.delete_thread("killed")
        return read

    with opened(old) as saver, opened(old) as other, patch.object(Backlog, "_read_statuses", read_and_be_overtaken):
        assert statuses(saver) == {"paused": "finished", "finished é\0": "finished", "fork": "finished"}
        assert statuses(saver, metadata={"user": "ada"}) == {"fork": "finished"}


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_batch_that_times_out_fails_the_search_unless_another_worker_has_done_it(old, is_overtaken):
    def time_out(*_):
        timing_out.stop()
        if is_overtaken:
            other.search_threads()
        raise ThreadStoreError("locked")

    timing_out = patch.object(Backlog, "_writing_in_turn", time_out)
    with opened(old) as saver, opened(old) as other:
        timing_out.start()
        with nullcontext() if is_overtaken else pytest.raises(ThreadStoreError, match="locked"):
            saver.search_threads()
        assert statuses(saver) == STATUSES


# Many threads


def upgrader(*arguments):
    command = [sys.executable, "-m", "tests.agent.threads.savers.upgrader", *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def assert_all_are_listed(database):
    with opened(database, read_only=True) as saver:
        assert statuses(saver) == {benchmark.id_of(n, MANY): benchmark.status_of(n) for n in range(MANY)}


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="The worker is killed.")
def test_an_upgrade_that_is_killed_carries_on_from_its_last_batch(database):
    benchmark.fill_version_1(database, MANY)
    before = events(database)

    def kill_after(text, count):
        with upgrader(database, text, count) as worker:
            worker.communicate()
        assert worker.returncode == -signal.SIGKILL

    kill_after("CREATE TRIGGER", 2)
    assert version(database) == 1
    for batches in (1, 2):
        kill_after("INSERT INTO toolcall_summaries", 2)
        assert sql(database, "SELECT count(*) FROM toolcall_summaries") == [(batches * BATCH_SIZE,)]
    with opened(database) as saver:
        saver.search_threads()
    assert_all_are_listed(database)
    assert events(database) == before


def test_two_workers_upgrade_at_once(database):
    benchmark.fill_version_1(database, MANY)
    with upgrader(database) as first, upgrader(database) as second:
        for worker in (first, second):
            assert worker.stdout.readline() == "ready\n"
        for worker in (first, second):
            worker.stdin.close()
        assert [worker.stdout.read() for worker in (first, second)] == [f"{MANY}\n"] * 2
    assert_all_are_listed(database)


def test_an_upgrade_reads_a_batch_at_a_time(database):
    benchmark.fill_version_1(database, MANY)
    with opened(database) as saver, counting(saver) as counts:
        saver.search_threads()
    assert counts["most rows"] == BATCH_SIZE
    assert counts["statements"] < MANY / 4  # Only a paused thread needs one of its own.

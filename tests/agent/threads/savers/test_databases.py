"""Damaged databases, locks and bad locations."""

import shutil

import pytest

from toolcall import tool
from toolcall.agent import PostgresSaver, SqliteSaver, ThreadBusyError, ThreadStoreError

from ...kit import CONFIG, GO, Bank, asked, build, call, decide, gate, opened, results
from ...wrappers import stubborn
from ..databases import connected, events, paused, sql


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE toolcall_format SET version = 3", "newer toolcall"),
        ("DELETE FROM toolcall_format", "damaged"),
        ("DROP TABLE toolcall_format", "already exists"),
        ("DELETE FROM toolcall_events WHERE seq = 1", "event 1 is missing"),
        ("UPDATE toolcall_events SET event = substr(event, 1, 20) WHERE seq = 2", "Event 2 .* damaged"),
        ("UPDATE toolcall_events SET event = '[]' WHERE seq = 2", "Event 2 .* damaged"),
        ("""UPDATE toolcall_events SET event = '{"event":"novel"}' WHERE seq = 2""", "unknown event"),
    ],
)
def test_a_newer_or_damaged_database_is_left_as_it_was(database, damage, message):
    paused(database)
    sql(database, damage)
    before = events(database)
    with pytest.raises(ThreadStoreError, match=message):
        paused(database, decide("approve", "a"))
    assert events(database) == before


def test_a_file_that_is_no_database_is_left_as_it_was(tmp_path):
    whole = tmp_path / "whole.db"
    paused(str(whole))
    path = tmp_path / "bad.db"
    for content in (b"Dear diary, " * 99, whole.read_bytes()[:5000]):
        path.write_bytes(content)
        with pytest.raises(ThreadStoreError, match=r"bad\.db"):
            paused(str(path))
        assert path.read_bytes() == content


def test_a_locked_database_runs_nothing_and_keeps_the_question(database):
    paused(database)
    bank = Bank()
    with opened(database, timeout=0.2) as saver:
        agent = build(bank.tools, [call("a")], saver=saver, middleware=[gate()])
        with connected(database) as other:
            lock = "BEGIN; LOCK toolcall_events" if database.startswith("postgres") else "BEGIN EXCLUSIVE"
            other.execute(lock)
            with pytest.raises(ThreadStoreError, match="lock"):
                agent.invoke(decide("approve", "a"), CONFIG)
        assert bank.paid == []
        assert results(agent.invoke(decide("approve", "a"), CONFIG)) == ["paid 1"]


# PostgreSQL takes a hold again if nobody else has used the thread.
@pytest.mark.parametrize(
    ("database", "taken_over"), [("sqlite", False), ("sqlite", True), ("postgres", True)], indirect=["database"]
)
def test_a_worker_that_has_lost_its_hold_writes_nothing_more(database, invoke, taken_over):
    seen = []

    @tool
    def pay(amount: int) -> str:
        """Pay, and lose the hold meanwhile."""
        if database.startswith("postgres"):
            mine = "application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
            sql(database, f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE {mine}")
        else:
            shutil.rmtree(f"{database}-locks")
        if taken_over:
            with opened(database) as other:
                build([pay], saver=other).invoke(None, CONFIG)
        seen.append(events(database))
        return "paid"

    with opened(database) as saver:
        agent = build([pay], [call("a")], [call("b")], saver=saver, middleware=[stubborn])
        with pytest.raises(ThreadBusyError, match="lost its hold"):
            invoke(agent, GO)
        assert seen == [events(database)]
        assert asked(invoke(agent, None)).value["type"] == "tool_in_doubt"


def test_a_second_saver_finds_the_thread_busy(database):
    @tool
    def pay(amount: int) -> str:
        """Try to take the thread."""
        with opened(database) as other, pytest.raises(ThreadBusyError, match="Another run"):
            other.delete_thread("t")
        return "held"

    with opened(database) as saver:
        assert results(build([pay], [call("a")], saver=saver).invoke(GO, CONFIG)) == ["held"]


def test_a_bad_location_says_so_without_the_password(postgres_url):
    with pytest.raises(TypeError, match="InMemorySaver"):
        SqliteSaver(":memory:")
    for url in (f"{postgres_url}&user=nobody&password=hunter2", "host=127.0.0.1 password hunter2"):
        with pytest.raises(ThreadStoreError) as raised:
            PostgresSaver(url).list_threads()
        assert "hunter2" not in str(raised.value)

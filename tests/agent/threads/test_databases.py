"""The stored format, damage, locks and `toolcall show`."""

import runpy
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from pydantic import BaseModel, field_validator

from toolcall import tool
from toolcall.agent import PostgresSaver, SqliteSaver, ThreadBusyError, ThreadStoreError, create_agent
from toolcall.agent.cli import main
from toolcall.agent.cli._io import BadInput
from toolcall.agent.cli.show_thread import is_thread_database, show_threads

from .kit import CONFIG, GO, Bank, Crash, Plan, asked, build, call, decide, gate, opened, results
from .test_approval import stubborn
from .test_savers import VALUES, State

HERE = Path(__file__).parent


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
        return cursor.description and cursor.fetchall()


def events(database):
    return sql(database, "SELECT * FROM toolcall_events ORDER BY thread, seq")


def paused(database, input=GO):
    with opened(database) as saver:
        return build(Bank().tools, [call("a")], saver=saver, middleware=[gate()]).invoke(input, CONFIG)


def frozen_agent(bank, saver):
    """The agent that wrote format-1.sql."""
    inner = create_agent(Plan([call("i", 3)]), bank.tools, middleware=[gate("per_call")], name="inner")
    delegate = {"name": "inner", "args": {"task": "Pay"}, "id": "o"}
    calls = [call("n", name="note"), call("a", 1), delegate, call("b", 2)]
    return build([*bank.tools, inner.as_tool()], calls, saver=saver, middleware=[gate("per_call")], state_schema=State)


def test_format_1_always_opens(database):
    """Never write this file again: a new format gets a new one beside it."""
    with connected(database) as connection:
        getattr(connection, "executescript", connection.execute)((HERE / "format-1.sql").read_text())
    bank = Bank()
    with opened(database) as saver:
        agent = frozen_agent(bank, saver)
        values = agent.get_state(CONFIG).values
        assert {key: values[key] for key in VALUES} == VALUES
        pending = {p.tool_call_ids[0]: p.value["type"] for p in agent.invoke(None, CONFIG)["__interrupt__"]}
        assert pending == {"a": "tool_in_doubt", "i": "tool_approval", "b": "tool_approval"}
        for decision in (decide("respond", "a", message="paid 1"), decide("approve", "i"), decide("approve", "b")):
            state = agent.invoke(decision, CONFIG)
    assert (results(state), bank.paid) == (["noted", "paid 1", "Done", "paid 2"], [3, 2])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("UPDATE toolcall_format SET version = 2", "newer toolcall"),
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
    paused(str(whole := tmp_path / "whole.db"))
    for content in (b"Dear diary, " * 99, whole.read_bytes()[:5000]):
        (path := tmp_path / "bad.db").write_bytes(content)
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


def test_loading_builds_nothing_that_the_data_names(tmp_path):
    paused(database := str(tmp_path / "threads.db"))
    event = '{"event":"edit","update":{"anything":{"$toolcall":"class","name":"this.s","value":1}}}'
    sql(database, f"INSERT INTO toolcall_events SELECT thread, max(seq) + 1, '{event}' FROM toolcall_events")
    with opened(database) as saver:
        assert build([], saver=saver, state_schema=State).get_state(CONFIG).values["anything"] == 1
    assert "this" not in sys.modules


def test_an_old_answer_that_its_schema_now_refuses_does_not_close_the_thread():
    allowed = [1]

    class Offer(BaseModel):
        amount: int

        @field_validator("amount")
        @classmethod
        def still_open(cls, amount):
            assert amount in allowed
            return amount

    agent = build([], [call("a", name="Offer")], response_format=Offer)
    agent.invoke(GO, CONFIG)
    assert agent.get_state(CONFIG).values["structured_response"] == Offer(amount=1)
    allowed.clear()
    assert agent.get_state(CONFIG).values["structured_response"] == {"amount": 1}


@pytest.mark.parametrize("taken_over", [False, True])
def test_a_worker_that_has_lost_its_hold_writes_nothing_more(database, run, taken_over):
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
            run(agent, GO)
        assert seen == [events(database)]
        assert asked(run(agent, None)).value["type"] == "tool_in_doubt"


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


def test_show_lists_threads_and_prints_pending_calls(database, capsys):
    question = asked(paused(database, {"messages": "Go\x1b[2J"}))
    with opened(database) as saver, pytest.raises(Crash):
        build(Bank(Crash).tools, [call("z", 9)], saver=saver).invoke(GO, {"configurable": {"thread_id": "x\n"}})
    before = events(database)
    assert is_thread_database(database) and not is_thread_database(__file__)
    for options in ([], ["--thread", "t"], ["--thread", "x\n"]):
        assert main(["show", str(database), *options]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert '2 threads "t" 2 messages, paused on 1 question "x\\n" 2 messages, unfinished, at tools' in printed
    assert f"interrupt {question.id} pending pay(amount=1) tool_call_id a: approve, edit, reject, respond" in printed
    assert "started pay(amount=9)" in printed
    assert "\x1b" not in printed
    with pytest.raises(BadInput, match="no thread 'u'"):
        show_threads(database, "u")
    assert events(database) == before


def test_show_makes_no_tables(database):
    sql(database, "CREATE TABLE other (n INTEGER)")
    with pytest.raises(BadInput, match="no toolcall threads"):
        show_threads(database)


def test_a_batch_question_is_stored_once(database):
    with opened(database) as saver:
        agent = build(Bank().tools, [call(id) for id in "abc"], saver=saver, middleware=[gate()])
        assert agent.invoke(GO, CONFIG)["__interrupt__"] == list(agent.get_state(CONFIG).interrupts)
    assert str(events(database)).count("action_requests") == 1


def test_storage_grows_with_what_was_added(tmp_path):
    measure = runpy.run_path(str(HERE.parents[2] / "benchmarks/threads.py"))["measure"]
    short, long = (measure(str(tmp_path / f"{steps}.db"), steps)["bytes"] for steps in (20, 200))
    assert 8 * short < long < 12 * short

"""What the stores in a database add: they last, and are shared."""

import asyncio
import multiprocessing
import random
import sqlite3
import threading
from contextlib import closing
from datetime import date
from operator import methodcaller

import pytest

from toolcall.agent import (
    InMemoryStore,
    PostgresSaver,
    PostgresStore,
    SqliteSaver,
    SqliteStore,
    ThreadStoreError,
    create_agent,
)
from toolcall.testing import ScriptedModel

from ..driving import PATIENCE
from ..kit import CONFIG


def is_sqlite(database):
    return database.endswith(".db")


def open_store(database):
    return SqliteStore(database) if is_sqlite(database) else PostgresStore(database)


def open_saver(database):
    return SqliteSaver(database) if is_sqlite(database) else PostgresSaver(database)


def execute(store, statement):
    with store._transaction(write=True) as query:
        return query(statement)


def test_items_outlast_the_store_that_put_them(database):
    with open_store(database) as store:
        store.put(("a",), "k", {"n": 1})
        item = store.get(("a",), "k")
    with open_store(database) as store:
        assert store.search(("a",), filter={"n": 1}) == [item]


def test_a_store_shares_a_database_with_a_saver_but_not_a_version(database):
    with open_store(database) as store, open_saver(database) as saver:
        store.put(("a",), "k", {})
        create_agent(ScriptedModel(["Hi."]), checkpointer=saver, store=store).invoke({"messages": "Hi."}, CONFIG)
        execute(store, "UPDATE toolcall_store_format SET version = 2")
    with open_store(database) as store, open_saver(database) as saver:
        assert len(saver.list_threads()) == 1
        with pytest.raises(ThreadStoreError, match="newer toolcall"):
            store.get(("a",), "k")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("is_used_first", [False, True])
def test_forked_workers_start_at_once(database, is_used_first):
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(4)

    def work(key):
        barrier.wait(PATIENCE)
        store.put(("a",), key, {})

    with open_store(database) as store:
        if is_used_first:
            assert store.search(()) == []
        workers = [context.Process(target=work, args=[key], daemon=True) for key in "123"]
        for worker in workers:
            worker.start()
        work("0")
        for worker in workers:
            worker.join(PATIENCE)
            assert worker.exitcode == 0
        assert sorted(item.key for item in store.search(("a",))) == ["0", "1", "2", "3"]


def test_what_would_come_back_changed_is_refused(database):
    with open_store(database) as store:
        for value in ("text", {"a": (1,)}, {1: "a"}, {"a": float("nan")}, {"a": date.min}):
            with pytest.raises(TypeError, match="value"):
                store.put((), "k", value)
            with pytest.raises(TypeError, match="filter"):
                store.search((), filter=value)
        with pytest.raises(TypeError, match="are strings"):
            store.put(("users", 7), "k", {})
        assert store.search(()) == []


def test_a_page_is_given_in_whole_numbers(database):
    with open_store(database) as store:
        store.put((), "k", {})
        assert len(store.search((), limit=True)) == 1
        for page in ({"limit": -1}, {"offset": -1}):
            with pytest.raises(ValueError, match="at least 0"):
                store.search((), **page)


def test_a_value_that_is_too_deep_to_read_back_is_refused(database):
    value = {}
    for _ in range(127):
        value = {"inner": value}
    with open_store(database) as store:
        store.put((), "k", value)
        with pytest.raises(TypeError, match="128 levels"):
            store.put((), "k", {"inner": value})
        assert store.get((), "k").value == value


async def test_waiting_calls_have_no_threads(database, monkeypatch):
    threads = set()

    def note_thread(*arguments):
        threads.add(threading.current_thread())
        all_are_queued.wait(PATIENCE)

    all_are_queued = threading.Event()
    with open_store(database) as store:
        monkeypatch.setattr(store, "put", note_thread)
        puts = asyncio.gather(*(store.aput((), str(number), {}) for number in range(100)))
        asyncio.get_running_loop().call_soon(all_are_queued.set)
        await puts
    assert len(threads) <= 10


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_processes_that_contend_for_keys_leave_whole_items(database):
    def work(seed):
        choose = random.Random(seed).choice
        for _ in range(25):
            key = choose("ab")
            store.delete(("n",), choose("ab"))
            asyncio.run(store.aput(("n",), key, {"by": seed}))
            assert all(item.value == {"by": seed} for item in store.search(("n",), filter={"by": seed}))

    with open_store(database) as store:
        asyncio.run(store.asearch(()))
        workers = [multiprocessing.get_context("fork").Process(target=work, args=[n], daemon=True) for n in range(3)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(PATIENCE)
            assert worker.exitcode == 0
        items = store.search(())
        by_writer = [item for seed in range(3) for item in store.search((), filter={"by": seed})]
        assert sorted(item.key for item in by_writer) == sorted(item.key for item in items) != []
        assert execute(store, "SELECT count(*) FROM toolcall_store_terms") == [(4 * len(items),)]


@pytest.mark.parametrize("seed", range(3))
def test_any_calls_do_what_they_do_in_memory(database, seed):
    choose = random.Random(seed).choice
    parts = ["", "t1", "t12", "T1", "t1 ", "t1/x", "t_", "t%", "t1\x00", "\ud800"][seed::2]
    contents = [None, 0, 1, 1.0, True, "1", [], [1], {"a": 1}, {"a": True}]

    def some_namespace():
        return tuple(choose(parts) for _ in range(choose([0, 1, 1, 2, 2, 3])))

    def some_fields():
        return {choose(parts[:2]): choose(contents) for _ in range(choose(range(3)))}

    def described(items):
        return repr([item and (item.namespace, item.key, item.value) for item in items])

    reference = InMemoryStore()
    addresses = [(some_namespace(), choose(parts)) for _ in range(40)]
    with open_store(database) as store:
        for _ in range(120):
            put = methodcaller("put", *choose(addresses), some_fields())
            change = choose([put, put, put, methodcaller("delete", *choose(addresses))])
            change(store)
            change(reference)
            get = methodcaller("get", *choose(addresses))
            assert described([get(store)]) == described([get(reference)])
            page = {"limit": choose([0, 1, 3, 100]), "offset": choose([0, 0, 1, 5])}
            for search in (
                methodcaller("search", some_namespace(), **page),
                methodcaller("search", some_namespace()[:1], filter=some_fields()),
            ):
                assert described(search(store)) == described(search(reference))


def test_deleting_leaves_no_row(database):
    with open_store(database) as store:
        store.put(("a", "b"), "k", {"n": 1})
        store.put(("a", "b"), "k", {"n": 2})
        store.delete(("a", "b"), "k")
        assert execute(store, "SELECT seq FROM toolcall_store_items UNION SELECT seq FROM toolcall_store_terms") == []


def test_deleted_text_leaves_a_sqlite_file(tmp_path):
    with SqliteStore(tmp_path / "store.db") as store:
        store.put(("secret",), "secret", {"secret": "secret"})
        store.delete(("secret",), "secret")
    assert [path.name for path in tmp_path.iterdir() if b"secret" in path.read_bytes()] == []


def test_a_search_does_no_more_work_in_a_larger_store(tmp_path, monkeypatch):
    steps = []
    connect = sqlite3.connect

    def connect_and_count(*args, **kwargs):
        connection = connect(*args, **kwargs)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    def work_after_adding(numbers):
        for number in numbers:
            store.put(("users", str(number)), "k", {"n": number, "kind": "note"})
        steps.clear()
        assert len(store.search(("users",))) == 10
        assert len(store.search(("users", "5"))) == 1
        assert len(store.search(("users",), filter={"n": 5, "kind": "note"})) == 1
        return len(steps)

    monkeypatch.setattr(sqlite3, "connect", connect_and_count)
    with SqliteStore(tmp_path / "store.db") as store:
        small = work_after_adding(range(20))
        assert 0 < work_after_adding(range(20, 200)) < small * 1.2


def test_the_digests_of_format_1_do_not_change(tmp_path):
    """Items that are already stored could no longer be found."""
    with SqliteStore(tmp_path / "store.db") as store:
        store.put(("é",), "k", {"n": {"b": 1.0, "a": [True]}})
    with closing(sqlite3.connect(tmp_path / "store.db")) as connection:
        rows = connection.execute("SELECT address, term FROM toolcall_store_terms ORDER BY term").fetchall()
    assert {address for address, _ in rows} == {"cfebda4d8b836d2207841825c5e529428b7ba392"}
    assert [term for _, term in rows] == [
        "0b657be394b1d432f8d1942406ed09c213604cbc",
        "220471b2f9062f5e0cc7c7e4fd2589a2117b1658",
        "4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d",
        "706256d4dca391d23e51ec16831b154e9a5ad2d9",
    ]


def test_a_path_that_is_no_database_is_refused(tmp_path):
    with pytest.raises(TypeError, match="InMemoryStore"):
        SqliteStore(":memory:")
    (tmp_path / "notes").write_text("Not a database. " * 20)
    with pytest.raises(ThreadStoreError, match="Cannot use the store database"):
        SqliteStore(tmp_path / "notes").get((), "k")

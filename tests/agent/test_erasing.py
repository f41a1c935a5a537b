"""The manual's recipe for erasing a user leaves no row of theirs, and every row of anyone else."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from toolcall import tool
from toolcall.agent import InMemoryStore, ToolRuntime
from toolcall.agent.middleware import PIIMiddleware
from toolcall.agent.threads.snapshots import cache

from ..test_docs import ROOT, examples
from .driving import PATIENCE
from .kit import build, call_to, opened
from .raw_tables import all_stored_text
from .store.test_databases import open_store


def recipe(sleep):
    """Returns the manual's own `erase_user`, which waits by calling `sleep`."""
    names = {}
    for code in examples((ROOT / "docs/products.md").read_text(encoding="utf-8")):
        exec(code, names)
    names["time"] = SimpleNamespace(sleep=sleep)
    return names["erase_user"]


def test_an_erased_user_is_in_no_table(database, monkeypatch):
    monkeypatch.setattr(cache, "INTERVAL", 2)
    has_started = threading.Event()
    may_finish = threading.Event()

    @tool
    def remember(runtime: ToolRuntime) -> None:
        """Remember."""
        user = runtime.config["metadata"]["user"]
        if runtime.config["configurable"]["thread_id"].endswith("busy"):
            has_started.set()
            may_finish.wait(PATIENCE)
        runtime.store.put(("users", user, "facts"), runtime.idempotency_key, {"name": user})

    def chat(user, topic):
        config = {"configurable": {"thread_id": f"{user}/{topic}"}, "metadata": {"user": user}, "request_id": "r"}
        return agent.invoke({"messages": f"I am {user}, at {user}@example.com"}, config)

    def let_the_run_finish(seconds):
        may_finish.set()
        run.result(PATIENCE)

    with opened(database) as saver, open_store(database) as store, ThreadPoolExecutor() as pool:
        middleware = [PIIMiddleware("email", strategy="tokenize")]
        agent = build([remember], [call_to("remember")], saver=saver, store=store, middleware=middleware)
        chat("lovelace-2", "first")
        before = sorted(all_stored_text(database).splitlines())

        chat("lovelace", "first")
        agent.fork({"configurable": {"thread_id": "lovelace/first"}}, "a fork")
        run = pool.submit(chat, "lovelace", "busy")
        assert has_started.wait(PATIENCE)
        recipe(let_the_run_finish)("lovelace", agent, saver, store)
        assert run.result()["__cancelled__"]

    assert sorted(all_stored_text(database).splitlines()) == before


def test_a_late_update_is_refused_or_can_be_erased_again(saver):
    agent = build([], saver=saver)
    config = {"configurable": {"thread_id": "t"}, "metadata": {"user": "u1"}}
    agent.invoke({"messages": "Hello"}, config)
    seen = agent.get_state(config)
    erase_user = recipe(sleep=None)
    erase_user("u1", agent, saver, InMemoryStore())

    with pytest.raises(ValueError, match="checkpoint_id"):
        agent.update_state({**seen.config, "metadata": {"title": "Late"}}, {})
    assert saver.list_threads() == []

    agent.update_state({**config, "metadata": {"user": "u1", "title": "Late"}}, {})
    erase_user("u1", agent, saver, InMemoryStore())
    assert saver.list_threads() == []

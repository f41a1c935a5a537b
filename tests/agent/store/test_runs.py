"""The store that runs share."""

import asyncio

from toolcall import tool
from toolcall.agent import ToolRuntime, create_agent
from toolcall.testing import ScriptedModel

from ..driving import calls, run, sync_and_async


@sync_and_async
def test_the_store_outlives_runs(way, store):
    @tool
    def remember(runtime: ToolRuntime) -> None:
        """Remember."""
        runtime.store.put(("users", "amy"), "likes", {"drink": "tea"})

    model = ScriptedModel([calls("remember"), "ok"])
    agent = create_agent(model, [remember], store=store)
    run(agent, way)
    store.get(("users", "amy"), "likes").value.clear()
    assert [item.key for item in store.search(("users",), filter={"drink": "tea"})] == ["likes"]
    assert store.search(("users",), filter={"drink": "gin"}) == store.search(("other",)) == []
    store.delete(("users", "amy"), "likes")
    assert asyncio.run(store.aget(("users", "amy"), "likes")) is None

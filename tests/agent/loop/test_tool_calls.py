"""Running the tool calls of a reply."""

import asyncio
import threading

import pytest

from toolcall import tool
from toolcall.agent import (
    create_agent,
)
from toolcall.testing import ScriptedModel

from ..driving import PATIENCE, add, as_kind, calls, every_way, run, sync_and_async, texts


@every_way
@pytest.mark.parametrize("kind", ["def", "async"])
def test_calls_run_together_and_are_stored_in_order(way, kind):
    second_done = threading.Event()

    async def wait() -> bool:
        return await asyncio.to_thread(second_done.wait, PATIENCE)

    first = tool("first", description="Wait.")(wait if kind == "async" else lambda: second_done.wait(PATIENCE))
    second = tool("second", description="Go.")(as_kind(kind, lambda: second_done.set()))
    state = run(create_agent(ScriptedModel([calls("first", "second"), "ok"]), [first, second]), way)
    assert texts(state)[2:4] == ["true", "null"]


@sync_and_async
def test_max_concurrency_and_sequential(way):
    running = []
    peaks = []
    pair = threading.Barrier(2, timeout=PATIENCE)

    def work(name, wait):
        running.append(name)
        wait()
        peaks.append((name, len(running)))
        wait()
        running.pop()

    shared = tool("shared", description="Share.")(lambda: work("shared", pair.wait))
    alone = tool("alone", description="Do not.", sequential=True)(lambda: work("alone", lambda: None))
    model = ScriptedModel([calls(*["shared"] * 4, "alone", "alone", "shared", "shared"), "ok"])
    run(create_agent(model, [shared, alone]), way, config={"max_concurrency": 2})
    assert peaks == [("shared", 2)] * 4 + [("alone", 1)] * 2 + [("shared", 2)] * 2


@sync_and_async
@pytest.mark.parametrize("kind", ["def", "async"])
def test_a_timeout_tells_the_model_that_the_outcome_is_unknown(way, kind):
    release = threading.Event()

    async def hang():
        await asyncio.Event().wait()

    slow = tool("slow", description="Hang.", timeout=0.01)(hang if kind == "async" else lambda: release.wait(PATIENCE))
    result = run(create_agent(ScriptedModel([calls("slow"), "ok"]), [slow]), way)["messages"][2]
    release.set()
    assert result.status == "error"
    assert "outcome is unknown" in result.text


@sync_and_async
def test_return_direct_and_artifacts(way):
    rows = object()
    find = tool("find", description="Find.", return_direct=True, response_format="content_and_artifact")(
        lambda: ({"city": "Zürich"}, rows)
    )
    model = ScriptedModel([calls("find", "add", a="7", b=1, extra=0), calls("find")])
    state = run(create_agent(model, [find, add]), way)
    assert texts(state)[3:] == ["8", "", '{"city": "Zürich"}']
    assert state["messages"][-1].artifact is rows


@every_way
def test_an_exception_carries_the_finished_results(way):
    started = threading.Event()
    paid = tool("paid", description="Pay.")(lambda: started.set() or "paid")
    fails = tool("fails", description="Fail.")(lambda: started.wait(PATIENCE) / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        run(create_agent(ScriptedModel([calls("fails", "paid")]), [paid, fails]), way)
    assert texts(caught.value.agent_state) == ["Hi", "", "paid"]

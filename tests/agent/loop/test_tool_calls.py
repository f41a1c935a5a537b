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

    def wait() -> bool:
        return second_done.wait(PATIENCE)

    async def wait_async() -> bool:
        return await asyncio.to_thread(wait)

    function = wait if kind == "def" else wait_async
    first = tool("first", description="Wait.")(function)
    second = tool("second", description="Go.")(as_kind(kind, lambda: second_done.set()))
    model = ScriptedModel([calls("first", "second"), "ok"])
    agent = create_agent(model, [first, second])
    state = run(agent, way)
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
    agent = create_agent(model, [shared, alone])
    run(agent, way, config={"max_concurrency": 2})
    assert peaks == [("shared", 2)] * 4 + [("alone", 1)] * 2 + [("shared", 2)] * 2


@sync_and_async
@pytest.mark.parametrize("kind", ["def", "async"])
def test_a_timeout_tells_the_model_that_the_outcome_is_unknown(way, kind):
    release = threading.Event()

    def hang():
        return release.wait(PATIENCE)

    async def hang_async():
        await asyncio.Event().wait()

    function = hang if kind == "def" else hang_async
    slow = tool("slow", description="Hang.", timeout=0.01)(function)
    model = ScriptedModel([calls("slow"), "ok"])
    agent = create_agent(model, [slow])
    result = run(agent, way)["messages"][2]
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
    agent = create_agent(model, [find, add])
    state = run(agent, way)
    assert texts(state)[3:] == ["8", "", '{"city": "Zürich"}']
    assert state["messages"][-1].artifact is rows


@every_way
def test_an_exception_carries_the_finished_results(way):
    started = threading.Event()

    @tool
    def paid() -> str:
        """Pay."""
        started.set()
        return "paid"

    @tool
    def fails() -> None:
        """Fail once the other call has started."""
        started.wait(PATIENCE)
        raise ZeroDivisionError

    model = ScriptedModel([calls("fails", "paid")])
    agent = create_agent(model, [paid, fails])
    with pytest.raises(ZeroDivisionError) as caught:
        run(agent, way)
    assert texts(caught.value.agent_state) == ["Hi", "", "paid"]

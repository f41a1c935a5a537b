"""Cancelling a run, and Ctrl-C."""

import asyncio
import sys
import threading

import pytest

from toolcall import tool
from toolcall.agent import create_agent
from toolcall.agent.middleware import (
    wrap_model_call,
    wrap_tool_call,
)
from toolcall.testing import ScriptedModel

from ..driving import PATIENCE, add, as_kind, calls, run, texts
from ..wrappers import passing

pytestmark = pytest.mark.usefixtures("no_thread_is_left")


@pytest.mark.parametrize("way", ["ainvoke", "astream"])
@pytest.mark.parametrize("kind", ["def", "async"])
async def test_cancelling_unwinds_everything(way, kind):
    started = asyncio.Semaphore(0)
    unwound = threading.Semaphore(0)
    errors = []

    @tool
    async def hang() -> None:
        """Never return."""
        started.release()
        await asyncio.Event().wait()

    async def go():
        try:
            if way == "ainvoke":
                await agent.ainvoke({"messages": "Hi"})
            else:
                _ = [item async for item in agent.astream({"messages": "Hi"})]
        except asyncio.CancelledError as error:
            errors.append(error)
            raise

    middleware = [passing(wrap_tool_call, kind, name, after=unwound.release) for name in "ab"]
    model = ScriptedModel([calls("hang", "hang")])
    agent = create_agent(model, [hang], middleware=middleware)
    task = asyncio.ensure_future(go())
    await started.acquire()
    await started.acquire()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert all(unwound.acquire(timeout=PATIENCE) for _ in range(4))
    if way == "ainvoke":
        assert len(errors[0].agent_state["messages"]) == 2


async def test_cancelling_waits_for_a_tool_that_has_a_timeout():
    started = asyncio.Event()
    tidied = []

    @tool(timeout=PATIENCE)
    async def hang() -> None:
        """Never return, and take a while to tidy up."""
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            for _ in range(20):
                await asyncio.sleep(0)
            tidied.append(True)

    model = ScriptedModel([calls("hang")])
    agent = create_agent(model, [hang])
    task = asyncio.ensure_future(agent.ainvoke({"messages": "Hi"}))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert tidied
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.mark.parametrize("way", ["invoke", "stream"])
@pytest.mark.parametrize("kind", ["def", "async"])
def test_ctrl_c_passes_through_wrappers_with_the_state(way, kind):
    unwound = threading.Event()
    middleware = [passing(wrap_model_call, kind, "w", after=unwound.set)]
    agent = create_agent(ScriptedModel([calls("add", a=1, b=2), KeyboardInterrupt]), [add], middleware=middleware)
    with pytest.raises(KeyboardInterrupt) as caught:
        run(agent, way)
    assert texts(caught.value.agent_state) == ["Hi", "", "3"]
    assert unwound.is_set()


def test_an_exit_in_a_task_leaves_the_background_loop_usable():
    @tool
    async def leave() -> None:
        """Exit from a task."""
        await asyncio.ensure_future(as_kind("async", sys.exit)())

    for _ in range(2):
        with pytest.raises(SystemExit):
            run(create_agent(ScriptedModel([calls("leave")]), [leave]), "invoke")

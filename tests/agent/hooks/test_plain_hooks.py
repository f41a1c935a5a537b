"""What `def` hooks cost under `ainvoke`, counted in threads and suspensions, and that they never hold up the loop."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall import AIMessage, BaseChatModel
from toolcall.agent import create_agent
from toolcall.agent.hooks import quick_calls
from toolcall.agent.middleware import before_model, wrap_model_call
from toolcall.testing import ScriptedModel

from ..driving import PATIENCE
from ..wrappers import passing

pytestmark = pytest.mark.usefixtures("no_thread_is_left")

HELLO = {"messages": "Hello"}


class Hanging(BaseChatModel):
    def __init__(self):
        self.started = threading.Event()
        self.cancelled = threading.Event()

    async def _agenerate(self, messages, **options):
        self.started.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.cancelled.set()


@pytest.fixture
def every_hook_is_quick(monkeypatch):
    monkeypatch.setattr(quick_calls, "_QUICK_SECONDS", PATIENCE)


def plain(name, note=lambda *_: None):
    return passing(wrap_model_call, "def", name, note)


async def test_a_row_of_wrappers_shares_one_thread():
    threads = set()
    row = [plain(f"m{number}", lambda *_: threads.add(threading.current_thread())) for number in range(10)]
    await create_agent(ScriptedModel(["Hi."]), middleware=row).ainvoke(HELLO)
    assert len(threads) == 1
    assert threading.current_thread() not in threads


async def test_a_variable_that_a_wrapper_sets_does_not_reach_the_one_around_it():
    variable = contextvars.ContextVar("variable", default="unset")

    @wrap_model_call
    def outer(request, handler):
        handler(request)
        return AIMessage(variable.get())

    middleware = [outer, plain("inner", lambda *_: variable.set("set"))]
    state = await create_agent(ScriptedModel(["Hi."]), middleware=middleware).ainvoke(HELLO)
    assert state["messages"][-1].text == "unset"


async def test_cancelling_the_run_reaches_the_model_through_a_row():
    model = Hanging()
    run = asyncio.create_task(create_agent(model, middleware=[plain("a"), plain("b"), plain("c")]).ainvoke(HELLO))
    await asyncio.to_thread(model.started.wait, PATIENCE)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert model.cancelled.is_set()


async def test_what_a_wrapper_in_a_row_gives_up_on_is_cancelled_before_the_outer_one_goes_on():
    model = Hanging()

    @wrap_model_call
    def outer(request, handler):
        handler(request)
        return AIMessage(f"Cancelled: {model.cancelled.is_set()}")

    @wrap_model_call
    def impatient(request, handler):
        pool.submit(handler, request)
        model.started.wait(PATIENCE)
        return AIMessage("Gave up.")

    with ThreadPoolExecutor() as pool:
        state = await create_agent(model, middleware=[outer, impatient, plain("inner")]).ainvoke(HELLO)
    assert state["messages"][-1].text == "Cancelled: True"


async def test_a_hook_that_was_quick_does_not_suspend_the_run(every_hook_is_quick, monkeypatch):
    monkeypatch.setattr(quick_calls, "_STANDBY_SECONDS", PATIENCE)
    calls = quick_calls.QuickCalls()
    await calls.call(threading.current_thread, ())
    with pytest.raises(StopIteration) as ended:
        calls.call(threading.current_thread, ()).send(None)
    assert ended.value.value is not threading.current_thread()


async def test_a_hook_that_was_quick_and_now_blocks_leaves_the_loop_free(every_hook_is_quick):
    loop = asyncio.get_running_loop()
    waits = []

    @before_model
    def hook(state, runtime):
        if state["messages"][-1].text == "Block":
            loop_has_turned = threading.Event()
            loop.call_soon_threadsafe(loop_has_turned.set)
            waits.append(loop_has_turned.wait(PATIENCE))

    agent = create_agent(ScriptedModel(["Hi.", "Hi."]), middleware=[hook])
    await agent.ainvoke(HELLO)
    await agent.ainvoke({"messages": "Block"})
    assert waits == [True]


async def test_a_quick_hooks_own_timeout_error_is_raised(every_hook_is_quick):
    def fail():
        raise TimeoutError("The hook's own.")

    calls = quick_calls.QuickCalls()
    await calls.call(list, ())
    with pytest.raises(TimeoutError, match="own"):
        await calls.call(fail, ())

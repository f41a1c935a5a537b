"""A mismatch that reaches nobody fails its block, and one that a test catches does not."""

import asyncio
import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from toolcall.agent import create_agent
from toolcall.testing import FixtureMismatchError, recording

pytestmark = [
    pytest.mark.filterwarnings("ignore::toolcall.testing.UnusedExchangeWarning"),
    pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning"),
]


async def in_a_group(model):
    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(model.ainvoke("a"))
    finally:
        await asyncio.sleep(0)


async def streamed(model):
    return [item async for item in create_agent(model).astream({"messages": "a"})]


WORK = {
    "call": lambda model: model.ainvoke("a"),
    "batch": lambda model: model.abatch(["a", "b", "c"]),
    "thread": lambda model: asyncio.to_thread(model.invoke, "a"),
    "sync batch": lambda model: asyncio.to_thread(model.batch, ["a", "b", "c"]),
    "gather": lambda model: asyncio.gather(model.ainvoke("a"), model.ainvoke("b")),
    "group": in_a_group,
    "agent": lambda model: create_agent(model).ainvoke({"messages": "a"}),
    "agent stream": streamed,
}
every_work = pytest.mark.parametrize("work", WORK.values(), ids=WORK)


@every_work
def test_a_task_that_nobody_awaits_fails_the_block(path, recorded_model, work):
    async def forget():
        await asyncio.wait([asyncio.ensure_future(work(recorded_model))])

    with pytest.raises(FixtureMismatchError, match="nobody read"), recording(path):
        asyncio.run(forget())
        gc.collect()


@every_work
async def test_a_task_that_is_awaited_does_not(path, recorded_model, work):
    async def catch_inside():
        with suppress(FixtureMismatchError, BaseExceptionGroup):
            await work(recorded_model)

    with recording(path):
        with pytest.raises((FixtureMismatchError, BaseExceptionGroup)):
            await asyncio.ensure_future(work(recorded_model))
        (error,) = await asyncio.gather(work(recorded_model), return_exceptions=True)
        assert isinstance(error, BaseException)
        await asyncio.wait([asyncio.create_task(catch_inside())])


async def test_catching_one_does_not_excuse_another_task(path, recorded_model):
    with pytest.raises(FixtureMismatchError, match='"lost"'), recording(path):
        with pytest.raises(FixtureMismatchError):
            await recorded_model.ainvoke("caught")
        await asyncio.wait([asyncio.create_task(recorded_model.ainvoke("lost"))])


def test_threads(path, recorded_model):
    with pytest.raises(FixtureMismatchError), recording(path):
        thread = threading.Thread(target=recorded_model.invoke, args=["a"])
        thread.start()
        thread.join()


def test_a_thread_may_be_caught_by_the_tests_own_hook(path, recorded_model, monkeypatch):
    caught = []
    monkeypatch.setattr(threading, "excepthook", caught.append)
    with recording(path):
        thread = threading.Thread(target=recorded_model.invoke, args=["a"])
        thread.start()
        thread.join()
    assert [each.exc_type for each in caught] == [FixtureMismatchError]


def test_a_pool_may_be_read_in_any_way(path, recorded_model):
    with recording(path), ThreadPoolExecutor() as pool:
        assert isinstance(pool.submit(recorded_model.invoke, "a").exception(), FixtureMismatchError)
    with recording(path), ThreadPoolExecutor() as pool:
        future = pool.submit(recorded_model.invoke, "a")
    assert isinstance(future.exception(), FixtureMismatchError)
    with recording(path), ThreadPoolExecutor() as pool, pytest.raises(FixtureMismatchError):
        list(pool.map(recorded_model.invoke, "abc"))

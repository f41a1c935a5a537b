"""Fixtures that the tests of several of the agent's packages use."""

import asyncio
import threading

import pytest

from toolcall.agent import InMemorySaver, PostgresSaver, SqliteSaver

from .driving import PATIENCE
from .kit import CONFIG


def location(request):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(request.getfixturevalue("tmp_path") / "threads.db")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The path or URL of an empty database."""
    return location(request)


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def saver(request):
    if request.param == "memory":
        saver = InMemorySaver()
    elif request.param == "sqlite":
        saver = SqliteSaver(location(request))
    else:
        saver = PostgresSaver(location(request))
    with saver:
        yield saver


@pytest.fixture(params=["sync", "async"])
def use(request):
    """Calls an agent's method by name: once as it is, and once in its async form."""

    async def call_async(method, agent, *args):
        result = getattr(agent, f"a{method}")(*args)
        if hasattr(result, "__aiter__"):
            return [item async for item in result]
        return await result

    def call(method, agent, *args):
        if request.param == "async":
            return asyncio.run(call_async(method, agent, *args))
        return getattr(agent, method)(*args)

    return call


@pytest.fixture
def invoke(use):
    """Runs an agent on a thread: once with `invoke`, and once with `ainvoke`."""

    def invoke(agent, input, config=CONFIG):
        return use("invoke", agent, input, config)

    return invoke


@pytest.fixture
def no_thread_is_left():
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        if thread.name != "toolcall-loop":
            thread.join(PATIENCE)
            assert not thread.is_alive()

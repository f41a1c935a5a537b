import asyncio
from functools import partial

import pytest

from toolcall.agent import InMemorySaver, PostgresSaver, SqliteSaver

from .kit import CONFIG


def location(request):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(request.getfixturevalue("tmp_path") / "threads.db")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return location(request)


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def saver(request):
    kind = {"sqlite": SqliteSaver, "postgres": PostgresSaver}.get(request.param)
    with kind(location(request)) if kind else InMemorySaver() as saver:
        yield saver


@pytest.fixture(params=["sync", "async"])
def use(request):
    """Calls an agent's method, or its async twin."""

    async def twin(agent, method, *args):
        result = getattr(agent, f"a{method}")(*args)
        return [item async for item in result] if hasattr(result, "__aiter__") else await result

    if request.param == "sync":
        return lambda method, agent, *args: getattr(agent, method)(*args)
    return lambda method, agent, *args: asyncio.run(twin(agent, method, *args))


@pytest.fixture
def run(use):
    invoke = partial(use, "invoke")
    return lambda agent, input, config=CONFIG: invoke(agent, input, config)

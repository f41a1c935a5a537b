import asyncio
import os
import uuid
from functools import partial
from urllib.parse import quote

import pytest

from toolcall.agent import InMemorySaver, PostgresSaver, SqliteSaver

from .kit import CONFIG


@pytest.fixture
def postgres_url():
    """The test server, with a schema of this test's own."""
    if not (url := os.environ.get("TOOLCALL_TEST_POSTGRES_URL")):
        pytest.skip("No PostgreSQL: set TOOLCALL_TEST_POSTGRES_URL, as `. .ci/postgres` does.")
    import psycopg

    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE SCHEMA {schema}")
    yield f"{url}{'&' if '?' in url else '?'}application_name={schema}&options={quote(f'-csearch_path={schema}')}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"DROP SCHEMA {schema} CASCADE")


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

"""Each kind of store."""

import pytest

from toolcall.agent import InMemoryStore, PostgresStore, SqliteStore

from ..conftest import location


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request):
    if request.param == "memory":
        store = InMemoryStore()
    elif request.param == "sqlite":
        store = SqliteStore(location(request))
    else:
        store = PostgresStore(location(request))
    with store:
        yield store

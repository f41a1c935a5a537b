import asyncio
import gc
import json
import re

import pytest

from tests.adapters.wires import MODELS
from toolcall import init_chat_model
from toolcall.testing import FakeProvider
from toolcall.testing.fake_server import FakeServer

from .support import FORKS, in_child

pytestmark = FORKS


@pytest.fixture(autouse=True)
def small_heap():
    """Collecting the whole suite's garbage in a child can outlast an idle connection, which is kept for 5 seconds."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def fake():
    with FakeProvider(lambda request: re.search(r"user-\w+", json.dumps(request.body))[0]) as provider:
        yield provider


@pytest.fixture
def connections(monkeypatch):
    """The address of each connection that the fake provider has accepted."""
    addresses = []
    monkeypatch.setattr(FakeServer, "verify_request", lambda _, socket, address: addresses.append(address) or True)
    return addresses


@pytest.mark.parametrize("name", MODELS.values())
def test_a_child_has_its_own_connection_and_leaves_its_parents_open(name, fake, connections):
    model = init_chat_model(name, base_url=fake.url, api_key="test", max_retries=0)
    model.invoke("user-parent")

    def ask():
        reply = model.invoke("user-child")
        model.close()
        gc.collect()
        return reply.text

    assert in_child(ask) == "user-child"
    assert len(connections) == 2
    assert model.invoke("user-parent").text == "user-parent"
    assert len(connections) == 2


@pytest.mark.parametrize("name", MODELS.values())
def test_so_does_an_async_child(name, fake, connections):
    model = init_chat_model(name, base_url=fake.url, api_key="test", max_retries=0)
    with asyncio.Runner() as runner:
        runner.run(model.ainvoke("user-parent"))

        async def ask():
            reply = await model.ainvoke("user-child")
            gc.collect()
            await asyncio.sleep(0)
            return reply.text

        assert in_child(lambda: asyncio.run(ask())) == "user-child"
        assert len(connections) == 2
        assert runner.run(model.ainvoke("user-parent")).text == "user-parent"
        assert len(connections) == 2


def test_a_child_that_leaves_the_fake_providers_block_does_not_stop_it(fake, connections):
    model = init_chat_model("openai-chat:m", base_url=fake.url, api_key="test", max_retries=0)
    model.invoke("user-parent")
    in_child(lambda: fake.__exit__(None, None, None))
    assert model.invoke("user-parent").text == "user-parent"
    assert len(connections) == 1

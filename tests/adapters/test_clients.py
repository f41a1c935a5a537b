"""When a transport makes and closes its clients. The transport here is written for the test, and opens no socket."""

import asyncio
import gc

import pytest

from toolcall._internal.concurrency import iterate_blocking
from toolcall.wire import Request, Response, Transport, get_provider

REQUEST = Request("openai", "openai-responses", "m", "/responses", {}, stream=False)


class Logged(Transport):
    def __init__(self, log):
        super().__init__(get_provider("openai"))
        self.log = log

    def connect(self, blocking):
        self.log.append("connect")
        return object()

    def disconnect(self, client, blocking):
        self.log.append("disconnect")

    async def send(self, client, request, blocking):
        yield Response(200)


def call(transport):
    return list(iterate_blocking(transport.exchange(REQUEST, blocking=True)))


async def acall(transport):
    return [item async for item in transport.exchange(REQUEST, blocking=False)]


@pytest.fixture
def no_garbage_collector():
    gc.disable()
    yield
    gc.enable()


def test_a_dropped_transport_closes_its_one_sync_client_at_once(no_garbage_collector):
    log = []
    transport = Logged(log)
    call(transport)
    call(transport)
    del transport
    assert log == ["connect", "disconnect"]


def test_each_event_loop_gets_a_client_that_is_closed_with_it():
    transport = Logged([])
    asyncio.run(acall(transport))
    asyncio.run(acall(transport))
    assert transport.log == ["connect", "disconnect", "connect", "disconnect"]

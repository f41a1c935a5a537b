"""Making a loop's client, beside other callers."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcall._internal.concurrency import run_blocking, start_thread
from toolcall._internal.mode import SYNC
from toolcall.wire import connecting
from toolcall.wire.clients import Clients
from toolcall.wire.connecting import AsyncConnector

PATIENCE = 10


def disconnect(client, blocking):
    pass


def test_a_loop_gets_its_client_while_a_thread_is_making_the_sync_one():
    clients = Clients()
    has_begun = threading.Event()
    loop_has_client = threading.Event()

    def connect(blocking):
        if not blocking:
            return "async"
        has_begun.set()
        return "sync" if loop_has_client.wait(PATIENCE) else "the loop was blocked"

    with ThreadPoolExecutor() as pool:
        sync_client = pool.submit(run_blocking, clients.get_sync(connect, SYNC))
        assert has_begun.wait(PATIENCE)
        assert asyncio.run(AsyncConnector(clients).client(connect, disconnect)) == "async"
        loop_has_client.set()
        assert sync_client.result() == "sync"


def test_a_failure_to_connect_that_nobody_waited_for_is_not_given_to_the_next_caller(monkeypatch):
    connector = AsyncConnector(Clients())
    caller_has_left = threading.Event()
    attempts = []

    def start_attempt(function):
        attempts.append(start_thread(function))
        return attempts[-1]

    def fail(blocking):
        caller_has_left.wait(PATIENCE)
        raise ValueError("No key yet.")

    async def main():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0):
                await connector.client(fail, disconnect)
        caller_has_left.set()
        assert isinstance(attempts[0].exception(PATIENCE), ValueError)
        return await connector.client(lambda blocking: "client", disconnect)

    monkeypatch.setattr(connecting, "start_thread", start_attempt)
    assert asyncio.run(main()) == "client"

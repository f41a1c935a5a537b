"""Makes async clients in a thread. Importing an SDK and loading certificates would block the loop for seconds."""

import asyncio
from concurrent.futures import Future
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from .._internal.concurrency import start_thread
from .._internal.forks import delaying_forks
from .clients import Clients, Connect, Disconnect


class AsyncConnector:
    """Makes one client for each loop, however many first calls overlap, and leaves it with `clients`."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._started: WeakKeyDictionary[asyncio.AbstractEventLoop, Future[Any]] = WeakKeyDictionary()

    async def client(self, connect: Connect, disconnect: Disconnect) -> Any:
        """Return the running loop's client."""
        client = self._clients.existing_async()
        if client is not None:
            return client
        client = await self._connect_in_thread(connect)
        return await self._clients.keep_async(client, disconnect)

    async def _connect_in_thread(self, connect: Connect) -> Any:
        loop = asyncio.get_running_loop()
        connecting = self._started.get(loop)
        if connecting is None or _has_failed(connecting):
            connecting = start_thread(partial(_connect, connect))
            self._started[loop] = connecting
        try:
            return await asyncio.wrap_future(connecting)
        finally:
            # A caller that is cancelled leaves the work for the others.
            if connecting.done() and self._started.get(loop) is connecting:
                del self._started[loop]


def _has_failed(connecting: Future[Any]) -> bool:
    """A failure that all its callers left before is not for a later caller, who may have set the key since."""
    return connecting.done() and connecting.exception() is not None


def _connect(connect: Connect) -> Any:
    with delaying_forks():
        client = connect(False)
        _load_async_networking()
    return client


@cache
def _load_async_networking() -> None:
    """Have AnyIO import its asyncio backend, which the HTTP clients would make it do at their first request."""
    import anyio

    anyio.run(anyio.sleep, 0)

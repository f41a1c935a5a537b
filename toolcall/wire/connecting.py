"""Makes async clients in a thread. Importing an SDK and loading certificates would block the loop for seconds."""

import asyncio
from concurrent.futures import Future
from functools import cache, partial
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from .._internal.concurrency import start_thread
from .._internal.forks import delaying_forks
from .clients import Clients, Connect, Disconnect


class _NoClientYet(Exception):
    """The running loop has no client."""


class AsyncConnector:
    """Makes one client for each loop, however many first calls overlap, and leaves it with `clients`."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._started: WeakKeyDictionary[asyncio.AbstractEventLoop, Future[Any]] = WeakKeyDictionary()

    async def client(self, connect: Connect, disconnect: Disconnect) -> Any:
        """Return the running loop's client."""
        try:
            return await self._clients.get_async(_refuse_to_connect, disconnect)
        except _NoClientYet:
            pass
        client = await self._connect_in_thread(connect)
        return await self._clients.get_async(lambda _: client, disconnect)

    async def _connect_in_thread(self, connect: Connect) -> Any:
        loop = asyncio.get_running_loop()
        if loop not in self._started:
            self._started[loop] = start_thread(partial(_connect, connect))
        connecting = self._started[loop]
        try:
            return await asyncio.wrap_future(connecting)
        finally:
            # A caller that is cancelled leaves the work for the others.
            if connecting.done() and self._started.get(loop) is connecting:
                del self._started[loop]


def _refuse_to_connect(blocking: bool) -> NoReturn:
    raise _NoClientYet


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

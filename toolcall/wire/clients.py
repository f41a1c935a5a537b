"""Keeps the SDK clients of one transport: in each process, one for sync calls and one for each event loop."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import Any, NamedTuple

from .._internal.concurrency import resolve
from .._internal.forks import ForkSafeLock, ProcessLocal, delaying_forks
from .._internal.mode import Mode

# `Transport.connect` and `Transport.disconnect`, whose flag says that the client is sync.
Connect = Callable[[bool], Any]
Disconnect = Callable[[Any, bool], Any]

# httpx drops an open stream's nested generators, and the loop closes them over several turns.
_TURNS_TO_CLOSE_STREAMS = 32

# The open sync clients, by the id of their `Clients`. If a model is dropped as part of a reference cycle, this keeps
# its sockets from being collected, with a warning, before its transport has closed them.
_open_sync_clients: ProcessLocal[dict[int, Any]] = ProcessLocal(dict)


class _Held(NamedTuple):
    """A client. An async one has a paused generator, which closes the client when it is closed itself."""

    client: Any
    closer: AsyncGenerator[None, None] | None = None


class Clients:
    """Makes the sync client at first use, and keeps the async ones that `AsyncConnector` makes.

    It is handed `connect` and `disconnect` on every call. Keeping them would put the transport in a reference cycle,
    and a dropped model would then hold its sockets until the next garbage collection.
    """

    def __init__(self) -> None:
        self._clients: ProcessLocal[dict[asyncio.AbstractEventLoop | None, _Held]] = ProcessLocal(dict)
        self._sync_lock = ForkSafeLock()

    @property
    def _by_loop(self) -> dict[asyncio.AbstractEventLoop | None, _Held]:
        """This process's clients. The sync one is under `None`."""
        return self._clients.get()

    def existing_sync(self) -> Any:
        """Return the sync client, or `None` if none has been made."""
        held = self._by_loop.get(None)
        if held is None:
            return None
        return held.client

    async def get_sync(self, connect: Connect, mode: Mode) -> Any:
        """Return the sync client."""
        held = self._by_loop.get(None)
        if held is None:
            # boto3 looks for credentials as it connects, even over the network, so an async caller uses a thread.
            held = await mode.call(self._connect_sync, connect)
        return held.client

    def existing_async(self) -> Any:
        """Return the running loop's client, or `None` if it has none."""
        held = self._by_loop.get(asyncio.get_running_loop())
        if held is None:
            return None
        return held.client

    async def keep_async(self, client: Any, disconnect: Disconnect) -> Any:
        """Return the running loop's client, which is `client` if it has none yet. It is closed when that loop ends."""
        # No lock is needed, since only a loop's own thread adds its client. Waiting for one would block the loop.
        loop = asyncio.get_running_loop()
        held = self._by_loop.get(loop)
        if held is not None:
            return held.client
        self._forget_closed_loops()
        closer = self._closer(loop, client, disconnect)
        self._by_loop[loop] = _Held(client, closer)
        # It starts in a task of its own, where `next_inner` does not hide it from the loop.
        await asyncio.shield(_start(closer))
        return client

    def close_sync(self, disconnect: Disconnect) -> None:
        """Close the sync client, if there is one."""
        held = self._by_loop.pop(None, None)
        _open_sync_clients.get().pop(id(self), None)
        if held is not None:
            disconnect(held.client, True)

    async def close_async(self) -> None:
        """Close the running loop's client, if there is one."""
        held = self._by_loop.get(asyncio.get_running_loop())
        if held is not None and held.closer is not None:
            await held.closer.aclose()

    def _connect_sync(self, connect: Connect) -> _Held:
        with self._sync_lock, delaying_forks():
            held = self._by_loop.get(None)
            if held is None:
                self._forget_closed_loops()
                held = _Held(connect(True))
                self._by_loop[None] = held
                _open_sync_clients.get()[id(self)] = held.client
            return held

    def _forget_closed_loops(self) -> None:
        for loop in list(self._by_loop):
            if loop is not None and loop.is_closed():
                self._by_loop.pop(loop, None)

    async def _closer(
        self, loop: asyncio.AbstractEventLoop, client: Any, disconnect: Disconnect
    ) -> AsyncGenerator[None, None]:
        """Close `client` when this generator is closed, as a loop does to every unfinished one when it ends."""
        owners_clients = self._by_loop
        try:
            yield
        finally:
            if owners_clients is self._by_loop:  # Otherwise a forked child is ending the loop that it inherited.
                self._by_loop.pop(loop, None)
                await resolve(disconnect(client, False))
                for _ in range(_TURNS_TO_CLOSE_STREAMS):
                    await asyncio.sleep(0)


async def _start(generator: AsyncGenerator[None, None]) -> None:
    await anext(generator)

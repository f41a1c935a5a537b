"""Work that the concurrent calls of a step share."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

from toolcall._internal.mode import Mode

T = TypeVar("T")


class Once(Generic[T]):
    """Computes each key's value once. Other threads or tasks that ask meanwhile wait for it."""

    def __init__(self, mode: Mode) -> None:
        self._mode = mode
        self._futures: dict[Hashable, Future[T]] = {}

    async def get(self, key: Hashable, compute: Callable[[], Awaitable[T]]) -> T:
        """Return the value for `key`. A failure is shared with those who wait, but is not remembered."""
        own: Future[T] = Future()
        own.set_running_or_notify_cancel()  # So that a waiter who is cancelled does not cancel it.
        future = self._futures.setdefault(key, own)
        if future is own:
            try:
                own.set_result(await compute())
            except BaseException as error:
                del self._futures[key]
                own.set_exception(error)
        if future.done() or self._mode.blocking:
            return future.result()
        return await asyncio.wrap_future(future)

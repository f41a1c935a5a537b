"""The moment by which a whole call must end, and how an exchange is held to it."""

import asyncio
import time
from collections.abc import AsyncGenerator
from concurrent.futures import Future, wait
from contextlib import aclosing
from typing import TypeVar

from .._internal.concurrency import run_blocking, start_thread
from .._internal.mode import Mode
from ..errors import ProviderError

T = TypeVar("T")


class Deadline:
    """Ends `seconds` after it is made."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._ends_at = time.monotonic() + seconds

    def remaining(self) -> float:
        """Return the seconds that are left, or 0."""
        return max(0.0, self._ends_at - time.monotonic())

    def check(self) -> None:
        """Raise a `ProviderError` if no time is left."""
        if not self.remaining():
            raise self._error()

    def enforce(self, exchange: AsyncGenerator[T, None], mode: Mode) -> AsyncGenerator[T, None]:
        """Return `exchange`, ended at the deadline whatever it is waiting for."""
        if mode.blocking:
            return self._read_in_thread(exchange)
        return self._read_on_loop(exchange)

    async def _read_on_loop(self, exchange: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
        async with aclosing(exchange):
            while True:
                self.check()
                try:
                    # Around the read alone: around the `yield`, it would cancel the caller's own code.
                    async with asyncio.timeout(self.remaining()) as limit:
                        item = await anext(exchange, None)
                except TimeoutError:
                    if not limit.expired():
                        raise
                    raise self._error() from None
                if item is None:
                    return
                yield item

    async def _read_in_thread(self, exchange: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
        """A blocking read cannot be cancelled, so it runs in a thread that the caller can stop waiting for."""
        self.check()
        reading = _start_reading(exchange)
        try:
            while True:
                if not wait([reading], self.remaining()).done:
                    raise self._error()
                item = reading.result()
                if item is None:
                    return
                yield item
                self.check()
                reading = _start_reading(exchange)
        finally:
            # At once, or else when the read that was given up returns.
            reading.add_done_callback(lambda _: run_blocking(exchange.aclose()))

    def _error(self) -> ProviderError:
        message = f"The call did not finish within its deadline of {self._seconds:g} s."
        return ProviderError(message, "connection", retryable=False)


def _start_reading(exchange: AsyncGenerator[T, None]) -> Future[T | None]:
    return start_thread(lambda: run_blocking(anext(exchange, None)))

"""Whether the caller is sync or async, as one object.

Shared logic is written once, as coroutines that wait only through their `Mode`. `SYNC` waits in place and never
suspends, so `run_blocking` can drive such a coroutine on the caller's thread with no event loop.
"""

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from . import concurrency

T = TypeVar("T")


@dataclass(frozen=True)
class Mode:
    """How to wait: by blocking the thread, or on the running event loop."""

    blocking: bool

    def __bool__(self) -> bool:
        return self.blocking

    @staticmethod
    def of(blocking: bool) -> "Mode":
        """Return `SYNC` if `blocking`, and otherwise `ASYNC`."""
        return SYNC if blocking else ASYNC

    def choose(self, for_sync: T, for_async: T) -> T:
        """Return the twin that suits the caller."""
        return for_sync if self.blocking else for_async

    def sleep(self, seconds: float) -> Awaitable[None]:
        """Wait for some seconds."""
        return concurrency.sleep(seconds, self.blocking)

    def wait(self, work: Awaitable[T]) -> Awaitable[T]:
        """Return the result of an awaitable that needs an event loop."""
        return concurrency.wait(work, self.blocking)

    def call(self, function: Callable[..., Any], *args: Any) -> Awaitable[Any]:
        """Call a user's `def` or `async def` without blocking an event loop."""
        return concurrency.call(function, *args, blocking=self.blocking)

    def iterate(self, items: Iterable[T] | AsyncIterable[T]) -> AsyncGenerator[T, None]:
        """Read a sync or an async iterator without blocking an event loop, and close it afterwards."""
        return concurrency.iterate(items, self.blocking)

    def gather(self, jobs: Sequence[Callable[[], Awaitable[T]]], limit: int | None) -> Awaitable[list[T | Exception]]:
        """Run `jobs`, at most `limit` at a time, and return each one's result or exception, in order."""
        return concurrency.gather(jobs, limit, self.blocking)


SYNC = Mode(blocking=True)
ASYNC = Mode(blocking=False)

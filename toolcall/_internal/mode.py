"""Whether the caller is sync or async, as one object.

Shared logic is written once, as coroutines that wait only through their `Mode`. `SYNC` waits in place and never
suspends, so `run_blocking` can drive such a coroutine on the caller's thread with no event loop.
"""

import asyncio
import contextvars
import inspect
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from .concurrency import is_async, run_blocking, start_on_loop, start_thread

T = TypeVar("T")

Job = Callable[[], Awaitable[T]]

# Marks the end of an iterator whose items may be `None`.
_END: Any = object()


class Mode(ABC):
    """How to wait: by blocking the thread (`SYNC`), or on the running event loop (`ASYNC`)."""

    blocking: ClassVar[bool]

    def choose(self, for_sync: T, for_async: T) -> T:
        """Return the twin that suits the caller."""
        return for_sync if self.blocking else for_async

    @abstractmethod
    async def sleep(self, seconds: float) -> None:
        """Wait for some seconds."""

    @abstractmethod
    async def wait(self, work: Awaitable[T]) -> T:
        """Return the result of an awaitable that needs an event loop."""

    @abstractmethod
    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a user's `def` or `async def` without blocking an event loop."""

    async def drive(self, work: Awaitable[T], its_mode: "Mode") -> T:
        """Return the result of a coroutine that waits through `its_mode`, which may be the other one."""
        if its_mode is self:
            return await work
        if self.blocking:
            return await self.wait(work)
        result: T = await self.call(run_blocking, work)
        return result

    def iterate(self, items: Iterable[T] | AsyncIterable[T]) -> AsyncGenerator[T, None]:
        """Read a sync or an async iterator without blocking an event loop, and close it afterwards."""
        if isinstance(items, AsyncIterable):
            return self._iterate_async(items)
        return self._iterate_sync(items)

    async def gather(self, jobs: Sequence[Job[T]], limit: int | None) -> list[T | Exception]:
        """Run `jobs`, at most `limit` at a time, and return each one's result or exception, in order.

        No job sees the context variables that another sets.
        """
        worker_count = len(jobs)
        if limit is not None:
            if limit < 1:
                raise ValueError(f"max_concurrency must be at least 1, not {limit}.")
            worker_count = min(limit, worker_count)

        queue = _JobQueue(jobs)
        await self._run_workers(queue, worker_count)
        return queue.results

    @abstractmethod
    async def _run_workers(self, queue: "_JobQueue[T]", count: int) -> None:
        """Empty `queue` with `count` workers that run at the same time."""

    async def _iterate_async(self, items: AsyncIterable[T]) -> AsyncGenerator[T, None]:
        iterator = aiter(items)
        try:
            while True:
                item = await self.wait(anext(iterator, _END))
                if item is _END:
                    return
                yield item
        finally:
            if hasattr(iterator, "aclose"):
                await self.wait(iterator.aclose())
            elif hasattr(iterator, "close"):
                iterator.close()

    async def _iterate_sync(self, items: Iterable[T]) -> AsyncGenerator[T, None]:
        iterator: Any = iter(items)
        reading = threading.Lock()

        def read() -> T:
            with reading:
                return next(iterator, _END)  # type: ignore[no-any-return]

        def close() -> None:
            with reading:
                iterator.close()

        try:
            while True:
                item = await self.call(read)
                if item is _END:
                    return
                yield item
        finally:
            if hasattr(iterator, "aclose"):
                await self.wait(iterator.aclose())
            elif hasattr(iterator, "close"):
                if reading.locked():
                    # The caller was cancelled in the middle of a read, which must return first.
                    start_thread(close)
                else:
                    close()


class _SyncMode(Mode):
    """Blocks the caller's thread. None of these coroutines ever suspends."""

    blocking = True

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def wait(self, work: Awaitable[T]) -> T:
        future = start_on_loop(work)
        try:
            return future.result()
        finally:
            future.cancel()  # Stops the work if the wait was interrupted, as by Ctrl-C.

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        result = function(*args)
        if inspect.isawaitable(result):
            return await self.wait(result)
        return result

    async def _run_workers(self, queue: "_JobQueue[T]", count: int) -> None:
        async def run_in_own_context(job: Job[T]) -> T:
            context = contextvars.copy_context()
            return context.run(run_blocking, job())

        def work() -> None:
            run_blocking(queue.work(run_in_own_context))

        # The caller's thread is one of the workers.
        threads = [start_thread(work) for _ in range(count - 1)]
        try:
            await queue.work(run_in_own_context)
        except (KeyboardInterrupt, SystemExit):
            threads.clear()  # The process is stopping, so the other workers are not waited for.
            raise
        finally:
            errors = [thread.exception() for thread in threads]
        _raise_first(errors)


class _AsyncMode(Mode):
    """Waits on the running event loop, and moves sync functions to threads."""

    blocking = False

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait(self, work: Awaitable[T]) -> T:
        return await work

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        if is_async(function):
            result = function(*args)
        else:
            future = start_thread(partial(function, *args))
            result = await asyncio.wrap_future(future)
        if inspect.isawaitable(result):
            return await result
        return result

    async def _run_workers(self, queue: "_JobQueue[T]", count: int) -> None:
        workers_are_shared = count < len(queue.results)

        def run(job: Job[T]) -> Awaitable[T]:
            if workers_are_shared:
                return asyncio.ensure_future(job())  # A task has its own copy of the context.
            return job()

        if count <= 1:
            await queue.work(run)
            return
        workers = [queue.work(run) for _ in range(count)]
        errors = await asyncio.gather(*workers, return_exceptions=True)
        _raise_first(errors)


class _JobQueue(Generic[T]):
    """The jobs of one `gather` that have not started, and the results of those that have ended."""

    def __init__(self, jobs: Sequence[Job[T]]) -> None:
        self._waiting = deque(enumerate(jobs))
        self.results: list[Any] = [None] * len(jobs)

    async def work(self, run: Callable[[Job[T]], Awaitable[T]]) -> None:
        """Run jobs one after another until none is left. Several threads or tasks may do this at once."""
        while True:
            try:
                position, job = self._waiting.popleft()
            except IndexError:
                return
            try:
                self.results[position] = await run(job)
            except Exception as error:
                self.results[position] = error
            except BaseException:
                self._waiting.clear()  # After a cancellation or an interrupt, no worker starts another job.
                raise


def _raise_first(errors: Iterable[BaseException | None]) -> None:
    for error in errors:
        if error is not None:
            raise error


SYNC: Mode = _SyncMode()
ASYNC: Mode = _AsyncMode()

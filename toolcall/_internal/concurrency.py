"""Crossing between sync code, threads and event loops. `Mode`, in mode.py, is built on these."""

import asyncio
import contextvars
import inspect
import os
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from .thread_pool import start_job

T = TypeVar("T")

# Marks the end of an iterator whose items may be `None`.
_END: Any = object()

# How many background loops are blocked, waiting for the running code.
loop_depth = contextvars.ContextVar("toolcall_loop_depth", default=0)

_loops_by_depth: dict[int, asyncio.AbstractEventLoop] = {}
_loops_lock = threading.Lock()

if hasattr(os, "register_at_fork"):
    # A forked child has none of the threads that run these loops.
    os.register_at_fork(after_in_child=_loops_by_depth.clear)


def run_blocking(work: Awaitable[T]) -> T:
    """Run an awaitable that never suspends, on this thread and with no event loop."""
    steps = work.__await__()
    try:
        next(steps)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    steps.close()
    raise RuntimeError("Code that runs without an event loop awaited something that needs one.")


def iterate_blocking(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Read an async generator that never suspends, and close it afterwards."""
    try:
        while True:
            item = run_blocking(anext(items, _END))
            if item is _END:
                return
            yield item
    finally:
        run_blocking(items.aclose())


def is_async(function: object) -> bool:
    """Return whether calling `function` returns a coroutine."""
    if inspect.iscoroutinefunction(function):
        return True
    return inspect.iscoroutinefunction(type(function).__call__)


def running_loop() -> asyncio.AbstractEventLoop | None:
    """Return the event loop that is running on this thread, if there is one."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def resolve(value: Awaitable[T] | T) -> T:
    """Return `value`, awaiting it first if it is awaitable."""
    if hasattr(value, "__await__"):
        return await value
    return value


def start_thread(function: Callable[[], T]) -> Future[T]:
    """Run `function` on a thread of its own at once, with the current context variables.

    It never waits for a free thread: nested wrappers wait on each other, so a bounded pool would deadlock.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def job() -> Callable[[], None]:
        try:
            result = context.run(function)
        except StopIteration as error:
            # An asyncio future cannot hold a StopIteration, and its waiter would hang.
            replacement = RuntimeError(f"{function!r} raised {error!r}")
            return partial(future.set_exception, replacement)
        except BaseException as error:
            return partial(future.set_exception, error)
        return partial(future.set_result, result)

    start_job(job)
    return future


def start_on_loop(work: Awaitable[T]) -> Future[T]:
    """Run `work` on a background event loop. Cancelling the returned future cancels the work.

    The loop lives on afterwards, so that users' async clients stay usable. Async code that calls back into a sync API
    blocks its loop, so each level of such nesting has its own.
    """
    depth = loop_depth.get()
    loop = _background_loop(depth)
    future: Future[T] = Future()

    async def run() -> None:
        loop_depth.set(depth + 1)
        try:
            result = await work
            announce = partial(future.set_result, result)
        except BaseException as error:
            announce = partial(future.set_exception, error)
        if future.set_running_or_notify_cancel():
            announce()

    task = asyncio.run_coroutine_threadsafe(run(), loop)

    def pass_on_cancellation(_: Future[T]) -> None:
        if future.cancelled():
            task.cancel()

    future.add_done_callback(pass_on_cancellation)
    return future


def _background_loop(depth: int) -> asyncio.AbstractEventLoop:
    with _loops_lock:
        if depth not in _loops_by_depth:
            loop = asyncio.new_event_loop()
            _loops_by_depth[depth] = loop
            thread = threading.Thread(target=_keep_running, args=(loop,), name="toolcall-loop", daemon=True)
            thread.start()
        return _loops_by_depth[depth]


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that raises one of these stops its loop, even though its waiter receives the exception too.
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()


# The functions below take a `blocking` flag. New code uses the methods of `Mode` in their place.


async def sleep(seconds: float, blocking: bool) -> None:
    """Wait, in the caller's manner."""
    await resolve((time.sleep if blocking else asyncio.sleep)(seconds))


async def wait(work: Awaitable[T], blocking: bool) -> T:
    """The result of an awaitable that needs an event loop."""
    if not blocking:
        return await work
    future = start_on_loop(work)
    try:
        return future.result()
    finally:
        future.cancel()


async def call(function: Callable[..., Any], *args: Any, blocking: bool) -> Any:
    """Call a user's `def` or `async def` without blocking an event loop."""
    if blocking or is_async(function):
        result = function(*args)
    else:
        result = await asyncio.wrap_future(start_thread(partial(function, *args)))
    return await wait(result, blocking) if inspect.isawaitable(result) else result


async def iterate(items: Iterable[T] | AsyncIterable[T], blocking: bool) -> AsyncGenerator[T, None]:
    """Read a sync or an async iterator without blocking an event loop, and close it afterwards."""
    source: Any = aiter(items) if isinstance(items, AsyncIterable) else iter(items)
    busy = threading.Lock()

    def advance() -> Any:
        with busy:
            return next(source, _END)

    def close() -> None:
        with busy:
            source.close()

    step = partial(anext, source, _END) if hasattr(source, "__anext__") else None
    try:
        while (item := await (wait(step(), blocking) if step else call(advance, blocking=blocking))) is not _END:
            yield item
    finally:
        if hasattr(source, "aclose"):
            await wait(source.aclose(), blocking)
        elif busy.locked() and hasattr(source, "close"):
            start_thread(close)  # Cancelled in the middle of a read, which must return first.
        elif hasattr(source, "close"):
            close()


async def gather(jobs: Sequence[Callable[[], Awaitable[T]]], limit: int | None, blocking: bool) -> list[T | Exception]:
    """Run `jobs`, at most `limit` at a time, and give each one's result or exception, in order.

    No job sees the context variables that another sets.
    """
    if limit is not None and limit < 1:
        raise ValueError(f"max_concurrency must be at least 1, not {limit}.")
    results: list[Any] = [None] * len(jobs)
    waiting = list(reversed(list(enumerate(jobs))))

    async def worker() -> None:
        while True:
            try:
                position, job = waiting.pop()
            except IndexError:
                return
            try:
                if blocking:
                    results[position] = contextvars.copy_context().run(run_blocking, job())
                else:
                    results[position] = await (job() if len(jobs) == len(workers) else asyncio.ensure_future(job()))
            except Exception as error:
                results[position] = error
            except BaseException:
                waiting.clear()
                raise

    workers = range(min(limit or len(jobs), len(jobs)))
    if len(workers) <= 1:
        await worker()
    elif blocking:
        threads = [start_thread(lambda: run_blocking(worker())) for _ in workers[1:]]
        try:
            await worker()
        except (KeyboardInterrupt, SystemExit):
            threads.clear()
            raise
        finally:
            failures = [error for thread in threads if (error := thread.exception())]
        if failures:
            raise failures[0]
    else:
        for outcome in await asyncio.gather(*(worker() for _ in workers), return_exceptions=True):
            if outcome is not None:
                raise outcome
    return results

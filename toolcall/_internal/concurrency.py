"""What lets one implementation serve sync and async callers.

Shared logic is written as coroutines that take a `blocking` flag. When it is set they do their waiting in place and
never suspend, so `run_blocking` drives them on the caller's thread with no event loop.
"""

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

_END: Any = object()
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_loops_lock = threading.Lock()
loop_depth = contextvars.ContextVar("toolcall_loop_depth", default=0)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)


def run_blocking(work: Awaitable[T]) -> T:
    """Drive an awaitable that never suspends."""
    steps = work.__await__()
    try:
        next(steps)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    steps.close()
    raise RuntimeError("Code that runs without an event loop awaited something that needs one.")


def iterate_blocking(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Drive an async generator that never suspends."""
    try:
        while (item := run_blocking(anext(items, _END))) is not _END:
            yield item
    finally:
        run_blocking(items.aclose())


def is_async(function: Any) -> bool:
    """Whether calling `function` gives a coroutine."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def running_loop() -> asyncio.AbstractEventLoop | None:
    """This thread's event loop, if it is in one."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def resolve(value: Awaitable[T] | T) -> T:
    """`value`, awaited if it needs to be."""
    return await value if hasattr(value, "__await__") else value


async def sleep(seconds: float, blocking: bool) -> None:
    """Wait, in the caller's manner."""
    await resolve((time.sleep if blocking else asyncio.sleep)(seconds))


def start_thread(function: Callable[[], T]) -> Future[T]:
    """Run `function` on a thread of its own at once, with the current context variables.

    It never waits for a free one: nested wrappers wait on each other, so a bounded pool would deadlock.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def job() -> Callable[[], None]:
        try:
            return partial(future.set_result, context.run(function))
        except StopIteration as error:  # An asyncio future cannot hold one, and its waiter would hang.
            return partial(future.set_exception, RuntimeError(f"{function!r} raised {error!r}"))
        except BaseException as error:
            return partial(future.set_exception, error)

    start_job(job)
    return future


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(KeyboardInterrupt, SystemExit):  # These stop a loop, though the task's waiter gets them too.
            loop.run_forever()


def start_on_loop(work: Awaitable[T]) -> Future[T]:
    """Run `work` on a background event loop, which lives on so that users' async clients stay usable.

    Async code that calls back into a sync API blocks its loop, so each level of such nesting has its own.
    """
    depth = loop_depth.get()
    with _loops_lock:
        if depth not in _loops:
            _loops[depth] = asyncio.new_event_loop()
            threading.Thread(target=_keep_running, args=(_loops[depth],), name="toolcall-loop", daemon=True).start()
    future: Future[T] = Future()

    async def nested() -> None:
        loop_depth.set(depth + 1)
        try:
            settle = partial(future.set_result, await work)
        except BaseException as error:
            settle = partial(future.set_exception, error)
        if future.set_running_or_notify_cancel():
            settle()

    task = asyncio.run_coroutine_threadsafe(nested(), _loops[depth])
    future.add_done_callback(lambda _: future.cancelled() and task.cancel())
    return future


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

"""Crossing between sync code, threads and event loops. `Mode`, in mode.py, is built on these."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from .forks import ForkSafeLock, ProcessLocal
from .sniffing import forget_async_library
from .thread_call import ThreadCall

T = TypeVar("T")

# Marks the end of an iterator whose items may be `None`.
_END: Any = object()

# How many background loops are blocked, waiting for the running code.
loop_depth = contextvars.ContextVar("toolcall_loop_depth", default=0)

_loops_by_depth: ProcessLocal[dict[int, asyncio.AbstractEventLoop]] = ProcessLocal(dict)
_loops_lock = ForkSafeLock()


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
    return ThreadCall(function).future()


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
        forget_async_library()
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
    loops = _loops_by_depth.get()
    with _loops_lock:
        if depth not in loops:
            loop = asyncio.new_event_loop()
            loops[depth] = loop
            thread = threading.Thread(target=_keep_running, args=(loop,), name="toolcall-loop", daemon=True)
            thread.start()
        return loops[depth]


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that raises one of these stops its loop, even though its waiter receives the exception too.
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()

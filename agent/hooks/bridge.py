"""Lets a `def` wrapper serve `ainvoke` and an `async def` one serve `invoke`, each with a handler of its own kind."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any

from toolcall._internal.concurrency import is_async, loop_depth, run_blocking, start_on_loop, start_thread

from .pauses import current

Handler = Callable[[Any], Awaitable[Any]]


async def call_wrapper(wrapper: Callable[..., Any], request: Any, inner: Handler, blocking: bool) -> Any:
    """Call `wrapper(request, handler)`. What is inside it runs where the caller is: its thread, or its loop."""
    if is_async(wrapper):
        try:
            return _serve_from_thread(wrapper, request, inner) if blocking else await wrapper(request, inner)
        except BaseExceptionGroup as group:
            if group.subgroup(Exception):
                raise
            raise group.exceptions[0] from None  # A pause, which a TaskGroup in the wrapper has boxed.
    serving: Callable[[Any], Any]

    def begin(request: Any, handler: Callable[[Any], Any]) -> Any:
        nonlocal serving
        serving = handler
        context = contextvars.copy_context()

        def serve(request: Any) -> Any:  # A thread of the wrapper's own pool does not know that it is in a run.
            return serving(request) if current.get() else context.copy().run(serving, request)

        return wrapper(request, serve)

    async def finish(_: Any, handler: Handler) -> Any:
        nonlocal serving
        serving = handler
        return await result

    if blocking:
        result = begin(request, lambda request: run_blocking(inner(request)))
    else:
        result = await _serve_from_loop(begin, request, inner)
    # A `def` may hand over to an `async def`, as a decorator or `super()` does. Its handler then changes kind.
    return await call_wrapper(finish, request, inner, blocking) if inspect.isawaitable(result) else result


async def _settle(future: Future[Any], inner: Handler, request: Any) -> None:
    try:
        future.set_result(await inner(request))
    except BaseException as error:  # A pause or a cancellation must unwind the wrapper too.
        future.set_exception(error)


def _serve_from_thread(wrapper: Callable[..., Any], request: Any, inner: Handler) -> Any:
    jobs: SimpleQueue[Callable[[], BaseException | None] | None] = SimpleQueue()
    busy, depth = threading.Lock(), loop_depth.get()
    beside: list[Future[Any]] = []

    async def handler(request: Any) -> Any:
        future: Future[Any] = Future()
        context, on_caller = contextvars.copy_context(), busy.acquire(blocking=False)
        context.run(loop_depth.set, depth)  # The wrapper only awaits, so what is inside it can share its loop.

        async def serve(request: Any) -> Any:
            try:
                return await inner(request)
            finally:
                if on_caller:
                    busy.release()

        def job() -> BaseException | None:
            context.run(run_blocking, _settle(future, serve, request))
            return future.exception()

        future.set_running_or_notify_cancel()
        jobs.put(job) if on_caller else beside.append(start_thread(job))
        return await asyncio.wrap_future(future)

    outcome = start_on_loop(wrapper(request, handler))
    outcome.add_done_callback(lambda _: jobs.put(None))
    try:
        while job := jobs.get():
            if isinstance(error := job(), KeyboardInterrupt | SystemExit):
                raise error
        for thread in beside:
            thread.exception()
        return outcome.result()
    finally:
        outcome.cancel()


async def _serve_from_loop(wrapper: Callable[..., Any], request: Any, inner: Handler) -> Any:
    loop = asyncio.get_running_loop()
    tasks: list[asyncio.Task[None]] = []
    over = False

    def abandon(future: Future[Any], *_: object) -> None:
        if not future.done():
            future.set_exception(asyncio.CancelledError())

    def start(future: Future[Any], request: Any) -> None:
        if over:
            abandon(future)
        else:
            tasks.append(loop.create_task(_settle(future, inner, request)))
            tasks[-1].add_done_callback(partial(abandon, future))  # In case it is cancelled before it starts.

    def handler(request: Any) -> Any:
        if over:
            raise asyncio.CancelledError
        future: Future[Any] = Future()
        loop.call_soon_threadsafe(start, future, request)
        return future.result()

    try:
        return await asyncio.wrap_future(start_thread(partial(wrapper, request, handler)))
    finally:
        over = True
        if unfinished := [task for task in tasks if task.cancel()]:
            await asyncio.wait(unfinished)

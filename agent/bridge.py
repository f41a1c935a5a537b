"""Lets a `def` wrapper serve `ainvoke` and an `async def` one serve `invoke`, each with a handler of its own kind."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any

from toolcall._concurrency import is_async, run_blocking, start_on_loop, start_thread, wait

Handler = Callable[[Any], Awaitable[Any]]


async def call_wrapper(wrapper: Callable[..., Any], request: Any, inner: Handler, blocking: bool) -> Any:
    """Call `wrapper(request, handler)`. What is inside it runs where the caller is: its thread, or its loop."""
    if is_async(wrapper):
        return _serve_from_thread(wrapper, request, inner) if blocking else await wrapper(request, inner)
    if blocking:
        result = wrapper(request, lambda request: run_blocking(inner(request)))
    else:
        result = await _serve_from_loop(wrapper, request, inner)
    return await wait(result, blocking) if inspect.isawaitable(result) else result


async def _settle(future: Future[Any], inner: Handler, request: Any) -> None:
    try:
        future.set_result(await inner(request))
    except BaseException as error:  # A pause or a cancellation must unwind the wrapper too.
        future.set_exception(error)


def _serve_from_thread(wrapper: Callable[..., Any], request: Any, inner: Handler) -> Any:
    jobs: SimpleQueue[tuple[Future[Any], contextvars.Context, Any] | None] = SimpleQueue()

    async def handler(request: Any) -> Any:
        future: Future[Any] = Future()
        jobs.put((future, contextvars.copy_context(), request))
        return await asyncio.wrap_future(future)

    outcome = start_on_loop(wrapper(request, handler))
    outcome.add_done_callback(lambda _: jobs.put(None))
    try:
        while job := jobs.get():
            future, context, asked = job
            if future.set_running_or_notify_cancel():
                context.run(run_blocking, _settle(future, inner, asked))
                if isinstance(error := future.exception(), KeyboardInterrupt | SystemExit):
                    raise error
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

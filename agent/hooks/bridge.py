"""Lets a `def` wrapper serve `ainvoke` and an `async def` one serve `invoke`, each with a handler of its own kind.

A wrapper of the other kind runs elsewhere: on a thread, or on a background event loop. What is inside it still runs
where the caller is, so each call of its handler is sent back there.
"""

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
from toolcall._internal.mode import Mode

from .scope import current_scope

Handler = Callable[[Any], Awaitable[Any]]
Wrapper = Callable[..., Any]


async def call_wrapper(wrapper: Wrapper, request: Any, inner: Handler, mode: Mode) -> Any:
    """Call `wrapper(request, handler)`, with a handler that runs `inner` on the caller's thread or loop."""
    if is_async(wrapper):
        return await _call_async_wrapper(wrapper, request, inner, mode)

    call = _PlainWrapperCall(wrapper)
    if mode.blocking:
        result = call.begin(request, lambda request: run_blocking(inner(request)))
    else:
        result = await _LoopServer(inner).run(call.begin, request)
    if not inspect.isawaitable(result):
        return result

    async def finish(_: Any, handler: Handler) -> Any:
        call.handler = handler
        return await result

    # The `def` has handed over to an `async def`, as a decorator or `super()` does. Its handler now changes kind.
    return await _call_async_wrapper(finish, request, inner, mode)


async def _call_async_wrapper(wrapper: Wrapper, request: Any, inner: Handler, mode: Mode) -> Any:
    try:
        if mode.blocking:
            return _ThreadServer(inner).run(wrapper, request)
        return await wrapper(request, inner)
    except BaseExceptionGroup as group:
        if group.subgroup(Exception):
            raise
        raise group.exceptions[0] from None  # A pause, which a TaskGroup in the wrapper has wrapped.


class _PlainWrapperCall:
    """One call of a `def` wrapper, whose handler can be replaced while it runs."""

    handler: Callable[[Any], Any]

    def __init__(self, wrapper: Wrapper) -> None:
        self._wrapper = wrapper

    def begin(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        self.handler = handler
        context = contextvars.copy_context()

        def handle(request: Any) -> Any:
            if current_scope.get() is None:
                # A thread of the wrapper's own pool does not know that it is in a run.
                return context.copy().run(self.handler, request)
            return self.handler(request)

        return self._wrapper(request, handle)


class _ThreadServer:
    """Runs an `async def` wrapper on a background loop, and serves its handler from the caller's thread.

    If the wrapper calls its handler several times at once, the later calls get threads of their own.
    """

    def __init__(self, inner: Handler) -> None:
        self._inner = inner
        self._jobs: SimpleQueue[Callable[[], BaseException | None] | None] = SimpleQueue()
        self._caller_is_busy = threading.Lock()
        self._loop_depth = loop_depth.get()
        self._other_threads: list[Future[Any]] = []

    def run(self, wrapper: Wrapper, request: Any) -> Any:
        outcome = start_on_loop(wrapper(request, self._handle))
        outcome.add_done_callback(lambda _: self._jobs.put(None))
        try:
            while job := self._jobs.get():
                error = job()
                if isinstance(error, KeyboardInterrupt | SystemExit):
                    raise error
            for thread in self._other_threads:
                thread.exception()  # Waits for it.
            return outcome.result()
        finally:
            outcome.cancel()

    async def _handle(self, request: Any) -> Any:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        context = contextvars.copy_context()
        # The wrapper only awaits, so what is inside it can share its loop.
        context.run(loop_depth.set, self._loop_depth)
        runs_on_caller = self._caller_is_busy.acquire(blocking=False)

        async def serve(request: Any) -> Any:
            try:
                return await self._inner(request)
            finally:
                if runs_on_caller:
                    self._caller_is_busy.release()

        def job() -> BaseException | None:
            context.run(run_blocking, _resolve_future(future, serve, request))
            return future.exception()

        if runs_on_caller:
            self._jobs.put(job)
        else:
            self._other_threads.append(start_thread(job))
        return await asyncio.wrap_future(future)


class _LoopServer:
    """Runs a `def` wrapper on a thread, and serves its handler from the caller's event loop."""

    def __init__(self, inner: Handler) -> None:
        self._inner = inner
        self._loop = asyncio.get_running_loop()
        self._tasks: list[asyncio.Task[None]] = []
        self._has_ended = False

    async def run(self, wrapper: Wrapper, request: Any) -> Any:
        try:
            thread = start_thread(partial(wrapper, request, self._handle))
            return await asyncio.wrap_future(thread)
        finally:
            self._has_ended = True
            unfinished = [task for task in self._tasks if not task.done()]
            for task in unfinished:
                task.cancel()
            if unfinished:
                await asyncio.wait(unfinished)

    def _handle(self, request: Any) -> Any:
        if self._has_ended:
            raise asyncio.CancelledError
        future: Future[Any] = Future()
        self._loop.call_soon_threadsafe(self._start, future, request)
        return future.result()

    def _start(self, future: Future[Any], request: Any) -> None:
        if self._has_ended:
            _cancel_if_unresolved(future)
            return
        task = self._loop.create_task(_resolve_future(future, self._inner, request))
        # A task that is cancelled before it starts never resolves its future.
        task.add_done_callback(lambda _: _cancel_if_unresolved(future))
        self._tasks.append(task)


async def _resolve_future(future: Future[Any], inner: Handler, request: Any) -> None:
    try:
        future.set_result(await inner(request))
    except BaseException as error:  # A pause or a cancellation must unwind the wrapper too.
        future.set_exception(error)


def _cancel_if_unresolved(future: Future[Any]) -> None:
    if not future.done():
        future.set_exception(asyncio.CancelledError())

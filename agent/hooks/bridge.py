"""Lets a `def` wrapper serve `ainvoke` and an `async def` one serve `invoke`, each with a handler of its own kind.

A wrapper of the other kind runs elsewhere: on a thread, or on a background event loop. What is inside it still runs
where the caller is, so each call of its handler is sent back there.
"""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any

from toolcall._internal.concurrency import is_async, loop_depth, run_blocking, running_loop, start_on_loop, start_thread
from toolcall._internal.mode import ASYNC, Mode

from .scope import current_scope

Handler = Callable[[Any], Awaitable[Any]]
InPlaceHandler = Callable[[Any, "LoopServer"], Awaitable[Any]]
Wrapper = Callable[..., Any]


async def call_wrapper(wrapper: Wrapper, request: Any, inner: Handler, mode: Mode) -> Any:
    """Call `wrapper(request, handler)`, with a handler that runs `inner` on the caller's thread or loop."""
    if is_async(wrapper):
        return await _call_async_wrapper(wrapper, request, inner, mode)

    call = _PlainWrapperCall(wrapper)
    if mode.blocking:
        result = call.begin(request, lambda request: run_blocking(inner(request)))
    else:
        result = await LoopServer(inner, asyncio.get_running_loop()).run(call.begin, request)
    if inspect.isawaitable(result):
        return await call.finish(result, inner, mode, request)
    return result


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

    async def finish(self, rest: Awaitable[Any], inner: Handler, mode: Mode, request: Any) -> Any:
        """Await the `async def` that the wrapper has handed over to, as a decorator or `super()` does."""

        async def wrapper(_: Any, handler: Handler) -> Any:
            self.handler = handler  # It now changes kind.
            return await rest

        return await _call_async_wrapper(wrapper, request, inner, mode)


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


class LoopServer:
    """Serves the handler of a `def` wrapper, which is on a thread, from the caller's event loop.

    A `def` wrapper that is directly inside another shares its thread, so a row of them crosses to the loop only once.

    Args:
        outer: The server of the wrapper whose thread this one shares.
    """

    def __init__(self, inner: Handler, loop: asyncio.AbstractEventLoop, outer: "LoopServer | None" = None) -> None:
        self._inner = inner
        self._loop = loop
        self._outer = outer
        self._tasks: list[asyncio.Task[None]] = []  # Including those of the wrappers that share the thread.
        self._open_calls: list[None] = []  # A count that threads can change without a lock.
        self._has_ended = False

    async def run(self, wrapper: Wrapper, request: Any) -> Any:
        """Call `wrapper` on a thread."""
        try:
            thread = start_thread(partial(wrapper, request, self._handle))
            return await asyncio.wrap_future(thread)
        finally:
            self._has_ended = True
            await self._cancel_unfinished()

    def call_in_place(self, wrapper: Wrapper, request: Any, inner: Handler) -> Any:
        """Call the `def` wrapper that is directly inside this server's, on the current thread."""
        server = LoopServer(inner, self._loop, self)
        call = _PlainWrapperCall(wrapper)
        try:
            result = call.begin(request, server._handle)
        finally:
            server._has_ended = True
            if server._open_calls:  # The wrapper has left its handler running on another thread.
                asyncio.run_coroutine_threadsafe(server._cancel_unfinished(), self._loop).result()
        if inspect.isawaitable(result):
            return self._run_on_loop(partial(call.finish, result, inner, ASYNC), request)
        return result

    def _handle(self, request: Any) -> Any:
        self._open_calls.append(None)
        try:
            self._check_is_wanted()
            in_place = _in_place_form(self._inner)
            if in_place is None or running_loop() is not None:
                return self._run_on_loop(self._inner, request)
            result = contextvars.copy_context().run(run_blocking, in_place(request, self))
            self._check_is_wanted()
            return result
        finally:
            self._open_calls.pop()

    def _lineage(self) -> Iterator["LoopServer"]:
        server: LoopServer | None = self
        while server is not None:
            yield server
            server = server._outer

    def _is_wanted(self) -> bool:
        """Return whether the wrapper is still running, and so are those around it."""
        return not self._has_ended and (self._outer is None or self._outer._is_wanted())

    def _check_is_wanted(self) -> None:
        if not self._is_wanted():
            raise asyncio.CancelledError

    def _run_on_loop(self, handler: Handler, request: Any) -> Any:
        self._check_is_wanted()
        future: Future[Any] = Future()
        self._loop.call_soon_threadsafe(self._start, future, handler, request)
        return future.result()

    def _start(self, future: Future[Any], handler: Handler, request: Any) -> None:
        if not self._is_wanted():
            _cancel_if_unresolved(future)
            return
        task = self._loop.create_task(_resolve_future(future, handler, request))
        # A task that is cancelled before it starts never resolves its future.
        task.add_done_callback(lambda _: _cancel_if_unresolved(future))
        for server in self._lineage():
            server._tasks.append(task)

    async def _cancel_unfinished(self) -> None:
        unfinished = [task for task in self._tasks if not task.done()]
        for task in unfinished:
            task.cancel()
        if unfinished:
            await asyncio.wait(unfinished)


def offer_to_threads(handler: InPlaceHandler) -> None:
    """Mark the handler of a `def` wrapper. Given an outer wrapper's server too, it runs without suspending."""
    vars(handler)["in_place"] = handler.__code__  # Not a flag, which `functools.wraps` would pass on.


def _in_place_form(handler: Any) -> InPlaceHandler | None:
    is_offered = hasattr(handler, "in_place") and handler.in_place is handler.__code__
    return handler if is_offered else None


async def _resolve_future(future: Future[Any], inner: Handler, request: Any) -> None:
    try:
        future.set_result(await inner(request))
    except BaseException as error:  # A pause or a cancellation must unwind the wrapper too.
        future.set_exception(error)


def _cancel_if_unresolved(future: Future[Any]) -> None:
    if not future.done():
        future.set_exception(asyncio.CancelledError())

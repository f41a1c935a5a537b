"""Carries what happens in a run to whoever streams it. The run never gets a step ahead of its reader."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from toolcall._internal.concurrency import run_blocking, running_loop, start_thread

MODES = ("updates", "values", "messages", "custom", "tools")
_END = object()


class Channel:
    """The sending end. This one has no reader, as under `invoke`."""

    modes: Sequence[str] = ()

    def send(self, mode: str, item: Any) -> None:
        """Offer `item`, from any thread."""

    async def drain(self) -> None:
        """Wait until the reader asks for more. If it has left, the run stops here."""


class Stream(Channel):
    """A channel with a reader."""

    def __init__(self, stream_mode: str | Sequence[str]) -> None:
        self._paired = not isinstance(stream_mode, str)
        self.modes = [stream_mode] if isinstance(stream_mode, str) else list(stream_mode)
        if unknown := [mode for mode in self.modes if mode not in MODES]:
            raise ValueError(f"Unknown stream_mode {unknown[0]!r}. Use one or a list of: {', '.join(MODES)}.")
        self._put: Callable[[Any], None] = lambda _: None
        self._blocking, self._closed = True, False

    def send(self, mode: str, item: Any) -> None:
        """Offer `item`, from any thread."""
        if mode in self.modes and not self._closed:
            self._put([(mode, item) if self._paired else item])

    async def drain(self) -> None:
        """Wait until the reader asks for more. If it has left, the run stops here."""
        reached: Any = Future() if self._blocking else asyncio.get_running_loop().create_future()
        self._put(reached)
        if not self._closed:
            reached.result() if self._blocking else await reached
        if self._closed:
            raise asyncio.CancelledError

    def read(self, run: Callable[[], Awaitable[Any]]) -> Generator[Any, None, None]:
        """Run on a thread, since wrappers hold the stack, and give the items."""
        queue: SimpleQueue[Any] = SimpleQueue()
        self._put = queue.put
        worker = start_thread(lambda: run_blocking(run()))
        worker.add_done_callback(lambda _: queue.put(_END))
        ended = interrupted = False
        try:
            while (entry := queue.get()) is not _END:
                if isinstance(entry, list):
                    yield entry[0]
                else:
                    entry.set_result(None)
            ended = True
            worker.result()
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            self._closed = True
            # A tool that has started cannot be stopped, so it is waited for, and its result is kept.
            while not ended and not (queue.empty() and (interrupted or sys.is_finalizing())):
                ended = (entry := queue.get()) is _END
                if isinstance(entry, Future):
                    entry.set_result(None)

    async def aread(self, run: Callable[[], Awaitable[Any]]) -> AsyncGenerator[Any, None]:
        """Run as a task, and give the items."""
        loop = asyncio.get_running_loop()
        queue: asyncio.Queue[Any] = asyncio.Queue()

        def put(entry: Any) -> None:
            queue.put_nowait(entry) if running_loop() is loop else loop.call_soon_threadsafe(queue.put_nowait, entry)

        self._put, self._blocking = put, False
        task = asyncio.ensure_future(run())
        task.add_done_callback(lambda _: queue.put_nowait(_END))
        try:
            while (entry := await queue.get()) is not _END:
                if isinstance(entry, list):
                    yield entry[0]
                elif not entry.done():
                    entry.set_result(None)
            task.result()
        finally:
            self._closed = True
            if task.cancel():
                await asyncio.wait([task])
            with suppress(asyncio.CancelledError):
                task.exception()  # The reader has left; a failure on the way out has nobody to go to.

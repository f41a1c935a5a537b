"""Carries what happens in a run to whoever streams it. The run never gets a step ahead of its reader."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Literal, get_args

from toolcall._internal.concurrency import run_blocking, running_loop, start_thread
from toolcall.wire.transport import belonging_to, check_still_active, innermost_interceptor

from ..hooks.channel import Channel

StreamMode = Literal["updates", "values", "messages", "custom", "tools"]
STREAM_MODES: tuple[StreamMode, ...] = get_args(StreamMode)

# A stream's queue holds items, each in a tuple of one; the futures of `drain`; and finally this.
_END = object()

# A loop holds its tasks weakly. The run of a dropped stream must outlive its reader, whose closing cancels it.
_running_tasks: set[asyncio.Future[Any]] = set()


Namespace = tuple[str, ...]


class _Stream(Channel):
    def __init__(self, stream_mode: str | Sequence[str], subgraphs: bool) -> None:
        self._names_modes = not isinstance(stream_mode, str)
        self._has_subagents = subgraphs
        self.modes = [stream_mode] if isinstance(stream_mode, str) else list(stream_mode)
        for mode in self.modes:
            if mode not in STREAM_MODES:
                raise ValueError(f"Unknown stream_mode {mode!r}. Use one or a list of: {', '.join(STREAM_MODES)}.")
        self._reader_has_left = False
        self.reader_is_away = False
        self._drains: set[Any] = set()
        self._interceptor = innermost_interceptor()

    @property
    def is_waiting_for_reader(self) -> bool:  # type: ignore[override]
        return self.reader_is_away and any(not reached.done() for reached in self._drains.copy())

    def _put_drain(self, reached: Any) -> None:
        self._drains.add(reached)
        reached.add_done_callback(self._drains.discard)
        self._put(reached)

    def send(self, mode: str, item: Any, namespace: Namespace = ()) -> None:
        if mode not in self.modes or self._reader_has_left:
            return
        labels: list[Any] = []
        if self._has_subagents:
            labels.append(namespace)
        if self._names_modes:
            labels.append(mode)
        if labels:
            item = (*labels, item)
        self._put((item,))

    def for_subagent(self, name: str) -> Channel | None:
        return _SubagentChannel(self, (name,)) if self._has_subagents else None

    def _put(self, entry: Any) -> None:
        raise NotImplementedError

    async def _run_in_its_recording(self, run: Callable[[], Awaitable[Any]]) -> None:
        with belonging_to(self._interceptor):
            await run()

    def _check_may_go_on(self) -> None:
        """Call this after waiting for the reader, who may meanwhile have left the stream, or its recording."""
        if self._reader_has_left:
            raise asyncio.CancelledError
        check_still_active(self._interceptor)


class _SubagentChannel(Channel):
    """Sends to the outermost run's reader. It does not wait for it, as a tool is one step of that run."""

    def __init__(self, stream: _Stream, namespace: Namespace) -> None:
        self._stream = stream
        self._namespace = namespace
        self.modes = stream.modes

    def send(self, mode: str, item: Any) -> None:
        self._stream.send(mode, item, self._namespace)

    def for_subagent(self, name: str) -> Channel:
        return _SubagentChannel(self._stream, (*self._namespace, name))


class SyncStream(_Stream):
    """A channel whose reader is a generator."""

    def __init__(self, stream_mode: str | Sequence[str], subgraphs: bool = False) -> None:
        super().__init__(stream_mode, subgraphs)
        self._queue: SimpleQueue[Any] = SimpleQueue()

    def _put(self, entry: Any) -> None:
        self._queue.put(entry)

    async def drain(self) -> None:
        """Wait until the reader asks for more. If it has left, the run stops here."""
        reached: Future[None] = Future()
        self._put_drain(reached)
        if not self._reader_has_left:
            reached.result()
        self._check_may_go_on()

    def read(self, run: Callable[[], Awaitable[Any]]) -> Generator[Any, None, None]:
        """Yield the items of `run`. It gets a thread, since it cannot yield from inside users' wrappers."""
        worker = start_thread(lambda: run_blocking(self._run_in_its_recording(run)))
        worker.add_done_callback(lambda _: self._put(_END))
        try:
            while (entry := self._queue.get()) is not _END:
                if isinstance(entry, tuple):
                    self.reader_is_away = True
                    yield entry[0]
                    self.reader_is_away = False
                else:
                    entry.set_result(None)
        except BaseException as error:
            is_exiting = isinstance(error, KeyboardInterrupt) or sys.is_finalizing()
            self._stop_run(wait=not is_exiting)
            raise
        self._reader_has_left = True
        worker.result()

    def _stop_run(self, wait: bool) -> None:
        """A tool that has started cannot be stopped, so it is waited for, and its result is kept."""
        self._reader_has_left = True
        while wait or not self._queue.empty():
            entry = self._queue.get()
            if entry is _END:
                return
            if isinstance(entry, Future):
                entry.set_result(None)


class AsyncStream(_Stream):
    """A channel whose reader is an async generator."""

    _loop: asyncio.AbstractEventLoop

    def __init__(self, stream_mode: str | Sequence[str], subgraphs: bool = False) -> None:
        super().__init__(stream_mode, subgraphs)
        self._queue: asyncio.Queue[Any] = asyncio.Queue()

    def _put(self, entry: Any) -> None:
        if running_loop() is self._loop:
            self._queue.put_nowait(entry)
        else:
            self._loop.call_soon_threadsafe(self._queue.put_nowait, entry)

    async def drain(self) -> None:
        """Wait until the reader asks for more. If it has left, the run stops here."""
        if running_loop() is not self._loop:
            return  # A wrapper has invoked a tool by a blocking call, which may be holding up the reader's loop.
        reached = self._loop.create_future()
        self._put_drain(reached)
        if not self._reader_has_left:
            await reached
        self._check_may_go_on()

    async def read(self, run: Callable[[], Awaitable[Any]]) -> AsyncGenerator[Any, None]:
        """Yield the items of `run`, which becomes a task."""
        self._loop = asyncio.get_running_loop()
        self.reader = asyncio.current_task()
        task = asyncio.ensure_future(self._run_in_its_recording(run))
        _running_tasks.add(task)
        task.add_done_callback(_running_tasks.discard)
        task.add_done_callback(lambda _: self._queue.put_nowait(_END))
        try:
            while (entry := await self._queue.get()) is not _END:
                if isinstance(entry, tuple):
                    self.reader_is_away = True
                    yield entry[0]
                    self.reader_is_away = False
                elif not entry.done():
                    entry.set_result(None)
            task.result()
        finally:
            self._reader_has_left = True
            if task.cancel():
                await asyncio.wait([task])
            with suppress(asyncio.CancelledError):
                task.exception()  # The reader has left, so a failure on the way out is not reported.

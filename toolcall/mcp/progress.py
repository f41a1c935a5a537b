"""Takes a call's reports of progress from its connection's thread to an agent's `"custom"` stream."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ..messages import ToolMessage
from .connection import OnProgress

# How long a result waits for the filters to finish with the reports that came before it.
_LAST_REPORTS_SECONDS = 1


@runtime_checkable
class ProgressRuntime(Protocol):
    """What the runtime of an agent's call has, beyond any `ToolRuntime`."""

    tool_call_id: str
    stream_writer: Callable[[Any], None]

    def has_custom_reader(self) -> bool:
        """Return whether anyone reads what `stream_writer` is given."""

    async def filter_progress(self, report: ToolMessage) -> str | None:
        """Return the text of a report after the filters, or `None` if one refuses it."""


class _Report(NamedTuple):
    progress: float
    total: float | None
    message: str | None


class ProgressStream:
    """The reports of one call. Filters cannot run on the connection's thread, which serves every call."""

    def __init__(self, runtime: ProgressRuntime, tool_name: str) -> None:
        self._runtime = runtime
        self._tool_name = tool_name
        self._loop = asyncio.get_running_loop()
        self._waiting: asyncio.Queue[_Report | None] = asyncio.Queue()

    @asynccontextmanager
    async def listening(self, timeout: float | None) -> AsyncIterator[OnProgress]:
        """Stream what the listener is given during the block, which is a call that may take `timeout` seconds."""
        started = self._loop.time()
        sending = asyncio.create_task(self._send_all())
        try:
            yield self._receive
            seconds: float = _LAST_REPORTS_SECONDS
            if timeout:  # A slow filter must not make a call that has its result time out.
                seconds_left = timeout - (self._loop.time() - started)
                seconds = min(seconds, seconds_left / 2)
            self._waiting.put_nowait(None)
            await asyncio.wait([sending], timeout=seconds)
        finally:
            sending.cancel()

    async def _receive(self, progress: float, total: float | None, message: str | None) -> None:
        with suppress(RuntimeError):  # The caller has left, and has closed its loop.
            self._loop.call_soon_threadsafe(self._waiting.put_nowait, _Report(progress, total, message))

    async def _send_all(self) -> None:
        while (report := await self._waiting.get()) is not None:
            item = {
                "event": "tool-progress",
                "written_by": "toolcall.mcp",
                "tool_call_id": self._runtime.tool_call_id,
                "tool_name": self._tool_name,
                "progress": report.progress,
                "total": report.total,
                "message": await self._filtered(report.message),
            }
            self._runtime.stream_writer(item)

    async def _filtered(self, text: str | None) -> str | None:
        if not text:
            return text
        report = ToolMessage(
            text, tool_call_id=self._runtime.tool_call_id, name=self._tool_name, additional_kwargs={"progress": True}
        )
        return await self._runtime.filter_progress(report)

"""Calls a `def` hook for an async run, more cheaply if it has been returning at once.

The hook always runs on a thread. Suspending the run and waking its loop again costs several times as much as a typical
hook, so the loop stands by for one that was quick the last time. If it is not quick this time, the loop moves on.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

from toolcall._internal.concurrency import resolve
from toolcall._internal.thread_call import ThreadCall

_QUICK_SECONDS = 0.0001
# The longest that the loop stands by. It is less than the five milliseconds for which any thread may hold the GIL.
_STANDBY_SECONDS = 0.001


class QuickCalls:
    """The calls of one hook."""

    def __init__(self) -> None:
        self._was_quick = False

    async def call(self, function: Callable[..., Any], args: Sequence[Any]) -> Any:
        """Return `function(*args)`, called on a thread. An awaitable result is awaited."""
        stands_by = self._was_quick
        self._was_quick = False  # If this call blocks, other runs do not stand by meanwhile.

        def timed_call() -> Any:
            started = time.perf_counter()
            result = function(*args)
            self._was_quick = time.perf_counter() - started < _QUICK_SECONDS
            return result

        call = ThreadCall(timed_call)
        if stands_by and call.wait(_STANDBY_SECONDS):
            return await resolve(call.result())
        return await resolve(await asyncio.wrap_future(call.future()))

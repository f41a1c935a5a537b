"""An activity's heartbeats. They show that its worker is alive, and carry a count from one attempt to the next."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from temporalio import activity

T = TypeVar("T")


class Heartbeats:
    """The heartbeats of one attempt.

    Attributes:
        attempts_used: How many attempts have failed or died, counting this one. Temporal's own number would also count
            those that only met an outage or were handed over.
    """

    def __init__(self, timeout_seconds: float) -> None:
        self._interval = timeout_seconds / 4
        info = activity.info()
        self.attempts_used: int = info.attempt
        if info.heartbeat_details:
            self.attempts_used = info.heartbeat_details[0] + 1

    def excuse_attempt(self) -> None:
        """Leave this attempt out of the count."""
        self.attempts_used -= 1
        activity.heartbeat(self.attempts_used)

    async def during(self, work: Callable[[], Awaitable[T]]) -> T:
        """Send heartbeats until `work` ends. It is never cancelled, as that would leave a tool in doubt.

        When Temporal cancels the activity, or the worker stops, the run sees that before its next step and hands over.
        """
        info = activity.info()
        if info.attempt > 1:
            # The usual heartbeat is not waited for, and would be lost if the work killed this process at once.
            await activity.client().get_async_activity_handle(task_token=info.task_token).heartbeat(self.attempts_used)
        task = asyncio.ensure_future(work())
        while not task.done():
            activity.heartbeat(self.attempts_used)
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task], timeout=self._interval)
        return task.result()

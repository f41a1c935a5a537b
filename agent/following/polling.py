"""Waiting between a follower's polls, for sync and async callers alike."""

import time
from collections.abc import AsyncGenerator, Callable
from functools import partial
from typing import Any

from toolcall._internal.mode import Mode

from .follower import Follower

# The seconds between polls double while the log stands still.
_SHORTEST_WAIT = 0.05
_LONGEST_WAIT = 0.5


async def keep_polling(
    follower: Follower, mode: Mode, timeout: float | None = None, should_stop: Callable[[], bool] | None = None
) -> AsyncGenerator[Any, None]:
    """Yield a follower's items until it ends.

    Args:
        timeout: After this many seconds with no new event, raise `TimeoutError`.
        should_stop: Says whether the run is over, whatever the log says. One more poll follows. It must not block.
    """
    if timeout is not None and not (isinstance(timeout, int | float) and timeout >= 0):
        raise ValueError(f"timeout must be a number of seconds that is not negative, or None; not {timeout!r:.80}.")
    wait = _SHORTEST_WAIT
    silent_since = time.monotonic()
    while True:
        is_last = should_stop is not None and should_stop()
        count_before = follower.event_count
        poll = partial(follower.poll, run_has_stopped=is_last)
        items = poll() if mode.blocking else await follower.threads.off_the_loop(poll)
        for item in items:
            yield item
        if is_last or follower.has_ended:
            return

        if follower.event_count > count_before:
            wait = _SHORTEST_WAIT
            silent_since = time.monotonic()
        elif timeout is not None and time.monotonic() - silent_since >= timeout:
            raise TimeoutError(
                f"The thread has had no new event for {timeout:g} seconds. Its run may be queued or slow, "
                "or may have failed. To wait longer, follow it again with after= the last cursor."
            )
        await mode.sleep(wait if timeout is None else min(wait, timeout))
        wait = min(2 * wait, _LONGEST_WAIT)

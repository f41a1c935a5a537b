"""When to send a failed request again. The SDKs' own retries are off, so this one policy serves every provider."""

import random

from .._internal.mode import Mode
from ..errors import ProviderError
from ..wire.deadline import Deadline
from ..wire.transport import interceptors

FIRST_RETRY_DELAY = 0.5
LONGEST_BACKOFF = 8.0
LONGEST_RETRY_AFTER = 60.0


def retry_delay(error: ProviderError, retry_count: int, max_retries: int, deadline: Deadline | None) -> float | None:
    """Return the seconds to wait before the next attempt, or `None` if there is to be none."""
    if not error.retryable or retry_count >= max_retries:
        return None
    delay = error.retry_after
    if delay is None:
        delay = _backoff(retry_count)
    if delay > LONGEST_RETRY_AFTER:
        return None
    if deadline is not None and delay >= deadline.remaining():
        return None
    return delay


async def wait_to_retry(seconds: float, mode: Mode) -> None:
    """Wait before a retry. An active interceptor does the waiting, so that a replay can skip it."""
    if interceptors:
        await interceptors[-1].pause(seconds, mode)
    else:
        await mode.sleep(seconds)


def _backoff(retry_count: int) -> float:
    doublings = min(retry_count, 16)  # A huge power would overflow a float.
    delay = min(FIRST_RETRY_DELAY * 2**doublings, LONGEST_BACKOFF)
    jitter = random.uniform(0.75, 1)
    return delay * jitter

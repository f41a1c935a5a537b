"""How long work waits for the database."""

import math
import time
from contextvars import ContextVar

# Lets the server's own `lock_timeout`, whose error says more, arrive first.
GRACE_SECONDS = 0.5

queued_at: ContextVar[float | None] = ContextVar("toolcall_postgres_queued_at", default=None)
"""On a worker, when the work in hand joined the queue."""


def waiting_since() -> float:
    """Return when the current work began to wait, its time in the queue included."""
    return queued_at.get() or time.monotonic()


class Patience:
    """Applies one saver's `timeout`.

    A long queue before a healthy server is no failure. But once something has timed out, all that has waited for
    `timeout` gives up, or each in the queue would wait for a `timeout` of its own in turn.
    """

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._last_timeout_at = -math.inf

    def note_timeout(self) -> None:
        """Record that the server has kept something waiting for too long."""
        self._last_timeout_at = time.monotonic()

    def is_overdue(self, since: float) -> bool:
        """Return whether work that has waited from `since` should give up."""
        return self._last_timeout_at > since and time.monotonic() - since > self.timeout

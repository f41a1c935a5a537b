"""A few threads that do the blocking work of any number of async runs."""

import contextvars
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from toolcall._internal.concurrency import start_thread

from .patience import queued_at


class Workers:
    """Does work in order, on at most `limit` threads. Work that waits its turn has no thread.

    Unlike a `ThreadPoolExecutor`, it takes work while the interpreter exits, when a run may have a result to store.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._running = 0
        self._queue: deque[Callable[[], None]] = deque()
        self._lock = threading.Lock()

    def start(self, work: Callable[[], Any]) -> Future[Any]:
        """Queue `work`, which will run with the current context variables."""
        if queued_at.get() is not None:
            # A reducer or validator on a worker has called the saver. Queued, it could wait for its own worker.
            return start_thread(work)
        future: Future[Any] = Future()
        context = contextvars.copy_context()
        context.run(queued_at.set, time.monotonic())
        with self._lock:
            if self._running < self._limit:
                start_thread(self._drain)
                self._running += 1
            self._queue.append(partial(context.run, _complete, future, work))
        return future

    def _drain(self) -> None:
        while job := self._next_job():
            job()

    def _next_job(self) -> Callable[[], None] | None:
        with self._lock:
            if self._queue:
                return self._queue.popleft()
            self._running -= 1
            return None


def _complete(future: Future[Any], work: Callable[[], Any]) -> None:
    if not future.set_running_or_notify_cancel():
        return
    try:
        result = work()
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(result)

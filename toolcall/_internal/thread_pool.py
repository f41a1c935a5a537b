"""Threads that are reused for as long as one piece of work lasts, and end with it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from queue import SimpleQueue

# A job does its work and returns a function that announces the outcome. Its thread counts as idle before that
# function is called, so whoever was waiting for the outcome can reuse the thread at once.
Job = Callable[[], Callable[[], None]]


class ThreadPool:
    """An unbounded pool: a job starts on an idle thread if there is one, and otherwise on a new thread."""

    def __init__(self, *, keep_threads: bool) -> None:
        self._keep_threads = keep_threads
        self._idle_count = 0
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()  # `None` tells one thread to exit.
        self._lock = threading.Lock()  # A forked child never takes it.
        self._pid = os.getpid()

    def start(self, job: Job) -> None:
        """Run `job` at once."""
        if self._pid != os.getpid():
            # A forked child has none of this pool's threads.
            ThreadPool(keep_threads=False).start(job)
            return

        with self._lock:
            has_idle_thread = self._idle_count > 0
            if has_idle_thread:
                self._idle_count -= 1
        if not has_idle_thread:
            thread = threading.Thread(target=self._work, name="toolcall", daemon=True)
            thread.start()
        self._jobs.put(job)

    def close(self) -> None:
        """End the idle threads now, and each busy one when its job is done."""
        if self._pid != os.getpid():
            return
        with self._lock:
            idle_count = self._idle_count
            self._idle_count = 0
            self._keep_threads = False
        for _ in range(idle_count):
            self._jobs.put(None)

    def _work(self) -> None:
        keep_thread = True
        while keep_thread:
            job = self._jobs.get()
            if job is None:
                return
            announce = job()
            with self._lock:
                keep_thread = self._keep_threads
                if keep_thread:
                    self._idle_count += 1
            announce()
            del job, announce  # An idle thread must not keep the last result alive.


_current_pool: ContextVar[ThreadPool | None] = ContextVar("toolcall_thread_pool", default=None)


def start_job(job: Job) -> None:
    """Run `job` at once, on an idle thread if `reusing_threads` has one, and otherwise on a new thread."""
    pool = _current_pool.get()
    if pool is None:
        pool = ThreadPool(keep_threads=False)
    pool.start(job)


@contextmanager
def reusing_threads() -> Iterator[None]:
    """Keep the threads that start in this block for its later jobs. Starting one costs more than most hooks do."""
    pool = ThreadPool(keep_threads=True)
    token = _current_pool.set(pool)
    try:
        yield
    finally:
        pool.close()
        _current_pool.reset(token)

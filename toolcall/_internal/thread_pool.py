"""Threads that are reused for as long as one piece of work lasts, and end with it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from queue import SimpleQueue

# Does the work, and gives the function that announces its outcome. A thread is free again before that is called.
Job = Callable[[], Callable[[], None]]


class _Crew:
    def __init__(self, is_open: bool) -> None:
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._lock, self._process = threading.Lock(), os.getpid()
        self._idle, self._open = 0, is_open

    def start(self, job: Job) -> None:
        if self._process != os.getpid():  # A fork has none of these threads.
            return _Crew(False).start(job)
        with self._lock:
            reused = self._idle > 0
            self._idle -= reused
        if not reused:
            threading.Thread(target=self._work, name="toolcall", daemon=True).start()
        return self._jobs.put(job)

    def dismiss(self) -> None:
        with self._lock:
            idle, self._idle, self._open = self._idle, 0, False
        for _ in range(idle):
            self._jobs.put(None)

    def _work(self) -> None:
        stays = True
        while stays and (job := self._jobs.get()):
            announce = job()
            with self._lock:
                stays = self._open
                self._idle += stays
            announce()
            del job, announce


_crew: ContextVar[_Crew | None] = ContextVar("toolcall_crew", default=None)


def start_job(job: Job) -> None:
    """Run `job` at once, on an idle thread if `reusing_threads` has one, or else on a new one."""
    (_crew.get() or _Crew(False)).start(job)


@contextmanager
def reusing_threads() -> Iterator[None]:
    """Keep the threads that start in this block for its later jobs. Starting one costs more than most hooks do."""
    token = _crew.set(crew := _Crew(True))
    try:
        yield
    finally:
        crew.dismiss()
        _crew.reset(token)

"""The file locks that keep a thread in a SQLite database to one run.

The system frees a lock when its process dies, so there is no lease to wait out. In a forked child, filelock closes its
copy of the descriptor and leaves the parent's lock alone.

The only way to learn whether a lock is held is to take it for a moment. Whoever asks does so under a guard lock, and
a run that is refused tries again under the guard. So nobody mistakes an asker for a run.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ...errors import ThreadStoreError
from .base import busy_error
from .keys import thread_key

# The guard is held only for an instant, unless its holder has been suspended.
_GUARD_TIMEOUT_SECONDS = 10
_GUARD_POLL_SECONDS = 0.002


class FileLocks:
    """A lock for each thread, on an empty file in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def hold(self, thread_id: str) -> Iterator[Callable[[], bool]]:
        """Lock a thread, or raise `ThreadBusyError`. Provide a function that tells whether it is still locked."""
        path = self._folder / thread_key(thread_id)
        lock = FileLock(path, thread_local=False)
        with self._reporting_errors():
            if not _try_to_take(lock):
                with self._guard():
                    if not _try_to_take(lock):
                        raise busy_error(thread_id)
        try:
            locked_file = path.stat()
            holder = os.getpid()

            def still_held() -> bool:
                if os.getpid() != holder:
                    return False
                # If the lock file was deleted, another run may have locked a new one.
                return path.exists() and os.path.samestat(path.stat(), locked_file)

            yield still_held
        finally:
            lock.release()

    def is_held(self, thread_id: str) -> bool:
        """Return whether a run in any process holds a thread."""
        path = self._folder / thread_key(thread_id)
        with self._reporting_errors():
            if not path.exists():
                return False
            lock = FileLock(path, thread_local=False)
            with self._guard():
                if not _try_to_take(lock):
                    return True
                lock.release()
                return False

    @contextmanager
    def _guard(self) -> Iterator[None]:
        guard = FileLock(self._folder / "guard", thread_local=False)
        with guard.acquire(timeout=_GUARD_TIMEOUT_SECONDS, poll_interval=_GUARD_POLL_SECONDS):
            yield

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ThreadStoreError(f"Cannot lock the thread in {self._folder}: {error}.") from error


def _try_to_take(lock: BaseFileLock) -> bool:
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return False
    return True

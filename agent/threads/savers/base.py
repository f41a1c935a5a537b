"""What every checkpointer does, and the one that lives in memory."""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from toolcall._internal.concurrency import call

from ...errors import ThreadBusyError, ThreadStoreError

FORMAT_VERSION = 1
Append = Callable[[int, list[str]], None]


class Saver(ABC):
    """Keeps each thread as a list of JSON texts that only grows, and lets one run at a time add to it."""

    waits_on_io = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def list_threads(self) -> list[str]:
        """The ids of the stored threads."""

    def delete_thread(self, thread_id: Any) -> None:
        """Forget a thread. Raises `ThreadBusyError` while a run holds it."""
        with self._hold(str(thread_id)):
            self._delete(str(thread_id))

    async def adelete_thread(self, thread_id: Any) -> None:
        """The async twin of `delete_thread`."""
        await call(self.delete_thread, thread_id, blocking=False)

    def close(self) -> None:  # noqa: B027
        """Close any connections."""

    @abstractmethod
    def _read(self, thread_id: str) -> list[str]:
        """A thread's events."""

    @abstractmethod
    def _hold(self, thread_id: str) -> AbstractContextManager[Append]:
        """Take a thread, or raise `ThreadBusyError`. Gives a function that adds events at a position, all or none."""

    @abstractmethod
    def _delete(self, thread_id: str) -> None:
        """Remove a thread that is held."""


class InMemorySaver(Saver):
    """Keeps threads for the life of the process, in the same form as the databases do."""

    waits_on_io = False

    def __init__(self) -> None:
        self._threads: dict[str, list[str]] = {}
        self._holds = LocalHolds()

    def list_threads(self) -> list[str]:
        """The ids of the stored threads."""
        return sorted(self._threads)

    def _read(self, thread_id: str) -> list[str]:
        return self._threads.get(thread_id, []).copy()

    @contextmanager
    def _hold(self, thread_id: str) -> Iterator[Append]:
        with self._holds.hold(thread_id):
            yield lambda _, events: self._threads.setdefault(thread_id, []).extend(events)

    def _delete(self, thread_id: str) -> None:
        self._threads.pop(thread_id, None)


class LocalHolds:
    """The threads that runs in this process hold."""

    def __init__(self) -> None:
        self._held: set[str] = set()
        self._lock = threading.Lock()

    @contextmanager
    def hold(self, thread_id: str) -> Iterator[None]:
        """Take `thread_id`, or raise `ThreadBusyError`."""
        with self._lock:
            if thread_id in self._held:
                raise busy(thread_id)
            self._held.add(thread_id)
        try:
            yield
        finally:
            self._held.discard(thread_id)


def busy(thread_id: str) -> ThreadBusyError:
    """The error for a second run on a thread."""
    return ThreadBusyError(f"Another run is working on the thread {thread_id!r:.100}. Try again when it has finished.")


def lost(thread_id: str) -> ThreadBusyError:
    """The error for a run that no longer holds its thread."""
    return ThreadBusyError(f"This run has lost its hold on the thread {thread_id!r:.100}, and can write nothing more.")


def thread_key(thread_id: str) -> str:
    """A short, safe stand-in for any string."""
    return hashlib.sha256(thread_id.encode(errors="surrogatepass")).hexdigest()[:32]


def check_version(rows: list[Any], where: str) -> None:
    """Refuse a database in a format that this release does not know."""
    found = [row[0] for row in rows]
    if found != [FORMAT_VERSION]:
        newer = len(found) == 1 and isinstance(found[0], int) and found[0] > FORMAT_VERSION
        fix = "It was written by a newer toolcall: upgrade to open it." if newer else "It is damaged."
        raise ThreadStoreError(f"{where} has format version {found}, not {FORMAT_VERSION}. {fix}")


def in_sequence(rows: Iterable[Any], thread_id: str) -> list[str]:
    """The texts of `(position, text)` rows. A missing event could hide a side effect, so it is an error."""
    events = []
    for expected, (position, text) in enumerate(rows):
        if position != expected:
            raise ThreadStoreError(f"The thread {thread_id!r:.100} is damaged: event {expected} is missing.")
        events.append(text)
    return events

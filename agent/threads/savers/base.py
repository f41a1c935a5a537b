"""What every checkpointer does."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, Protocol, Self

from toolcall._internal.concurrency import start_thread
from toolcall._internal.json import JSON

from ...errors import ThreadBusyError
from .search import Revision, Search, ThreadSummary

_PAGE_SIZE = 100

Start = Callable[[Callable[[], Any]], Future[Any]]
"""Begins blocking work on another thread."""


class Append(Protocol):
    """Adds to a thread that is locked."""

    def __call__(self, position: int, events: list[str], revision: Revision | None = None, /) -> None:
        """Store events from a position on, with any change to the thread's summary: all of that, or none."""


class Saver(ABC):
    """Keeps each thread as a list of JSON texts that only grows, and lets one run at a time add to it."""

    waits_on_io = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def list_threads(self) -> list[str]:
        """Return the ids of the stored threads."""

    def search_threads(
        self,
        prefix: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        limit: int = _PAGE_SIZE,
        after: ThreadSummary | str | None = None,
    ) -> list[ThreadSummary]:
        """Return a page of threads, the most recently updated first. Only the last page is shorter than `limit`.

        Args:
            prefix: Only the threads whose ids start with exactly this.
            metadata: Only the threads whose metadata has each of these keys, with the same JSON value.
            limit: The most threads to return.
            after: The last entry of the page before, or its `cursor`. That thread need not exist any more.
        """
        return self._search(Search.of(prefix, metadata, limit, after))

    async def asearch_threads(
        self,
        prefix: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        limit: int = _PAGE_SIZE,
        after: ThreadSummary | str | None = None,
    ) -> list[ThreadSummary]:
        """The async twin of `search_threads`."""
        search = partial(self.search_threads, prefix, metadata, limit, after)
        page: list[ThreadSummary] = await asyncio.wrap_future(self._start(search))
        return page

    def delete_thread(self, thread_id: Any) -> None:
        """Delete a thread. Raises `ThreadBusyError` while a run holds it."""
        with self._hold(str(thread_id)):
            self._delete(str(thread_id))

    async def adelete_thread(self, thread_id: Any) -> None:
        """The async twin of `delete_thread`."""
        await asyncio.wrap_future(self._start(partial(self.delete_thread, thread_id)))

    def close(self) -> None:  # noqa: B027
        """Close any connections."""

    def _start(self, work: Callable[[], Any]) -> Future[Any]:
        """Begin blocking work on this saver for an async run."""
        return start_thread(work)

    def _read(self, thread_id: str) -> list[str]:
        """Return a thread's events."""
        return self._read_from(thread_id, 0)

    @abstractmethod
    def _search(self, search: Search) -> list[ThreadSummary]:
        """Return a page of threads."""

    @abstractmethod
    def _read_metadata(self, thread_id: str) -> JSON:
        """Return a thread's metadata, which is empty if there is no such thread."""

    @abstractmethod
    def _count(self, thread_id: str) -> int:
        """Return how many events a thread has."""

    @abstractmethod
    def _read_from(self, thread_id: str, start: int) -> list[str]:
        """Return a thread's events from a position on."""

    @abstractmethod
    def _pick(self, thread_id: str, positions: Sequence[int]) -> list[str]:
        """Return the events at some ascending positions, leaving out any that there are not."""

    @abstractmethod
    def _read_cached(self, thread_id: str, name: str) -> str:
        """Return a text that is cached for a thread, or raise `LookupError`."""

    @abstractmethod
    def _write_cached(self, thread_id: str, texts: Mapping[str, str]) -> None:
        """Cache texts by name, until they are replaced or the thread is deleted."""

    @abstractmethod
    def _hold(self, thread_id: str) -> AbstractContextManager[Append]:
        """Lock a thread, or raise `ThreadBusyError`."""

    @abstractmethod
    def _is_held(self, thread_id: str) -> bool:
        """Return whether a thread is locked."""

    @abstractmethod
    def _request_cancel(self, thread_id: str, turn: str) -> None:
        """Add `turn` to a thread's requests, if the thread exists."""

    @abstractmethod
    def _is_cancel_requested(self, thread_id: str, turn: str) -> bool:
        """Return whether `turn` is among a thread's requests."""

    @abstractmethod
    def _delete(self, thread_id: str) -> None:
        """Remove a thread that is locked."""


# These are functions so that they are not among the methods that a saver offers to users.


def read_events(saver: Saver, thread_id: str) -> list[str]:
    """Return the stored texts of a thread's events."""
    return saver._read(thread_id)


def count_events(saver: Saver, thread_id: str) -> int:
    """Return how many events a thread has."""
    return saver._count(thread_id)


def read_tail(saver: Saver, thread_id: str, start: int) -> list[str]:
    """Return the stored texts of a thread's events from a position on."""
    return saver._read_from(thread_id, start)


def pick_events(saver: Saver, thread_id: str, positions: Sequence[int]) -> list[str]:
    """Return the stored texts of the events at some ascending positions, leaving out any that there are not."""
    return saver._pick(thread_id, positions)


def stored_metadata(saver: Saver, thread_id: str) -> JSON:
    """Return a thread's metadata, which is empty if there is no such thread."""
    return saver._read_metadata(thread_id)


def read_cached(saver: Saver, thread_id: str, name: str) -> str:
    """Return a text that is cached for a thread. Raises `LookupError` or `ThreadStoreError` if there is none."""
    return saver._read_cached(thread_id, name)


def write_cached(saver: Saver, thread_id: str, texts: Mapping[str, str]) -> None:
    """Cache texts for a thread, by name."""
    saver._write_cached(thread_id, texts)


def starter_of(saver: Saver) -> Start:
    """Return the function that takes a saver's blocking work off the event loop."""
    return saver._start


def hold_thread(saver: Saver, thread_id: str) -> AbstractContextManager[Append]:
    """Lock a thread for one run, and provide the function that adds to it. Raises `ThreadBusyError`."""
    return saver._hold(thread_id)


def is_held(saver: Saver, thread_id: str) -> bool:
    """Return whether a run in any process holds a thread now. Asking never makes the thread busy."""
    return saver._is_held(thread_id)


def request_cancel(saver: Saver, thread_id: str, turn: str) -> None:
    """Ask for a turn of a thread to stop. This needs no hold, and keeps nothing for a thread that does not exist.

    Each request is kept until the thread is deleted, so that a slow one cannot take the place of a later one.
    """
    saver._request_cancel(thread_id, turn)


def is_cancel_requested(saver: Saver, thread_id: str, turn: str) -> bool:
    """Return whether there has been a `request_cancel` for this turn."""
    return saver._is_cancel_requested(thread_id, turn)


class LocalHolds:
    """The threads that runs in this process hold. A forked child has none of its parent's, and no lock to inherit."""

    def __init__(self) -> None:
        self._holders: dict[tuple[int, str], object] = {}

    @contextmanager
    def hold(self, thread_id: str) -> Iterator[None]:
        """Lock `thread_id`, or raise `ThreadBusyError`."""
        key = (os.getpid(), thread_id)
        holder = object()
        if self._holders.setdefault(key, holder) is not holder:  # One atomic step, so only one caller wins.
            raise busy_error(thread_id)
        try:
            yield
        finally:
            del self._holders[key]

    def is_held(self, thread_id: str) -> bool:
        """Return whether `thread_id` is locked."""
        return (os.getpid(), thread_id) in self._holders


def busy_error(thread_id: str) -> ThreadBusyError:
    """Return the error for a second run on a thread."""
    return ThreadBusyError(f"Another run is working on the thread {thread_id!r:.100}. Try again when it has finished.")


def lost_hold_error(thread_id: str) -> ThreadBusyError:
    """Return the error for a run that no longer holds its thread."""
    return ThreadBusyError(f"This run has lost its hold on the thread {thread_id!r:.100}, and can write nothing more.")

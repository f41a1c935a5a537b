"""Threads in this process's memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from .base import Append, LocalHolds, Saver


class InMemorySaver(Saver):
    """Keeps threads for the life of the process, in the same form as the databases do."""

    waits_on_io = False

    def __init__(self) -> None:
        self._threads: dict[str, list[str]] = {}
        self._holds = LocalHolds()

    def list_threads(self) -> list[str]:
        """Return the ids of the stored threads."""
        return sorted(self._threads)

    def _read(self, thread_id: str) -> list[str]:
        return self._threads.get(thread_id, []).copy()

    @contextmanager
    def _hold(self, thread_id: str) -> Iterator[Append]:
        def append(position: int, events: list[str]) -> None:
            self._threads.setdefault(thread_id, []).extend(events)

        with self._holds.hold(thread_id):
            yield append

    def _delete(self, thread_id: str) -> None:
        self._threads.pop(thread_id, None)

"""Threads in this process's memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from .base import Append, LocalHolds, Saver


class InMemorySaver(Saver):
    """Keeps threads for the life of the process, in the same form as the databases do."""

    waits_on_io = False

    def __init__(self) -> None:
        self._threads: dict[str, list[str]] = {}
        self._cached: dict[str, dict[str, str]] = {}
        self._holds = LocalHolds()

    def list_threads(self) -> list[str]:
        """Return the ids of the stored threads."""
        return sorted(self._threads)

    def _count(self, thread_id: str) -> int:
        return len(self._threads.get(thread_id, []))

    def _read_from(self, thread_id: str, start: int) -> list[str]:
        return self._threads.get(thread_id, [])[start:]

    def _pick(self, thread_id: str, positions: Sequence[int]) -> list[str]:
        events = self._threads.get(thread_id, [])
        return [events[position] for position in positions if position < len(events)]

    def _read_cached(self, thread_id: str, name: str) -> str:
        return self._cached[thread_id][name]

    def _write_cached(self, thread_id: str, texts: Mapping[str, str]) -> None:
        self._cached.setdefault(thread_id, {}).update(texts)

    @contextmanager
    def _hold(self, thread_id: str) -> Iterator[Append]:
        def append(position: int, events: list[str]) -> None:
            self._threads.setdefault(thread_id, []).extend(events)

        with self._holds.hold(thread_id):
            yield append

    def _delete(self, thread_id: str) -> None:
        self._cached.pop(thread_id, None)
        self._threads.pop(thread_id, None)

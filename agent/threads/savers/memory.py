"""Threads in this process's memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from .base import Append, LocalHolds, Saver


@dataclass
class _Thread:
    """All that is kept of a thread, so that one atomic step deletes it."""

    events: list[str] = field(default_factory=list)
    cached: dict[str, str] = field(default_factory=dict)
    cancelled_turn: str | None = None


class InMemorySaver(Saver):
    """Keeps threads for the life of the process, in the same form as the databases do."""

    waits_on_io = False

    def __init__(self) -> None:
        self._threads: dict[str, _Thread] = {}
        self._holds = LocalHolds()

    def list_threads(self) -> list[str]:
        """Return the ids of the stored threads."""
        return sorted(self._threads)

    def _thread(self, thread_id: str) -> _Thread:
        """Return a stored thread, or else an empty one that is not kept."""
        return self._threads.get(thread_id) or _Thread()

    def _count(self, thread_id: str) -> int:
        return len(self._thread(thread_id).events)

    def _read_from(self, thread_id: str, start: int) -> list[str]:
        return self._thread(thread_id).events[start:]

    def _pick(self, thread_id: str, positions: Sequence[int]) -> list[str]:
        events = self._thread(thread_id).events
        return [events[position] for position in positions if position < len(events)]

    def _read_cached(self, thread_id: str, name: str) -> str:
        return self._thread(thread_id).cached[name]

    def _write_cached(self, thread_id: str, texts: Mapping[str, str]) -> None:
        self._thread(thread_id).cached.update(texts)

    @contextmanager
    def _hold(self, thread_id: str) -> Iterator[Append]:
        def append(position: int, events: list[str]) -> None:
            thread = self._thread(thread_id)
            thread.events.extend(events)
            self._threads[thread_id] = thread

        with self._holds.hold(thread_id):
            yield append

    def _is_held(self, thread_id: str) -> bool:
        return self._holds.is_held(thread_id)

    def _request_cancel(self, thread_id: str, turn: str) -> None:
        self._thread(thread_id).cancelled_turn = turn

    def _requested_cancel(self, thread_id: str) -> str | None:
        return self._thread(thread_id).cancelled_turn

    def _delete(self, thread_id: str) -> None:
        self._threads.pop(thread_id, None)

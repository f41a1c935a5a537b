"""Threads in this process's memory."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from toolcall._internal.json import JSON

from ..metadata import decode, encode, terms_of
from ..status import ThreadStatus
from .base import Append, LocalHolds, Saver
from .keys import thread_key
from .search import Place, Revision, Search, ThreadSummary, as_datetime, now


@dataclass(frozen=True)
class _Summary:
    """What a search reads of a thread. It is replaced whole, so a search needs no lock."""

    thread_id: str
    created_at: int
    place: Place
    status: ThreadStatus
    metadata: bytes
    terms: frozenset[str]

    def matches(self, search: Search) -> bool:
        is_after = search.after is None or self.place < search.after
        return is_after and self.thread_id.startswith(search.prefix) and self.terms.issuperset(search.terms)

    def public(self) -> ThreadSummary:
        return ThreadSummary(
            thread_id=self.thread_id,
            created_at=as_datetime(self.created_at),
            updated_at=as_datetime(self.place.updated_at),
            status=self.status,
            metadata=decode(self.metadata),
        )


def _revised(summary: _Summary | None, thread_id: str, revision: Revision) -> _Summary:
    created_at = updated_at = now()
    metadata = revision.metadata
    if summary is not None:
        created_at = summary.created_at
        updated_at = max(updated_at, summary.place.updated_at + 1)
        metadata = decode(summary.metadata) | metadata
    place = Place(updated_at, thread_key(thread_id))
    return _Summary(thread_id, created_at, place, revision.status, encode(metadata), frozenset(terms_of(metadata)))


@dataclass
class _Thread:
    """All that is kept of a thread, so that one atomic step deletes it."""

    events: list[str] = field(default_factory=list)
    cached: dict[str, str] = field(default_factory=dict)
    summary: _Summary | None = None
    cancel_requests: set[str] = field(default_factory=set)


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

    def _search(self, search: Search) -> list[ThreadSummary]:
        summaries = [thread.summary for thread in self._threads.copy().values()]
        found = [summary for summary in summaries if summary is not None and summary.matches(search)]
        newest = heapq.nlargest(search.limit, found, key=lambda summary: summary.place)
        return [summary.public() for summary in newest]

    def _read_metadata(self, thread_id: str) -> JSON:
        summary = self._thread(thread_id).summary
        return {} if summary is None else decode(summary.metadata)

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
        def append(position: int, events: list[str], revision: Revision | None = None) -> None:
            thread = self._thread(thread_id)
            thread.events.extend(events)
            if revision is not None:
                thread.summary = _revised(thread.summary, thread_id, revision)
            self._threads[thread_id] = thread

        with self._holds.hold(thread_id):
            yield append

    def _is_held(self, thread_id: str) -> bool:
        return self._holds.is_held(thread_id)

    def _request_cancel(self, thread_id: str, turn: str) -> None:
        self._thread(thread_id).cancel_requests.add(turn)

    def _is_cancel_requested(self, thread_id: str, turn: str) -> bool:
        return turn in self._thread(thread_id).cancel_requests

    def _delete(self, thread_id: str) -> None:
        self._threads.pop(thread_id, None)

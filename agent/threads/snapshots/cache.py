"""Loading a thread through its snapshot, and keeping that snapshot recent."""

import logging
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

from ...errors import ThreadStoreError
from ..codec import Classes, Codec
from ..log import replay
from ..savers.base import Saver, count_events, pick_events, read_cached, read_events, read_tail, write_cached
from ..schema import StateSchema
from ..state import ThreadState
from ..tail import Bookmark, LogTail
from .fingerprint import digest, fingerprint
from .snapshot import EMPTY_ARCHIVE, Archive, Snapshot, archive_from_text
from .taking import Source, Taker

T = TypeVar("T")
logger = logging.getLogger("toolcall")

# The fewest events between one snapshot and the next.
INTERVAL = 32
_ARCHIVES_IN_MEMORY = 16
# The names of the texts that a saver keeps for a thread.
_SNAPSHOT = "snapshot"
_ARCHIVE = "ids"


class Loaded(NamedTuple):
    """A thread that has been read.

    Attributes:
        position: How many events it has.
        snapshot_due: How many it will have when a new snapshot is worth taking.
    """

    state: ThreadState
    codec: Codec
    position: int
    snapshot_due: int


class SnapshotCache:
    """The snapshots in a saver, for one state schema. Whatever is wrong with one, the whole log is read instead."""

    def __init__(self, saver: Saver, schema: StateSchema, classes: Mapping[str, Classes]) -> None:
        self._saver = saver
        self._schema = schema
        self._classes = classes
        self._fingerprint: str | None = None
        # An archive is named by its content, so one that is kept here is never stale.
        self._read_archive = lru_cache(_ARCHIVES_IN_MEMORY)(partial(_read_archive, saver))

    def load(self, thread_id: str) -> Loaded:
        """Return a thread as it is now."""
        return self._from_best_source(thread_id, self._replay)

    def bookmark(self, thread_id: str) -> Bookmark | None:
        """Return a thread as of its snapshot, if it has one that can be used."""
        source = self._cached_source(thread_id)
        if source is None:
            return None
        try:
            loaded = self._replay(source._replace(tail=[]))
        except Exception as error:
            _log_unused(error)
            return None
        tail = LogTail(self._saver, thread_id, loaded.position, first_event=source.texts[0])
        return Bookmark(loaded.state, loaded.codec, tail)

    def refresh(self, thread_id: str) -> None:
        """Store a new snapshot of a thread that is held. A failure costs only time, so it is logged and not raised."""
        if "structured_response" in self._schema.reducers:
            return  # Its value lapses between updates, which a list of updates cannot say.
        try:
            taken = self._from_best_source(thread_id, lambda source: Taker(self._schema, self._classes, source).take())
            if taken is None:
                return
            texts = {_SNAPSHOT: taken.snapshot.to_text(self._own_fingerprint())}
            if taken.archive_text is not None:
                texts[_ARCHIVE] = taken.archive_text
            write_cached(self._saver, thread_id, texts)
        except Exception as error:
            logger.info("A thread's snapshot was not stored: %s", type(error).__name__)

    def _from_best_source(self, thread_id: str, use: Callable[[Source], T]) -> T:
        # Counting comes first, so that a database that is down is waited for once.
        if count_events(self._saver, thread_id) >= INTERVAL and (source := self._cached_source(thread_id)):
            try:
                return use(source)
            except Exception as error:  # As when an event names a message that the snapshot has let go.
                _log_unused(error)
        return use(Source(Snapshot(), EMPTY_ARCHIVE, {}, read_events(self._saver, thread_id)))

    def _cached_source(self, thread_id: str) -> Source | None:
        try:
            text = read_cached(self._saver, thread_id, _SNAPSHOT)
            snapshot = Snapshot.from_text(text, self._own_fingerprint())
            archive = self._read_archive(thread_id, snapshot.archive_digest)
        except (ThreadStoreError, OSError, LookupError, ValueError) as error:
            _log_unused(error)
            return None

        # The tail comes first: if the thread is then deleted and made again, the other events show it.
        tail = read_tail(self._saver, thread_id, snapshot.position)
        positions = snapshot.positions()
        texts = pick_events(self._saver, thread_id, positions)
        if digest(map(str, texts)) != snapshot.log_digest:
            return None
        return Source(snapshot, archive, dict(zip(positions, texts, strict=True)), tail)

    def _replay(self, source: Source) -> Loaded:
        snapshot = source.snapshot
        state = ThreadState(self._schema)
        codec = Codec(self._classes)
        if snapshot.position:
            snapshot.restore(state, codec, source.texts, source.archive)
        for _ in replay(source.tail, codec, state):
            pass
        # Taking a snapshot costs as much as the live history does, so a long one waits for a longer tail.
        interval = max(INTERVAL, len(source.texts) // 2)
        return Loaded(state, codec, snapshot.position + len(source.tail), snapshot.position + interval)

    def _own_fingerprint(self) -> str:
        if self._fingerprint is None:
            self._fingerprint = fingerprint(self._schema, self._classes)
        return self._fingerprint


def _read_archive(saver: Saver, thread_id: str, archive_digest: str | None) -> Archive:
    if archive_digest is None:
        return EMPTY_ARCHIVE
    text = read_cached(saver, thread_id, _ARCHIVE)
    if digest([text]) != archive_digest:
        raise ValueError("the archive is damaged, or another snapshot's")
    return archive_from_text(text)


def _log_unused(error: Exception) -> None:
    logger.debug("A thread is read without a snapshot: %s", type(error).__name__)

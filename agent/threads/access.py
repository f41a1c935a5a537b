"""Finding a thread in a saver, to read it or to run on it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from typing import TypeVar

from toolcall._internal.json import JSON, omit
from toolcall._internal.mode import Mode
from toolcall._internal.runnable import Config

from .codec import Classes, Codec
from .events import Event
from .log import Storage, ThreadLog, replay, uninterrupted
from .metadata import storable
from .requests import has_taken
from .savers.base import Append, Saver, count_events, hold_thread, read_events, starter_of, stored_metadata
from .savers.search import Revision
from .schema import StateSchema
from .snapshots.cache import SnapshotCache
from .state import ThreadState
from .status import ThreadStatus, status_of_log
from .tail import Bookmark, LogTail

T = TypeVar("T")


class Threads:
    """The threads in a saver, read with one agent's state schema.

    Args:
        classes: For each state key, the classes that its stored values may be rebuilt as.
    """

    def __init__(self, saver: Saver | None, schema: StateSchema, classes: Mapping[str, Classes]) -> None:
        if saver is not None and not isinstance(saver, Saver):
            raise TypeError(f"checkpointer must be InMemorySaver(), SqliteSaver(path) or PostgresSaver(url): {saver!r}")
        self._saver = saver
        self._schema = schema
        self._classes = classes
        self._cache: SnapshotCache | None = None

    @property
    def saver(self) -> Saver:
        """The checkpointer. Raises if the agent has none."""
        if self._saver is None:
            raise RuntimeError("This agent keeps no threads. Build it with checkpointer=, such as SqliteSaver(path).")
        return self._saver

    @property
    def _snapshots(self) -> SnapshotCache:
        if self._cache is None:
            self._cache = SnapshotCache(self.saver, self._schema, self._classes)
        return self._cache

    def locate(self, config: Config) -> tuple[Saver, str]:
        """Return the checkpointer, and the id of the thread that `config` names."""
        saver = self.saver
        thread_id = configured(config, "thread_id")
        if thread_id is None:
            raise ValueError('With a checkpointer, name the thread: config={"configurable": {"thread_id": "..."}}.')
        return saver, str(thread_id)

    def new_codec(self) -> Codec:
        """Return a codec for the agent's state that has seen no event."""
        return Codec(self._classes)

    def read(self, thread_id: str) -> ThreadState:
        """Return a thread's state. This takes no lock, so it works during a run."""
        return self._snapshots.load(thread_id).state

    def read_each(self, thread_id: str) -> Iterator[tuple[Event, ThreadState]]:
        """Yield each event of a thread with the state after it, which the next event will change."""
        state = ThreadState(self._schema)
        for event in replay(read_events(self.saver, thread_id), self.new_codec(), state):
            yield event, state

    def at_beginning(self, thread_id: str) -> Bookmark:
        """Return a thread as it was before its first event."""
        return Bookmark(ThreadState(self._schema), Codec(self._classes), LogTail(self.saver, thread_id))

    def at_snapshot(self, thread_id: str) -> Bookmark | None:
        """Return a thread as of its snapshot, if it has one."""
        return self._snapshots.bookmark(thread_id)

    async def off_the_loop(self, work: Callable[[], T]) -> T:
        """Wait for blocking work on the saver, on one of the threads that the saver has for that."""
        result: T = await asyncio.wrap_future(starter_of(self.saver)(work))
        return result

    def unstored_log(self) -> ThreadLog:
        """Return an empty log that lasts only as long as its run."""
        return ThreadLog(ThreadState(self._schema))

    def stored_log(self, texts: Sequence[str], append: Callable[[int, list[str]], None], in_place: bool) -> ThreadLog:
        """Return a log that carries on after the stored events `texts`. It is no thread, so it has no summary."""
        codec = self.new_codec()
        state = ThreadState(self._schema)
        for _ in replay(texts, codec, state):
            pass

        def append_only(position: int, added: list[str], _: ThreadStatus) -> None:
            append(position, added)

        return ThreadLog(state, Storage(codec, append_only, len(texts), in_place))

    def create(self, thread_id: str, texts: list[str], source: Config, drop_metadata: Collection[str]) -> None:
        """Store a copy's events in one write. Raises if there is a thread with this id.

        Args:
            source: Names the thread that was copied. The copy gets that one's metadata, and then this config's.
            drop_metadata: The keys of that thread's metadata that the copy does not get.
        """
        _, source_id = self.locate(source)
        metadata = omit(stored_metadata(self.saver, source_id), *drop_metadata) | _metadata_in(source)
        if not count_events(self.saver, source_id):  # Without its source's metadata, the copy would escape an erasure.
            raise ValueError(f"The thread {source_id!r:.100} was deleted while it was being forked.")
        with hold_thread(self.saver, thread_id) as append:
            if count_events(self.saver, thread_id):
                raise ValueError(f"The thread {thread_id!r:.100} exists already. Choose a new id, or delete it first.")
            append(0, texts, Revision(status_of_log(texts), metadata))

    @asynccontextmanager
    async def held(self, config: Config, mode: Mode, request_id: str | None = None) -> AsyncIterator[ThreadLog]:
        """Open the log of the thread that `config` names, and lock it for one run.

        Args:
            request_id: If the thread has taken this request, it is expected to be past the config's checkpoint.
        """
        saver, thread_id = self.locate(config)
        in_place = mode.blocking or not saver.waits_on_io
        start = starter_of(saver)
        metadata = _metadata_in(config)
        cleanup = ExitStack()
        has_failed = True

        def refresh_snapshot(storage: Storage, due: int) -> None:
            # A cancellation, or the failure of the database, is not kept waiting for a cache.
            if not has_failed and storage.position >= due:
                self._snapshots.refresh(thread_id)

        def open_log() -> ThreadLog:
            append = cleanup.enter_context(hold_thread(saver, thread_id))
            loaded = self._snapshots.load(thread_id)
            storage = Storage(loaded.codec, _RunWriter(append, metadata).write, loaded.position, in_place, start)
            log = ThreadLog(loaded.state, storage)
            has_moved_on = configured(config, "checkpoint_id") not in (None, log.state.checkpoint_id)
            if has_moved_on and not has_taken(log.state, request_id):
                raise ValueError(
                    "The thread has moved on since this checkpoint_id. Going back would repeat side effects, "
                    "so read its state again, or leave the checkpoint_id out."
                )
            cleanup.callback(refresh_snapshot, storage, loaded.snapshot_due)
            cleanup.callback(log.close)
            return log

        try:
            yield await uninterrupted(open_log, in_place, start)
            has_failed = False
        finally:
            await uninterrupted(cleanup.close, in_place, start)


class _RunWriter:
    """Stores one run's events. The thread's summary is revised only at the first write, and when its status changes."""

    def __init__(self, append: Append, metadata: JSON) -> None:
        self._append = append
        self._metadata = metadata
        self._stored_status: ThreadStatus | None = None

    def write(self, position: int, texts: list[str], status: ThreadStatus) -> None:
        revision = None if status is self._stored_status else Revision(status, self._metadata)
        self._append(position, texts, revision)
        self._stored_status = status


def _metadata_in(config: Config) -> JSON:
    return storable((config or {}).get("metadata"))


def configured(config: Config, key: str) -> object:
    """Return `config["configurable"][key]`, or `None` if any part of that is missing."""
    configurable = (config or {}).get("configurable") or {}
    return configurable.get(key)

"""Reading and writing a thread's log. Recording an event here is the only way to change an agent's state."""

import asyncio
import json
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from toolcall._internal.concurrency import start_thread
from toolcall._internal.json import JSON

from ..errors import DamagedDataError
from .codec import Codec
from .events import AgentId, Event, StepEnded, ThreadCreated, event_class, event_from_json, event_to_json
from .savers.base import Start
from .state import ThreadState
from .status import ThreadStatus, status_of

T = TypeVar("T")
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def replay(texts: Iterable[str], codec: Codec, state: ThreadState) -> Iterator[Event]:
    """Apply stored events to `state`, and yield each one after it has been applied."""
    for position, text in enumerate(texts):
        try:
            event = event_from_json(codec.read(text))
            state.apply(event)
        except _DAMAGE as error:
            raise DamagedDataError(
                f"Event {position} of the thread is damaged, or does not fit the agent's state_schema: {error!r}"
            ) from error
        yield event


def stored_kind(text: str) -> type[Event]:
    """Return the class of a stored event, without needing the state schema that it was written with."""
    return event_class(json.loads(text))


@dataclass
class Storage:
    """Where a log's events go.

    Attributes:
        codec: Has read the events that are stored already.
        append: Stores events from a position on, with the thread's status after them.
        position: How many events are stored already.
        in_place: Write on the run's own thread, because the run is sync or the write cannot block.
        start: Otherwise, begins the write elsewhere.
    """

    codec: Codec
    append: Callable[[int, list[str], ThreadStatus], None]
    position: int
    in_place: bool
    start: Start = start_thread


@dataclass
class UnstoredChild:
    """A sub-agent's log that is kept in memory, and whose it is, as in `ChildLogged`."""

    log: "ThreadLog"
    agent: AgentId
    variant: str
    input: str
    is_in_use: bool = True


class ThreadLog:
    """A thread's state, and the writer of its events. With no `storage`, the events are applied and not kept.

    Attributes:
        lock: Held while an event is applied, since the calls of a step run concurrently.
        unstored_children: With no storage, the logs of the current step's sub-agents, by path and key.
    """

    def __init__(self, state: ThreadState, storage: Storage | None = None) -> None:
        self.state = state
        self.lock = threading.RLock()
        self.unstored_children: dict[str, dict[str, UnstoredChild]] = {}
        self._storage = storage
        self._write_lock = threading.Lock()
        self._unwritten: list[str] = []
        self._failure: BaseException | None = None

    @property
    def is_stored(self) -> bool:
        """Whether the events outlive the run."""
        return self._storage is not None

    def record(self, event: Event) -> None:
        """Apply an event now, and store it at the next `flush`. If either would fail, nothing changes."""
        with self.lock:
            if self._failure is not None:
                raise self._failure
            if not self.state.uid:
                self._add(ThreadCreated(uuid.uuid4().hex))
            self._add(event)
            if isinstance(event, StepEnded):
                self.unstored_children = {}

    def _add(self, event: Event) -> None:
        if self._storage is None:
            self.state.apply(event)
            return
        text = self._storage.codec.write(event_to_json(event))
        self.state.apply(event)
        self._storage.codec.keep()
        self._unwritten.append(text)

    def check(self, update: JSON, **other_fields: Any) -> None:
        """Raise now if these could not be applied or stored, before other events are recorded with them."""
        with self.lock:
            self.state.check(update)
            if self._storage is not None:
                self._storage.codec.write({"update": update, **other_fields})

    def current_values(self) -> JSON:
        """Return the state's `current_values`, while no call can add a result."""
        with self.lock:
            return self.state.current_values()

    async def save(self, event: Event) -> None:
        """Record an event, and wait until it is stored."""
        self.record(event)
        await self.flush()

    async def flush(self) -> None:
        """Wait until all that has been recorded is stored."""
        if self._storage is not None:
            await uninterrupted(self.write, self._storage.in_place, self._storage.start)

    def write(self) -> None:
        """Store what has been recorded. After one failure nothing more is recorded, so no retry can hide a gap."""
        with self._write_lock:
            with self.lock:
                texts = self._unwritten
                self._unwritten = []
                status = status_of(self.state)
            if isinstance(self._failure, Exception):
                raise self._failure
            if not texts or self._storage is None:
                return
            try:
                self._storage.append(self._storage.position, texts, status)
            except Exception as error:
                self._failure = error
                raise
            self._storage.position += len(texts)

    def close(self) -> None:
        """Store what is left. A tool that outlives its run, as after a timeout, can then record nothing."""
        with self.lock:
            if self._failure is not None:
                return
            self._failure = asyncio.CancelledError("The run has ended.")
        self.write()


async def uninterrupted(work: Callable[[], T], in_place: bool, start: Start = start_thread) -> T:
    """Do blocking `work` off the event loop. A cancellation waits for it, so no lock or write is left half done."""
    if in_place:
        return work()
    future: asyncio.Future[T] = asyncio.wrap_future(start(work))
    cancelled = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled is not None:
        raise cancelled from future.exception()
    return future.result()

"""Following threads' logs, so that a client that polls costs only the events that are new."""

import asyncio
import threading
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from toolcall import AIMessage
from toolcall.messages.types import all_calls

from ...threads.codec import Codec
from ...threads.events import NoteWritten, StateEdited, StepEnded
from ...threads.log import replay
from ...threads.savers.base import Saver, is_held, starter_of
from ...threads.schema import StateSchema
from ...threads.state import ThreadState
from ...threads.steps import INPUT
from ...threads.tail import LogTail, ThreadGoneError
from ..thread import StoredThread, stored_thread
from .conversation import call_records, settle
from .record import CallRecord, CallStatus

_THREADS_IN_MEMORY = 128
# The owner of the note in which a fork has the records of its source's calls.
_INHERITED = "ag_ui:calls"


@dataclass(frozen=True)
class ThreadReport:
    """A thread, whether a run holds it, and its calls, all as of one moment.

    Attributes:
        calls: Those of the conversation.
        all_calls: Those too that have left it, as for a summary.
    """

    thread: StoredThread
    is_running: bool
    calls: dict[str, CallRecord]
    all_calls: dict[str, CallRecord]


class Ledgers:
    """The ledgers of the threads that were read last."""

    def __init__(self, saver: Saver) -> None:
        self._start = starter_of(saver)
        self._ledger_of = lru_cache(_THREADS_IN_MEMORY)(partial(_Ledger, saver))

    def report(self, thread_id: str) -> ThreadReport:
        """Return a thread as it is now. This blocks, but takes no lock on the thread."""
        return self._ledger_of(thread_id).report()

    async def areport(self, thread_id: str) -> ThreadReport:
        """The async twin of `report`."""
        report: ThreadReport = await asyncio.wrap_future(self._start(partial(self.report, thread_id)))
        return report


class _Ledger:
    """One thread's log as far as it has been read. Only its messages matter here, so it needs no state schema."""

    def __init__(self, saver: Saver, thread_id: str) -> None:
        self._saver = saver
        self._thread_id = thread_id
        self._lock = threading.Lock()
        self._forget()

    def report(self) -> ThreadReport:
        with self._lock:
            self._catch_up()
            # A tool with no outcome is in doubt only if nobody held the thread while the log stood still.
            is_running = is_held(self._saver, self._thread_id)
            while not is_running and self._catch_up():
                is_running = is_held(self._saver, self._thread_id)
            calls = call_records(self._state, self._settled, is_running)
            return ThreadReport(stored_thread(self._state), is_running, calls, self._settled | calls)

    def _forget(self) -> None:
        self._state = ThreadState(StateSchema())
        self._codec = Codec({})
        self._tail = LogTail(self._saver, self._thread_id)
        self._settled: dict[str, CallRecord] = {}

    def _catch_up(self) -> bool:
        """Read the new events, and return whether there were any."""
        try:
            texts = self._tail.read()
        except ThreadGoneError:
            self._forget()
            texts = self._tail.read()
        try:
            self._apply(texts)
        except BaseException:
            self._forget()
            raise
        return bool(texts)

    def _apply(self, texts: list[str]) -> None:
        state = self._state
        progress = state.progress
        calls = _calls_of_last_reply(state)
        for event in replay(texts, self._codec, state):
            if state.progress is not progress:
                for call in calls:
                    if record := settle(call, progress):
                        self._settled[call["id"]] = record
                progress = state.progress
            if isinstance(event, NoteWritten) and event.owner == _INHERITED:
                self._settled |= _inherited_records(event)
            elif isinstance(event, StateEdited) or (isinstance(event, StepEnded) and event.step == INPUT):
                self._settled |= _given_records(event, state, self._settled)
            calls = _calls_of_last_reply(state)


def _calls_of_last_reply(state: ThreadState) -> list[Any]:
    reply = state.last_reply()
    return [] if reply is None else list(all_calls(reply))


def inheritance_note(records: dict[str, CallRecord]) -> NoteWritten:
    """Return the event that gives a fork these records. It is a note of the run, so no further fork copies its text."""
    stored = {call_id: vars(record) | {"status": record.status.value} for call_id, record in records.items()}
    return NoteWritten(_INHERITED, "run", "records", stored)


def _inherited_records(note: NoteWritten) -> dict[str, CallRecord]:
    records = {}
    for call_id, fields in note.value.items():
        records[call_id] = CallRecord(**fields | {"status": CallStatus(fields["status"])})
    return records


def _given_records(event: StepEnded | StateEdited, state: ThreadState, known: Container[str]) -> dict[str, CallRecord]:
    """Return a record for each started call that a fork begins with, so that a summary does not hide it."""
    records = {}
    for message in event.update.get("messages", ()):
        for call in all_calls(message) if isinstance(message, AIMessage) else ():
            if call["id"] in state.started_calls and call["id"] not in known:
                records[call["id"]] = CallRecord.unchanged(call, CallStatus.IN_DOUBT)
    return records

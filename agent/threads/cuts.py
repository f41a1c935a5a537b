"""What a thread held just before one of its messages came.

Whatever was written later may quote that message: a summary, a note, any state key. So a cut is made in the log, and
not in the list of messages.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from toolcall import BaseMessage, RemoveMessage
from toolcall._internal.json import JSON, omit

from .events import (
    Event,
    NoteWritten,
    RequestTaken,
    Routed,
    RunCancelled,
    StateEdited,
    StepEnded,
    ToolEnded,
    ToolStarted,
)
from .revisions import Change, Revision
from .state import ThreadState
from .steps import TOOLS, Step


class Update(NamedTuple):
    """One update of the state. It has a `revision` unless it only appended to the messages."""

    values: JSON
    revision: Revision | None


@dataclass
class Cut:
    """A thread up to some point.

    Attributes:
        turns: For each message id, the number of the turn in which it came.
        last_turn: The number of the turn that the cut is in.
        values: The state, without `messages`.
        updates: The updates that made `values`, in order.
        later_updates: Those that are left out.
        notes: The writes of the thread's notes and of the last turn's, in order.
        step_notes: If the cut is among the results of one reply, the further writes of that step.
        requests: Those that were taken, each with the number of its turn.
        cancelled_turns: The numbers of the turns that had been cancelled.
        is_finished: No run was under way.
        whole: The state of the whole thread, past the cut too.
    """

    messages: list[BaseMessage]
    turns: dict[str | None, int]
    last_turn: int
    values: JSON
    updates: list[Update]
    later_updates: list[Update]
    notes: list[NoteWritten]
    step_notes: list[NoteWritten]
    requests: list[tuple[int, RequestTaken]]
    cancelled_turns: list[int]
    is_finished: bool
    whole: ThreadState


class _Moment(NamedTuple):
    """The thread between two updates. The counts are of the lists in `_Reader`."""

    values: JSON
    turn: int = 0
    update_count: int = 0
    note_count: int = 0
    step_note_count: int = 0
    request_count: int = 0
    cancel_count: int = 0
    is_finished: bool = True


def cut_before(log: Iterable[tuple[Event, ThreadState]], message_id: str | None) -> Cut | None:
    """Return the thread before a message, or all of it for `None`. There is no cut if it has no such message."""
    reader = None
    for event, state in log:
        reader = reader or _Reader(state, message_id)
        reader.read(event)
    return None if reader is None else reader.cut()


class _Reader:
    """Follows a state as its log is replayed, one update at a time. A tools step has one for each call."""

    def __init__(self, state: ThreadState, message_id: str | None) -> None:
        self._state = state
        self._message_id = message_id
        self._values = state.schema.initial()
        self._moment = _Moment(omit(self._values, "messages"))
        self._unread_updates: list[JSON] = []
        state.on_update = self._unread_updates.append

        self._updates: list[Update] = []
        self._notes: list[tuple[int, NoteWritten]] = []
        self._notes_at_last_tool = 0
        self._requests: list[tuple[int, RequestTaken]] = []
        self._cancelled_turns: list[int] = []
        self._turns: dict[str | None, int] = {}
        self._moments_before: dict[str | None, _Moment] = {}
        self._history_on_arrival: list[BaseMessage] | None = None

    def read(self, event: Event) -> None:
        state = self._state
        match event:
            case NoteWritten():
                self._notes.append((state.turn_count, event))
            case RequestTaken():
                self._requests.append((state.turn_count, event))
                self._moment = self._moment._replace(request_count=len(self._requests))
            case Routed():
                self._moment = self._moment._replace(is_finished=event.next is None)
            case ToolStarted() | ToolEnded():
                self._notes_at_last_tool = len(self._notes)
            case StepEnded():
                self._catch_up(state.values, event.step, self._settled_note_count(event))
            case StateEdited():
                self._catch_up(state.values, None, len(self._notes))
            case RunCancelled():
                self._cancelled_turns.append(state.turn_count)
                self._catch_up(state.values, None, len(self._notes))

    def cut(self) -> Cut | None:
        # The results of an unfinished tools step count, as they do in `get_state`.
        results = self._state.progress.results
        finished = [results[call["id"]] for call in self._state.open_calls() if call["id"] in results]
        self._unread_updates += [result.output.update for result in finished]
        self._catch_up(self._state.current_values(), TOOLS, len(self._notes))

        if self._message_id is None:
            return self._cut_at(self._moment, self._values["messages"])
        history = self._history_on_arrival
        if history is None:
            return None
        index = [message.id for message in history].index(self._message_id)
        # A hook may have put the message in front of older ones, which are left out with it.
        moments = [self._moments_before[message.id] for message in history[index:]]
        return self._cut_at(min(moments, key=lambda moment: moment.update_count), history[:index])

    def _catch_up(self, values: JSON, step: Step | None, note_count: int) -> None:
        """Read the updates that have brought the state to `values`."""
        if step == TOOLS:
            self._moment = self._moment._replace(step_note_count=note_count)
        for update in self._unread_updates[:-1]:
            self._read_update(update, self._state.schema.apply(self._values, update, self._turns.keys()), step)
        if self._unread_updates:
            self._read_update(self._unread_updates[-1], values, step)
        self._unread_updates.clear()

        self._values = values
        self._moment = _Moment(
            values=omit(values, "messages"),
            turn=self._state.turn_count,
            update_count=len(self._updates),
            note_count=note_count,
            request_count=len(self._requests),
            cancel_count=len(self._cancelled_turns),
            is_finished=self._state.next_step is None,
        )

    def _read_update(self, update: JSON, values: JSON, step: Step | None) -> None:
        messages = update.get("messages", ())
        history = values["messages"]
        revision = None
        if any(isinstance(message, RemoveMessage) or message.id in self._turns for message in messages):
            revision = Change(update, self._values["messages"], history, step).revision()

        for message in messages:
            self._turns.setdefault(message.id, self._state.turn_count)
            self._moments_before.setdefault(message.id, self._moment)
        is_awaited = self._history_on_arrival is None and self._message_id in self._turns
        if is_awaited and any(message.id == self._message_id for message in history):
            self._history_on_arrival = history

        self._updates.append(Update(update, revision))
        self._values = values
        self._moment = self._moment._replace(values=omit(values, "messages"), update_count=len(self._updates))

    def _settled_note_count(self, event: StepEnded) -> int:
        """New input closes an open tools step only after the filters have seen it, and perhaps noted its text."""
        if event.step == TOOLS and event.next is None:
            return max(self._moment.note_count, self._notes_at_last_tool)
        return len(self._notes)

    def _cut_at(self, moment: _Moment, messages: list[BaseMessage]) -> Cut:
        last_turn = max([moment.turn, *(self._turns[message.id] for message in messages)])
        splits_an_update = any(self._moments_before[each.id].update_count >= moment.update_count for each in messages)

        def notes_between(start: int, end: int) -> list[NoteWritten]:
            return [note for turn, note in self._notes[start:end] if note.scope == "thread" or turn == last_turn]

        return Cut(
            messages=messages,
            turns=self._turns,
            last_turn=last_turn,
            values=moment.values,
            updates=self._updates[: moment.update_count],
            later_updates=self._updates[moment.update_count :],
            notes=notes_between(0, moment.note_count),
            step_notes=notes_between(moment.note_count, moment.step_note_count),
            requests=self._requests[: moment.request_count],
            cancelled_turns=self._cancelled_turns[: moment.cancel_count],
            is_finished=moment.is_finished and not splits_an_update,
            whole=self._state,
        )

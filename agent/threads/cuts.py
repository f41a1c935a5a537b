"""What a thread held just before one of its messages came.

Whatever was written later may quote that message: a summary, a note, any state key. So a cut is made in the log, and
not in the list of messages.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from toolcall import BaseMessage
from toolcall._internal.json import JSON

from .events import Event, NoteWritten, RequestTaken, Routed, StateEdited, StepEnded, ToolEnded
from .state import ThreadState
from .steps import TOOLS


@dataclass
class Cut:
    """A thread up to some point.

    Attributes:
        turns: For each message id, the number of the turn in which it came.
        values: The state, of which `messages` is not to be used.
        updates: The updates that made `values`, in order.
        notes: The writes of thread notes, in order.
        requests: Those that were taken, each with the number of its turn.
        is_finished: No run was under way.
        whole: The state of the whole thread, past the cut too.
    """

    messages: list[BaseMessage]
    turns: dict[str | None, int]
    values: JSON
    updates: list[JSON]
    notes: list[NoteWritten]
    requests: list[tuple[int, RequestTaken]]
    is_finished: bool
    whole: ThreadState


class _Moment(NamedTuple):
    """The thread between two updates. The counts are of the lists in `_Reader`."""

    values: JSON
    update_count: int
    note_count: int
    request_count: int
    is_finished: bool


def cut_before(log: Iterable[tuple[Event, ThreadState]], message_id: str | None) -> Cut | None:
    """Return the thread before a message, or all of it for `None`. There is no cut if it has no such message."""
    reader = _Reader(message_id)
    state = None
    for event, state in log:
        reader.read(event, state)
    if state is None:
        return None
    return reader.cut(state)


class _Reader:
    def __init__(self, message_id: str | None) -> None:
        self._message_id = message_id
        self._updates: list[JSON] = []
        self._notes: list[NoteWritten] = []
        self._notes_at_last_tool = 0
        self._requests: list[tuple[int, RequestTaken]] = []
        self._moment = _Moment({"messages": []}, 0, 0, 0, is_finished=True)
        self._turns: dict[str | None, int] = {}
        self._moments_before: dict[str | None, _Moment] = {}
        self._history_on_arrival: list[BaseMessage] | None = None

    def read(self, event: Event, state: ThreadState) -> None:
        state.on_update = self._updates.append
        match event:
            case NoteWritten(scope="thread"):
                self._notes.append(event)
            case RequestTaken():
                self._requests.append((state.turn_count, event))
                self._moment = self._moment._replace(request_count=len(self._requests))
            case Routed():
                self._moment = self._moment._replace(is_finished=event.next is None)
            case ToolEnded():
                self._notes_at_last_tool = len(self._notes)
            case StepEnded() | StateEdited():
                self._note_arrivals(state.values["messages"], state)
                self._moment = self._now(state, self._settled_note_count(event))

    def cut(self, state: ThreadState) -> Cut | None:
        # The results of an unfinished tools step count, as they do in `get_state`.
        results = state.progress.results
        self._updates += [results[call["id"]].output.update for call in state.open_calls() if call["id"] in results]
        values = state.current_values()
        self._note_arrivals(values["messages"], state)

        if self._message_id is None:
            return self._cut_at(self._now(state, len(self._notes))._replace(values=values), values["messages"], state)
        history = self._history_on_arrival
        if history is None:
            return None
        index = [message.id for message in history].index(self._message_id)
        # A hook may have put the message in front of older ones, which are left out with it.
        moments = [self._moments_before[message.id] for message in history[index:]]
        return self._cut_at(min(moments, key=lambda moment: moment.update_count), history[:index], state)

    def _note_arrivals(self, history: list[BaseMessage], state: ThreadState) -> None:
        for update in self._updates[self._moment.update_count :]:
            for message in update.get("messages", ()):
                self._turns.setdefault(message.id, state.turn_count)
                self._moments_before.setdefault(message.id, self._moment)
        is_awaited = self._history_on_arrival is None and self._message_id in self._turns
        if is_awaited and any(message.id == self._message_id for message in history):
            self._history_on_arrival = history

    def _settled_note_count(self, event: Event) -> int:
        """New input closes an open tools step only after the filters have seen it, and perhaps noted its text."""
        if isinstance(event, StepEnded) and event.step == TOOLS and event.next is None:
            return max(self._moment.note_count, self._notes_at_last_tool)
        return len(self._notes)

    def _now(self, state: ThreadState, note_count: int) -> _Moment:
        return _Moment(state.values, len(self._updates), note_count, len(self._requests), state.next_step is None)

    def _cut_at(self, moment: _Moment, messages: list[BaseMessage], whole: ThreadState) -> Cut:
        return Cut(
            messages=messages,
            turns=self._turns,
            values=moment.values,
            updates=self._updates[: moment.update_count],
            notes=self._notes[: moment.note_count],
            requests=self._requests[: moment.request_count],
            is_finished=moment.is_finished and len(messages) <= len(moment.values["messages"]),
            whole=whole,
        )

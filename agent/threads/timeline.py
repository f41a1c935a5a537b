"""A thread's log as a list of updates to its state, without its attempts and questions.

A cut is the start of such a list, and a fork writes that out again. So a fork can be cut wherever its source could.
"""

import re
from dataclasses import dataclass, field

from toolcall import BaseMessage, RemoveMessage
from toolcall._internal.json import JSON, omit

from .events import (
    CallFinished,
    Event,
    NoteWritten,
    RequestTaken,
    Routed,
    RunCancelled,
    StateEdited,
    StepEnded,
    ThreadForked,
    ToolEnded,
    ToolStarted,
)
from .revisions import Change, Revision
from .state import ThreadState
from .steps import INPUT, TOOLS, Step

# A limit in dollars stores what has been spent as text, under this key.
_LIMIT_KEY = "count"
_DECIMAL = re.compile(r"\d+(\.\d+)?(E[+-]\d+)?")


@dataclass
class Update:
    """One update of the state, which may be empty. A tools step has one for each call.

    Attributes:
        keys: The state after it, without `messages`.
        turn: The number of its turn.
        is_finished: No run was under way after it.
        notes: Those that were written on the way to it.
        requests: Those that were taken after it, and before the next.
        revision: What it did to earlier messages, unless it only appended.
        is_edit: It is no step's own, as with `update_state`.
        cancels: It ends its turn early.
    """

    values: JSON
    keys: JSON
    turn: int
    is_finished: bool
    notes: list[NoteWritten] = field(default_factory=list)
    requests: list[RequestTaken] = field(default_factory=list)
    revision: Revision | None = None
    is_edit: bool = False
    cancels: bool = False


def is_amount(note: NoteWritten) -> bool:
    """Return whether a note is a count, a cost or a flag, and so quotes no message."""
    if isinstance(note.value, str):
        # Any other text of digits may be a card's number.
        return note.key == _LIMIT_KEY and _DECIMAL.fullmatch(note.value) is not None
    return isinstance(note.value, int | float)


class Timeline:
    """Follows a state as its log is replayed.

    Attributes:
        updates: The first is empty, and stands for the thread before anything happened.
        arrivals: For each message id, the position of the update that brought it.
        history_on_arrival: The messages just after the one with `awaited_id` came.
    """

    def __init__(self, state: ThreadState, awaited_id: str | None) -> None:
        self._state = state
        self._awaited_id = awaited_id
        self._values = state.schema.initial()
        self.updates = [Update({}, omit(self._values, "messages"), turn=0, is_finished=True)]
        self.arrivals: dict[str | None, int] = {}
        self.history_on_arrival: list[BaseMessage] | None = None

        self._unread: list[JSON] = []
        state.on_update = self._unread.append
        # The notes that no update has taken yet, and how many there were at points of the current step.
        self._notes: list[NoteWritten] = []
        self._notes_at_last_tool = 0
        self._notes_at_result: dict[str, int] = {}
        self._previous: Event | None = None
        self._is_in_flat_copy = False

    @property
    def messages(self) -> list[BaseMessage]:
        """The conversation after the last update."""
        messages: list[BaseMessage] = self._values["messages"]
        return messages

    def read(self, event: Event) -> None:
        """Take an event that the state has just applied."""
        self._watch_for_flat_copy(event)
        values = self._state.values
        match event:
            case NoteWritten():
                self._notes.append(event)
            case RequestTaken():
                self.updates[-1].requests.append(event)
            case Routed():
                self.updates[-1].is_finished = event.next is None
            case ToolStarted() | ToolEnded():
                self._notes_at_last_tool = len(self._notes)
            case CallFinished():
                self._notes_at_result[event.call_id] = len(self._notes)
            case StepEnded() if event.step == TOOLS:
                # New input closes an open step only after the filters have seen it, and perhaps noted its text.
                note_count = self._notes_at_last_tool if event.next is None else len(self._notes)
                self._read_tools_step(list(event.call_ids), values, note_count)
            case StepEnded():
                self._read_step(values, event.step)
            case StateEdited():
                self._read_step(values, None)
                self.updates[-1].is_edit = True
            case RunCancelled():
                self._unread.append({})
                self._read_step(values, None)
                self.updates[-1].cancels = True

    def finish(self) -> None:
        """Take what follows the last step. The results of an unfinished one count, as they do in `get_state`."""
        if self._is_in_flat_copy:
            self._end_flat_copy()
        results = self._state.progress.results
        call_ids = [call["id"] for call in self._state.open_calls() if call["id"] in results]
        self._unread += [*(results[call_id].output.update for call_id in call_ids), {}]
        self._read_tools_step(call_ids, self._state.current_values(), len(self._notes))

    def _read_step(self, values: JSON, step: Step | None) -> None:
        """Read the updates that have brought the state to `values`."""
        first = len(self.updates)
        self._read_updates(values, step)
        self.updates[first].notes = self._take_notes(len(self._notes))

    def _read_tools_step(self, call_ids: list[str], values: JSON, note_count: int) -> None:
        """The log does not say which call a note is about, so it goes with the first result that it may be about.

        Amounts go before them all: a cut among the results keeps every call, and what those spent must stay counted.
        """
        ends = [self._notes_at_result.get(call_id, 0) for call_id in call_ids]
        notes = self._take_notes(note_count)
        texts = {(note.owner, note.key) for note in notes if not is_amount(note)}
        self._add_empty().notes = [note for note in notes if (note.owner, note.key) not in texts]

        first = len(self.updates)
        self._read_updates(values, TOOLS)
        result = 0
        for position, note in enumerate(notes):
            while result < len(ends) and position >= ends[result]:
                result += 1
            if (note.owner, note.key) in texts:
                self.updates[first + result].notes.append(note)

    def _take_notes(self, count: int) -> list[NoteWritten]:
        taken = self._notes[:count]
        del self._notes[:count]
        self._notes_at_last_tool = 0
        self._notes_at_result.clear()
        return taken

    def _read_updates(self, values: JSON, step: Step | None) -> None:
        *earlier, last = self._unread
        self._unread.clear()
        for update in earlier:
            self._add(update, self._state.schema.apply(self._values, update, self.arrivals.keys()), step)
        self._add(last, values, step)
        self.updates[-1].is_finished = self._state.next_step is None

    def _add(self, update: JSON, values: JSON, step: Step | None) -> None:
        messages = update.get("messages", ())
        history = values["messages"]
        added = Update(update, omit(values, "messages"), self._state.turn_count, self.updates[-1].is_finished)
        if self._revises(update):
            added.revision = Change(update, self.messages, history, step).revision()

        for message in messages:
            if not isinstance(message, RemoveMessage):
                self.arrivals.setdefault(message.id, len(self.updates))
        is_awaited = self.history_on_arrival is None and self._awaited_id in self.arrivals
        if is_awaited and any(message.id == self._awaited_id for message in history):
            self.history_on_arrival = history
        self.updates.append(added)
        self._values = values

    def _revises(self, update: JSON) -> bool:
        return any(isinstance(each, RemoveMessage) or each.id in self.arrivals for each in update.get("messages", ()))

    def _add_empty(self) -> Update:
        last = self.updates[-1]
        self.updates.append(Update({}, last.keys, last.turn, last.is_finished))
        return self.updates[-1]

    # A flat copy is how forks were first stored: inputs that hold all the messages, and then the keys and the notes.
    # A fork now begins with an edit.

    def _watch_for_flat_copy(self, event: Event) -> None:
        is_copied_input = isinstance(event, StepEnded) and event.step == INPUT and event.next is None
        if isinstance(self._previous, ThreadForked):
            self._is_in_flat_copy = is_copied_input
        self._previous = event
        if not self._is_in_flat_copy or is_copied_input or isinstance(event, NoteWritten | RequestTaken | RunCancelled):
            return
        if not isinstance(event, StateEdited) or self._revises(event.update):
            self._end_flat_copy()

    def _end_flat_copy(self) -> None:
        """Have the messages come last, so that a cut among them has the keys and the counts."""
        self._is_in_flat_copy = False
        was_cancelled = any(update.cancels and update.turn == self.updates[-1].turn for update in self.updates)
        for update in self.updates:
            update.requests = []
            update.cancels = False
        self._add_empty().notes = self._take_notes(len(self._notes))
        self.arrivals = dict.fromkeys(self.arrivals, len(self.updates))
        self._add_empty().cancels = was_cancelled

"""Following one turn of a thread, a poll at a time."""

from collections.abc import Sequence
from typing import Any

from toolcall._internal.runnable import Config

from ..errors import ThreadStoreError
from ..loop.definition import Definition
from ..loop.pausing import is_at_breakpoint
from ..loop.requests import request_id_in
from ..threads.access import Threads
from ..threads.events import CallFinished, Event, Paused, RequestTaken, Resumed, RunCancelled, StateEdited, StepEnded
from ..threads.interrupts import Interrupt
from ..threads.log import replay
from ..threads.requests import has_taken
from ..threads.savers.base import is_held
from ..threads.state import ThreadState
from ..threads.steps import INPUT
from ..threads.tail import ThreadGoneError
from .arguments import shown_question
from .cursors import Place, cursor_at, place_of
from .items import MODES, Items
from .stops import awaited_questions


class Follower:
    """Reads what a run does from its thread's log. The arguments are those of `Agent.follow`. Only `poll` does I/O.

    Attributes:
        has_ended: No later poll will return anything.
        event_count: How many events the polls have read, of which some make no item.
    """

    def __init__(
        self,
        agent: Definition,
        threads: Threads,
        config: Config,
        stream_mode: str | Sequence[str] = "updates",
        after: str | None = None,
    ) -> None:
        self.threads = threads
        self.has_ended = False
        self.event_count = 0
        self._agent = agent
        self._saver, self._thread_id = threads.locate(config)
        self._request_id = request_id_in(config)
        self._names_modes = not isinstance(stream_mode, str)
        self._modes = [stream_mode] if isinstance(stream_mode, str) else list(stream_mode)
        for mode in self._modes:
            if mode not in MODES:
                raise ValueError(f"A log has no stream_mode {mode!r}. Use one or a list of: {', '.join(MODES)}.")

        self._cursor = after
        self._cursor_place = None if after is None else place_of(after)
        self._last_place = self._cursor_place
        self._turn = 1
        self._is_open = False
        # Kept here, so that a poll that raises loses nothing.
        self._ready: list[tuple[Any, ...]] = []

    def poll(self, run_has_stopped: bool = False) -> list[tuple[Any, ...]]:
        """Return the items that are new, each with its cursor in front. This blocks, but never waits for the run.

        Args:
            run_has_stopped: The caller knows that whoever holds the thread now is not the run that it follows.
        """
        if not self._is_open:
            self._open()
        self._catch_up()
        # A run lets go of its thread last, so that whoever sees the end can send the next input at once.
        while not self.has_ended and self._may_have_stopped():
            if not run_has_stopped and is_held(self._saver, self._thread_id):
                break
            if not self._catch_up():
                self._report_pause()
                self.has_ended = True
        ready = self._ready
        self._ready = []
        return ready

    # Finding the start

    def _open(self) -> None:
        if self._cursor is None and self._request_id is None:
            self._turn = max(1, self.threads.read(self._thread_id).turn_count)
        self._rewind(uses_snapshot=True)
        self._catch_up()
        if self._cursor is not None and not self._has_begun:
            raise self._foreign_cursor_error()
        self._is_open = True

    def _rewind(self, uses_snapshot: bool) -> None:
        """Go back to the thread's snapshot if that is before the start, or else to its first event."""
        bookmark = self.threads.at_snapshot(self._thread_id) if uses_snapshot else None
        if bookmark is None or self._is_past_start(bookmark.state, bookmark.tail.position):
            bookmark = self.threads.at_beginning(self._thread_id)
        self._state, self._codec, self._tail = bookmark
        self._is_from_snapshot = self._tail.position > 0
        self._items = Items(self._agent, self._state)
        self._has_begun = False
        self._questions: tuple[Interrupt, ...] = ()
        self._is_at_breakpoint = False
        # Where the item goes if the run turns out to have paused. It does not depend on when that is found out.
        self._pause_place: Place | None = None

    def _is_past_start(self, state: ThreadState, event_count: int) -> bool:
        if self._cursor_place is not None:
            return event_count > self._cursor_place.position
        if self._request_id is not None:
            return has_taken(state, self._request_id)
        return state.turn_count >= self._turn

    def _begin(self) -> None:
        if self._cursor_place is not None and cursor_at(self._cursor_place, self._state) != self._cursor:
            raise self._foreign_cursor_error()
        self._has_begun = True

    def _foreign_cursor_error(self) -> ValueError:
        return ValueError(
            f"The cursor {self._cursor!r} is not from the thread {self._thread_id!r:.100}, or that thread has been "
            "deleted since. Follow it again without after=."
        )

    # Reading on

    def _catch_up(self) -> bool:
        """Take the new events, and return whether there were any."""
        if self.has_ended:
            return False
        start = self._tail.position
        try:
            texts = self._tail.read()
        except ThreadGoneError:
            if self._has_begun:
                raise ValueError(f"The thread {self._thread_id!r:.100} was deleted while it was followed.") from None
            self._turn = 1
            return self._read_whole_log()

        self.event_count += len(texts)
        try:
            for position, event in enumerate(replay(texts, self._codec, self._state), start):
                self._take(event, position)
                if self.has_ended:
                    break
        except ThreadStoreError:
            if self._is_from_snapshot:  # An event may name a message that the snapshot has let go.
                return self._read_whole_log()
            self._rewind(uses_snapshot=False)  # So that no later poll steps over the damage.
            raise
        return bool(texts)

    def _read_whole_log(self) -> bool:
        self._rewind(uses_snapshot=False)
        return self._catch_up()

    def _take(self, event: Event, position: int) -> None:
        if self._has_begun:
            self._look_for_end(event)
        elif self._is_past_start(self._state, position + 1):
            self._begin()
        items = self._items.of(event)
        if self.has_ended or not self._has_begun:
            return

        for number, (mode, item) in enumerate(items):
            self._add(Place(position, number), mode, item)
        self._questions = tuple(shown_question(self._state, asked) for asked in awaited_questions(self._state))
        self._is_at_breakpoint = is_at_breakpoint(self._state, self._agent.interrupt_after)
        if isinstance(event, Paused | CallFinished | RequestTaken) and not self._closes_step(event):
            self._pause_place = Place(position, len(items))

    def _add(self, place: Place, mode: str, item: Any) -> None:
        if mode not in self._modes or (self._last_place is not None and place <= self._last_place):
            return
        self._last_place = place
        cursor = cursor_at(place, self._state)
        self._ready.append((cursor, mode, item) if self._names_modes else (cursor, item))

    # Finding the end

    def _may_have_stopped(self) -> bool:
        return self._has_begun and (self._state.next_step is None or bool(self._questions) or self._is_at_breakpoint)

    def _look_for_end(self, event: Event) -> None:
        """An event that only a later caller writes shows that the run had stopped before it."""
        if isinstance(event, Resumed | StateEdited | RequestTaken):
            had_stopped = bool(self._questions) or (self._is_at_breakpoint and isinstance(event, RequestTaken))
            self._report_pause()
            # What comes next belongs to another request.
            self.has_ended = had_stopped and self._request_id is not None
        elif self._closes_step(event):
            self._report_pause()
            self.has_ended = isinstance(event, StepEnded) and event.step == INPUT

    def _closes_step(self, event: Event) -> bool:
        """Return whether an event ends a step, or gives up a call that waits, as a new message does."""
        if isinstance(event, CallFinished):
            return self._state.progress.is_waiting(event.call_id)
        return isinstance(event, StepEnded | RunCancelled)

    def _report_pause(self) -> None:
        if self._questions and self._pause_place is not None:
            self._add(self._pause_place, "updates", {"__interrupt__": self._questions})
        self._pause_place = None

"""Asking a run to stop, from any process.

Only the run that holds a thread can write to its log, so the request is stored beside the log. It names one turn of
one thread: it outlives a worker that dies, and can never stop a later turn.
"""

from functools import partial

from toolcall._internal.mode import Mode

from .log import uninterrupted
from .savers.base import Saver, is_cancel_requested, request_cancel, starter_of
from .state import ThreadState


def ask_to_cancel(saver: Saver, thread_id: str, state: ThreadState) -> None:
    """Store a request to cancel the turn that `state` is in."""
    request_cancel(saver, thread_id, _turn_of(state))


class CancelWatch:
    """Tells a run, and its sub-agents, whether its turn is to be cancelled."""

    def __init__(self, saver: Saver, thread_id: str, state: ThreadState) -> None:
        self._saver = saver
        self._thread_id = thread_id
        self._state = state
        self._seen_turn: str | None = None

    @property
    def has_seen_request(self) -> bool:
        """Whether a check has found a request for the present turn."""
        return self._seen_turn is not None and self._seen_turn == _turn_of(self._state)

    async def check(self, mode: Mode) -> bool:
        """Look for a request for the present turn, and return whether there is one."""
        if self.has_seen_request:
            return True
        turn = _turn_of(self._state)
        read = partial(is_cancel_requested, self._saver, self._thread_id, turn)
        in_place = mode.blocking or not self._saver.waits_on_io
        if await uninterrupted(read, in_place, starter_of(self._saver)):
            self._seen_turn = turn
        return self.has_seen_request


def _turn_of(state: ThreadState) -> str:
    return state.derive("turn", state.turn_count)

"""Telling from a thread's state whether its run had reason to stop. A log does not say where one run ends."""

from ..threads.interrupts import Interrupt
from ..threads.state import ThreadState


def awaited_questions(state: ThreadState) -> tuple[Interrupt, ...]:
    """Return the pending questions, unless a call beside them is running, has failed or has lost its worker."""
    progress = state.progress
    if not progress.pending:
        return ()
    for call in state.open_calls():
        call_id = call["id"]
        has_result = call_id in progress.results
        if progress.is_waiting(call_id):
            if has_result:  # It has been given up, so the turn is ending.
                return ()
        elif not has_result and (call_id in progress.attempts or call_id in progress.waiting):
            return ()
    return tuple(progress.pending.values())


def has_ended_or_paused(state: ThreadState) -> bool:
    """Return whether no run is due. A pending question is not enough: a call beside it may have lost its worker."""
    return state.next_step is None or bool(awaited_questions(state))

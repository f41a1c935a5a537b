"""Where a thread stands, in one word."""

import json
from collections.abc import Iterable
from enum import StrEnum

from .codec import Codec
from .events import Routed, StepEnded, event_from_json
from .schema import StateSchema
from .state import ThreadState


class ThreadStatus(StrEnum):
    """What a thread's log says of its latest turn. Each member equals its name in lower case.

    Attributes:
        FINISHED: There is nothing more to run.
        PAUSED: A question waits for its answer.
        UNFINISHED: There is a next step. A run is at work on it, or has failed, died or stopped at a breakpoint.
        CANCELLED: The turn was cancelled.
    """

    FINISHED = "finished"
    PAUSED = "paused"
    UNFINISHED = "unfinished"
    CANCELLED = "cancelled"


def status_of(state: ThreadState) -> ThreadStatus:
    """Return the status of a thread in this state."""
    if state.progress.pending:
        return ThreadStatus.PAUSED
    if state.next_step is not None:
        return ThreadStatus.UNFINISHED
    if state.is_cancelled:
        return ThreadStatus.CANCELLED
    return ThreadStatus.FINISHED


def status_of_log(texts: Iterable[str]) -> ThreadStatus:
    """Return the status after stored events, without the agent that wrote them. A damaged log is unfinished."""
    codec = Codec({})
    state = ThreadState(StateSchema())
    try:
        for text in texts:
            state.apply(event_from_json(codec.read(text)))
    except Exception:  # Whoever opens the thread is told what is wrong.
        return ThreadStatus.UNFINISHED
    return status_of(state)


def status_by_last_event(text: str) -> ThreadStatus | None:
    """Return the status of a log that ends with this event, or `None` if that depends on the events before it."""
    try:
        fields = json.loads(text)
        if fields["event"] not in (StepEnded.kind, Routed.kind):
            return None
        return ThreadStatus.FINISHED if fields["next"] is None else ThreadStatus.UNFINISHED
    except (ValueError, TypeError, LookupError, RecursionError):
        return None

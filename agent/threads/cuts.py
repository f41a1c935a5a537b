"""What a thread held just before one of its messages came.

Whatever was written later may quote that message: a summary, a note, any state key. So a cut is made in the log, and
not in the list of messages.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from toolcall import BaseMessage

from .events import Event
from .state import ThreadState
from .timeline import Timeline, Update


@dataclass
class Cut:
    """A thread up to some point.

    Attributes:
        updates: Those that led there. There is at least one.
        later_updates: Those that are left out.
        arrivals: For each message id, the position of the update that brought it.
        whole: The state of the whole thread, past the cut too.
    """

    messages: list[BaseMessage]
    updates: list[Update]
    later_updates: list[Update]
    arrivals: dict[str | None, int]
    whole: ThreadState


def cut_before(log: Iterable[tuple[Event, ThreadState]], message_id: str | None) -> Cut | None:
    """Return the thread before a message, or all of it for `None`. There is no cut if it has no such message."""
    timeline = None
    for event, state in log:
        timeline = timeline or Timeline(state, message_id)
        timeline.read(event)
    if timeline is None:
        return None
    timeline.finish()
    updates = timeline.updates
    arrivals = timeline.arrivals
    if message_id is None:
        return Cut(timeline.messages, updates, [], arrivals, state)

    history = timeline.history_on_arrival
    if history is None:
        return None
    index = [message.id for message in history].index(message_id)
    # A hook may have put the message in front of older ones, which are left out with it.
    end = min(arrivals[message.id] for message in history[index:])
    kept = updates[:end]
    last_arrival = max((arrivals[message.id] for message in history[:index]), default=0)
    if last_arrival >= end:  # The cut is inside an update, of which it keeps only some messages.
        kept.append(Update({}, kept[-1].keys, updates[last_arrival].turn, is_finished=False))
    return Cut(history[:index], kept, updates[end:], arrivals, state)

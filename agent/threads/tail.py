"""Reading a thread's log as it grows, at the cost of only the events that are new."""

from typing import NamedTuple

from .codec import Codec
from .savers.base import Saver, pick_events, read_tail
from .state import ThreadState


class ThreadGoneError(Exception):
    """The thread that was being read has been deleted, and perhaps made again."""


class LogTail:
    """A reader's place in a log. It takes no lock on the thread.

    Attributes:
        position: How many events are behind it.
    """

    def __init__(self, saver: Saver, thread_id: str, position: int = 0, first_event: str | None = None) -> None:
        self.position = position
        self._saver = saver
        self._thread_id = thread_id
        self._first_event = first_event

    def read(self) -> list[str]:
        """Return the stored texts of the events that are new. Raises `ThreadGoneError`."""
        texts = read_tail(self._saver, self._thread_id, self.position)
        if self.position:
            # The first event has a random seed, so no later thread with this id has the same one.
            if pick_events(self._saver, self._thread_id, [0]) != [self._first_event]:
                raise ThreadGoneError
        elif texts:
            self._first_event = texts[0]
        self.position += len(texts)
        return texts


class Bookmark(NamedTuple):
    """A thread as of some event, and what is needed to read on from there."""

    state: ThreadState
    codec: Codec
    tail: LogTail

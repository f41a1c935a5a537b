"""What a model has learned from its provider's refusals."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from .._internal.json import dumps, leaves
from ..wire.refusals.lessons import Lesson, Reach
from ..wire.transport import Recording

_ABOUT_REASONING = re.compile("think|reason", re.IGNORECASE)


class _Entry(NamedTuple):
    """A lesson, and how a call must ask for reasoning for it to hold. `None` stands for any way."""

    lesson: Lesson
    reasoning: str | None


# A set that keeps its order. Adding to a dict and copying one are atomic, so threads need no lock.
_Entries = dict[_Entry, None]


class Memory:
    """The lessons that a model and its bound copies share.

    Inside a recording a model starts with none, and what it learns there stays there. So a fixture holds every
    refusal that its requests depend on, whichever tests ran before it.
    """

    def __init__(self) -> None:
        self._live: _Entries = {}

    def recall(self, options: Mapping[str, Any], recording: Recording | None) -> list[Lesson]:
        """Return the lessons that hold for a call with `options`, oldest first."""
        entries = self._entries(recording).copy()
        if not entries:
            return []
        reasoning = _reasoning_of(options)
        return [entry.lesson for entry in entries if entry.reasoning in (None, reasoning)]

    def keep(self, lessons: Iterable[Lesson], options: Mapping[str, Any], recording: Recording | None) -> None:
        """Remember the lessons that made a call with `options` acceptable."""
        for lesson in lessons:
            if lesson.reach is Reach.EVERY_CALL:
                self._entries(recording).setdefault(_Entry(lesson, None))
            elif lesson.reach is Reach.SAME_REASONING:
                self._entries(recording).setdefault(_Entry(lesson, _reasoning_of(options)))

    def _entries(self, recording: Recording | None) -> _Entries:
        if recording is None:
            return self._live
        return _in_recordings.setdefault(recording, {}).setdefault(self, {})


_in_recordings: WeakKeyDictionary[Recording, dict[Memory, _Entries]] = WeakKeyDictionary()


def _reasoning_of(options: Mapping[str, Any]) -> str:
    """Return a text that is the same for two calls if they ask for reasoning in the same way."""
    effort = options.get("reasoning_effort")
    if effort not in (None, "none"):
        effort = "some"
    own_switches = []
    for path, value in leaves(options.get("extra_body") or {}).items():
        if _ABOUT_REASONING.search(dumps(path)):
            own_switches.append((path, value))
    return dumps([effort, own_switches])

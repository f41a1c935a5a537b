"""Where an item is in a thread's log, and the text that a client keeps to carry on from there."""

import re
from typing import NamedTuple

from ..threads.state import ThreadState

_CURSOR = re.compile(r"([0-9]{1,18})-([0-9]{1,9})-[0-9a-f]{16}")


class Place(NamedTuple):
    """An event's position, and which of that event's items. It is the same whichever modes a reader asks for."""

    position: int
    number: int


def cursor_at(place: Place, state: ThreadState) -> str:
    """Return the cursor of a place. It fits no other thread, nor a later one with the same id."""
    check = state.derive("cursor", *place)[:16]
    return f"{place.position}-{place.number}-{check}"


def place_of(cursor: object) -> Place:
    """Return the place that a cursor names, in whichever thread it is from."""
    match = _CURSOR.fullmatch(cursor) if isinstance(cursor, str) else None
    if match is None:
        raise ValueError(f"after must be a cursor that follow has yielded, or None; not {cursor!r:.80}.")
    return Place(int(match[1]), int(match[2]))

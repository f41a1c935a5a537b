"""What a search of threads asks for and what it finds, on any saver."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from toolcall._internal.json import JSON

from ..metadata import as_json, terms_of
from ..status import ThreadStatus
from .keys import thread_key

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_CURSOR = re.compile(r"([0-9]{1,18})-([0-9a-f]{32})")


@dataclass(frozen=True)
class ThreadSummary:
    """A thread, as `search_threads` lists it.

    Attributes:
        created_at: When it was first written, in UTC.
        updated_at: When a run or an update last began to write to it, or changed its status.
        metadata: The `config["metadata"]` of its runs, merged by key.
    """

    thread_id: str
    created_at: datetime
    updated_at: datetime
    status: ThreadStatus
    metadata: JSON

    @property
    def cursor(self) -> str:
        """An opaque text, safe in a URL, that `after=` takes in place of this entry."""
        updated_at = (self.updated_at - _EPOCH) // _MICROSECOND
        return f"{updated_at}-{thread_key(self.thread_id)}"


class Revision(NamedTuple):
    """A change to a thread's summary, which also makes it the newest. `metadata` is merged into what it has."""

    status: ThreadStatus
    metadata: JSON


class Place(NamedTuple):
    """Where a thread comes in a search, the greatest first. The key breaks a tie."""

    updated_at: int
    key: str


@dataclass(frozen=True)
class Search:
    """The arguments of `search_threads`, once they have been checked. A thread must have all the `terms`."""

    prefix: str
    terms: list[str]
    limit: int
    after: Place | None

    @classmethod
    def of(
        cls, prefix: str | None, metadata: Mapping[str, Any] | None, limit: int, after: ThreadSummary | str | None
    ) -> Self:
        """Check the arguments. A filter that cannot be applied is an error, since without it more would match."""
        if not isinstance(prefix, str | None):
            raise TypeError(f"prefix is the start of a thread's id, as a string; not {prefix!r:.80}.")
        if not isinstance(limit, int) or isinstance(limit, bool):
            raise TypeError(f"limit is the size of a page, as an int; not {limit!r:.80}.")
        if limit < 1:
            raise ValueError(f"limit must be at least 1, not {limit}.")
        return cls(prefix or "", _wanted_terms(metadata), limit, _place_of(after))


def now() -> int:
    """Return the time as it is stored: in microseconds since 1970."""
    return time.time_ns() // 1000


def as_datetime(stored: int) -> datetime:
    """Return a stored time."""
    return _EPOCH + stored * _MICROSECOND


def _wanted_terms(metadata: Mapping[str, Any] | None) -> list[str]:
    if metadata is None:
        return []
    if not isinstance(metadata, Mapping):
        raise TypeError(f'metadata is a dict of the values to match, as in {{"user": "ada"}}; not {metadata!r:.80}.')
    try:
        return terms_of(as_json(metadata))
    except ValueError as error:
        raise TypeError(f"Threads keep only metadata that is JSON, so this could match none: {error}.") from error


def _place_of(after: ThreadSummary | str | None) -> Place | None:
    if after is None:
        return None
    cursor = after.cursor if isinstance(after, ThreadSummary) else after
    advice = "Pass the last entry of the page before, or its .cursor."
    if not isinstance(cursor, str):
        raise TypeError(f"after cannot be a {type(after).__name__}. {advice}")
    parts = _CURSOR.fullmatch(cursor)
    if parts is None:
        raise ValueError(f"{cursor!r:.80} is not a cursor. {advice}")
    return Place(int(parts[1]), parts[2])

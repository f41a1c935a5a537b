"""Writing the row that sums a thread up, and the terms of its metadata."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from toolcall._internal.json import JSON

from ...errors import DamagedDataError
from ..metadata import decode, encode, terms_of
from ..status import ThreadStatus
from .keys import ID_START_BYTES, id_bytes, thread_key
from .search import Revision, now
from .tables import Query, marks

# A thread never moves back in the order, even if a clock does. So paging never meets it twice.
_ON_CONFLICT = (
    "ON CONFLICT (thread) DO UPDATE SET status = excluded.status, event_count = excluded.event_count, updated_at ="
    " CASE WHEN excluded.updated_at > kept.updated_at THEN excluded.updated_at ELSE kept.updated_at + 1 END"
)
_NO_METADATA = encode({})
# Well within every database's limit on parameters.
_TERMS_AT_ONCE = 300


class Progress(NamedTuple):
    """How far a thread had come at a time."""

    thread_id: str
    at: int
    status: ThreadStatus
    event_count: int


def count_more_events(query: Query, key: str, position: int, event_count: int) -> bool:
    """Raise a summary's count, if it is `position`, and return whether it was. This touches no index."""
    statement = "UPDATE toolcall_summaries SET event_count = ? WHERE thread = ? AND event_count = ? RETURNING 1"
    return bool(query(statement, event_count, key, position))


def revise(query: Query, thread_id: str, event_count: int, revision: Revision) -> None:
    """Bring a thread's summary up to date. The caller has locked its row in `toolcall_threads`."""
    key = thread_key(thread_id)
    query("DELETE FROM toolcall_outdated WHERE thread = ?", key)
    [(_, updated_at, stored)] = _upsert(query, [Progress(thread_id, now(), revision.status, event_count)])
    metadata = read_metadata(stored) | revision.metadata
    if encode(metadata) != stored:
        _replace_metadata(query, key, updated_at, metadata)
    elif metadata:
        _move_terms(query, key, updated_at)


def note_progress(query: Query, threads: Sequence[Progress]) -> None:
    """Bring many summaries up to date, leaving their metadata as it is. The caller has locked as for `revise`."""
    if not threads:
        return
    for key, updated_at, stored in _upsert(query, threads):
        if stored != _NO_METADATA:
            _move_terms(query, key, updated_at)


def read_metadata(stored: bytes) -> JSON:
    """Return the metadata in a summary."""
    try:
        return {**decode(stored)}
    except (ValueError, TypeError) as error:
        raise DamagedDataError(f"A thread's metadata is damaged: {error}") from error


def _upsert(query: Query, threads: Sequence[Progress]) -> list[Any]:
    rows = ", ".join([f"({marks(8)})"] * len(threads))
    values = [value for thread in threads for value in _new_row(thread)]
    insert = f"INSERT INTO toolcall_summaries AS kept VALUES {rows}"
    return query(f"{insert} {_ON_CONFLICT} RETURNING thread, updated_at, metadata", *values)


def _new_row(thread: Progress) -> tuple[object, ...]:
    key = thread_key(thread.thread_id)
    whole_id = id_bytes(thread.thread_id)
    id_start = whole_id[:ID_START_BYTES]
    return key, whole_id, id_start, thread.at, thread.at, thread.status.value, thread.event_count, _NO_METADATA


def _move_terms(query: Query, key: str, updated_at: int) -> None:
    query("UPDATE toolcall_terms SET updated_at = ? WHERE thread = ?", updated_at, key)


def _replace_metadata(query: Query, key: str, updated_at: int, metadata: JSON) -> None:
    query("UPDATE toolcall_summaries SET metadata = ? WHERE thread = ?", encode(metadata), key)
    query("DELETE FROM toolcall_terms WHERE thread = ?", key)
    terms = terms_of(metadata)
    for start in range(0, len(terms), _TERMS_AT_ONCE):
        batch = terms[start : start + _TERMS_AT_ONCE]
        rows = ", ".join(["(?, ?, ?)"] * len(batch))
        values = [value for term in batch for value in (key, term, updated_at)]
        query(f"INSERT INTO toolcall_terms VALUES {rows}", *values)

"""Finding a page of threads in a database.

Theory of operation: a search can start from several indexes, its *routes*: the threads with one of its terms, those
whose ids have its prefix, or all threads. Which is best depends on the data. A rare prefix is quickest by id, and one
that nearly every thread has is quickest by time. A planner can only guess, so each route is tried on a budget of
entries, which grows until one of them gives the page. The work is then within a constant factor of the best route's.

Each page comes from one statement, so it is true of one moment.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...errors import ThreadStoreError
from ..status import ThreadStatus
from .keys import ID_START_BYTES, id_bytes, id_from_bytes
from .search import Place, Search, ThreadSummary, as_datetime
from .sql_summaries import read_metadata
from .tables import Query, marks

_NEWEST_FIRST = "ORDER BY updated_at DESC, thread DESC"
_NO_LIMIT = 2**62
_BEFORE_ALL = Place(_NO_LIMIT, "")
_BUDGET_GROWTH = 4


class _Sql(NamedTuple):
    """A part of a statement, and its parameters."""

    text: str
    values: tuple[object, ...] = ()


@dataclass(frozen=True)
class _Route:
    """One way to the threads that a search wants.

    Attributes:
        entries: Selects from one index, in that index's order.
        is_newest_first: That order is the page's, so the first entries that match are the page.
        checks: The rest of the search, as conditions on an `entry`.
    """

    entries: _Sql
    is_newest_first: bool
    checks: list[_Sql]


def find_page(query: Query, search: Search) -> list[ThreadSummary]:
    """Return the page that `search` asks for."""
    limit = min(search.limit, _NO_LIMIT)
    routes = _routes(search)
    if len(routes) == 1:  # It has no checks, so each of its entries matches.
        return _read_page(query, routes[0], limit, limit)

    budget = limit
    while True:
        budget = min(budget * _BUDGET_GROWTH, _NO_LIMIT)
        for route in routes:
            if _ends_within(query, route, budget):
                return _read_page(query, route, _NO_LIMIT, limit)
        for route in routes:
            if route.is_newest_first:
                page = _read_page(query, route, budget, limit)
                if len(page) == limit:
                    return page


def _routes(search: Search) -> list[_Route]:
    is_after = _Sql("(updated_at, thread) < (?, ?)", search.after or _BEFORE_ALL)
    prefix = id_bytes(search.prefix)
    prefix_checks = [_has_prefix(prefix)] if prefix else []

    routes = []
    for term in search.terms:
        with_term = _select("thread, updated_at FROM toolcall_terms", [_Sql("term = ?", (term,)), is_after])
        other_terms = [other for other in search.terms if other != term]
        routes.append(_Route(with_term, True, _has_terms(other_terms) + prefix_checks))

    summaries = "thread, updated_at, id_start FROM toolcall_summaries"
    if not prefix:
        return routes or [_Route(_select(summaries, [is_after]), True, [])]

    id_start = prefix[:ID_START_BYTES]
    starts_alike = _Sql("id_start >= ? AND id_start < ?", (id_start, id_start + b"\xff"))  # No text has that byte.
    rest_of_prefix = prefix_checks if len(prefix) > ID_START_BYTES else []
    if not routes:
        routes.append(_Route(_select(summaries, [is_after]), True, [starts_alike, *rest_of_prefix]))
    by_id = _select(summaries, [starts_alike], "ORDER BY id_start")
    return [*routes, _Route(by_id, False, [is_after, *rest_of_prefix, *_has_terms(search.terms)])]


def _has_prefix(prefix: bytes) -> _Sql:
    start_of_id = f"SELECT substr(id, 1, {len(prefix)}) FROM toolcall_summaries WHERE thread = entry.thread"
    return _Sql(f"({start_of_id}) = ?", (prefix,))


def _has_terms(terms: Sequence[str]) -> list[_Sql]:
    if not terms:
        return []
    # With a bare `term`, a planner might read all the threads that have it, for each entry.
    found = f"SELECT count(*) FROM toolcall_terms WHERE thread = entry.thread AND term || '' IN ({marks(len(terms))})"
    return [_Sql(f"({found}) = {len(terms)}", tuple(terms))]


def _select(source: str, conditions: Iterable[_Sql], order: str = _NEWEST_FIRST) -> _Sql:
    where = _all_of(conditions)
    return _Sql(f"SELECT {source} WHERE {where.text} {order}", where.values)


def _all_of(conditions: Iterable[_Sql]) -> _Sql:
    texts = []
    values: list[object] = []
    for condition in conditions:
        texts.append(condition.text)
        values += condition.values
    return _Sql(" AND ".join(texts) or "TRUE", tuple(values))


def _ends_within(query: Query, route: _Route, budget: int) -> bool:
    return not query(f"{route.entries.text} LIMIT 1 OFFSET ?", *route.entries.values, budget)


def _read_page(query: Query, route: _Route, budget: int, limit: int) -> list[ThreadSummary]:
    """Return the newest `limit` threads that match, among a route's first `budget` entries."""
    checks = _all_of(route.checks)
    # The inner limit also keeps a planner from moving the checks inside, and so to another index.
    keys = f"SELECT thread FROM ({route.entries.text} LIMIT ?) AS entry WHERE {checks.text} {_NEWEST_FIRST} LIMIT ?"
    columns = "id, created_at, updated_at, status, metadata"
    statement = f"SELECT {columns} FROM toolcall_summaries WHERE thread IN ({keys}) {_NEWEST_FIRST}"
    rows = query(statement, *route.entries.values, budget, *checks.values, limit)
    return [_summary_from(row) for row in rows]


def _summary_from(row: Sequence[Any]) -> ThreadSummary:
    stored_id, created_at, updated_at, status, metadata = row
    try:
        return ThreadSummary(
            thread_id=id_from_bytes(stored_id),
            created_at=as_datetime(created_at),
            updated_at=as_datetime(updated_at),
            status=ThreadStatus(status),
            metadata=read_metadata(metadata),
        )
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise ThreadStoreError(f"The summary of the thread {stored_id!r:.100} is damaged: {error}") from error

"""Big databases, and a count of the work that a database does."""

import runpy
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from toolcall.agent import SqliteSaver

ROOT = Path(__file__).parents[4]
benchmark = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/search.py")))

_ROWS_READ = (
    "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class"
    " WHERE relnamespace = current_schema()::regnamespace"
)


@contextmanager
def counting(saver):
    """Counts `statements`, the `most rows` that one gave, and `work`: SQLite's instructions, or PostgreSQL's rows."""
    counts = Counter()
    transaction = saver._transaction
    count_work = _instructions if isinstance(saver, SqliteSaver) else _rows_read

    @contextmanager
    def counted_transaction(write):
        def counted_query(*arguments):
            rows = query(*arguments)
            counts["statements"] += 1
            counts["most rows"] = max(counts["most rows"], len(rows))
            return rows

        with transaction(write) as query, count_work(query, counts):
            yield counted_query

    with patch.object(saver, "_transaction", counted_transaction):
        yield counts


@contextmanager
def _instructions(query, counts):
    (connection,) = query.args
    connection.set_progress_handler(lambda: counts.update(work=10), 10)
    yield
    connection.set_progress_handler(None, 0)


@contextmanager
def _rows_read(query, counts):
    [(before,)] = query(_ROWS_READ)
    yield
    [(after,)] = query(_ROWS_READ)
    counts["work"] += int(after - before)

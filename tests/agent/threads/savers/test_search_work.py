"""What a page and a step cost, counted in the database's own work."""

from toolcall.agent import ThreadStatus
from toolcall.agent.middleware import before_model
from toolcall.agent.threads.savers.base import hold_thread
from toolcall.agent.threads.savers.search import Revision

from ...kit import CONFIG, GO, Bank, build, call, opened
from ..databases import sql
from .work import benchmark, counting

THREADS = 2000


def test_a_page_reads_a_small_part_of_the_threads(database):
    benchmark.fill_version_1(database, THREADS)
    with opened(database) as saver:
        saver.search_threads()
        with counting(saver) as tied:  # The threads of an upgrade all have the same time.
            saver.search_threads(limit=2, after=f"{saver.search_threads(limit=1)[0].cursor[:-32]}1{'0' * 31}")
        benchmark.add_metadata(database, THREADS)
        searches = benchmark.searches(saver, THREADS)
        # This one has to read all of the former tenant's threads.
        del searches["prefix of the oldest 5%"]

        for refresh in ("VACUUM", "ANALYZE"):  # A planner chooses differently with statistics and without.
            for table in ("toolcall_summaries", "toolcall_terms"):
                sql(database, f"{refresh} {table}" if database.startswith("postgres") else refresh)
            with counting(saver) as whole:
                assert len(saver.search_threads(limit=THREADS)) == THREADS
            assert tied["work"] < whole["work"] / 10
            for name, arguments in searches.items():
                with counting(saver) as page:
                    assert len(saver.search_threads(limit=2, **arguments)) == 2
                assert page["work"] < whole["work"] / 10, name


def test_the_summary_moves_only_as_a_run_starts_and_stops(database):
    with opened(database) as saver:
        times = []

        @before_model
        def look(state, runtime):
            times.append(saver.search_threads()[0].updated_at)

        replies = [[call(name)] for name in "abc"]
        build(Bank().tools, *replies, saver=saver, middleware=[look]).invoke(GO, CONFIG)
        assert len(times) == 4
        assert min(times) == max(times) < saver.search_threads()[0].updated_at


def test_a_write_within_a_run_adds_one_statement_to_its_events(database):
    with opened(database) as saver, hold_thread(saver, "t") as append:
        append(0, ["{}"], Revision(ThreadStatus.UNFINISHED, {"user": "ada"}))
        with counting(saver) as counts:
            append(1, ["{}"])
    checks_of_the_hold = 1 if database.startswith("postgres") else 0
    assert counts["statements"] == 2 + checks_of_the_hold
    assert sql(database, "SELECT * FROM toolcall_outdated") == []

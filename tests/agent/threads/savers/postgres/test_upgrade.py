"""Upgrading the tables through a pooler, and over a connection that may not."""

from pathlib import Path

import pytest

from toolcall.agent import PostgresSaver, ThreadStoreError

from ...databases import load, sql

VERSION_1 = (Path(__file__).parents[2] / "format-1-later.sql").read_text()


def test_old_threads_are_upgraded_and_searched(url, direct_url):
    load(direct_url, VERSION_1)
    with PostgresSaver(url) as saver:
        assert [thread.status for thread in saver.search_threads(prefix="pa")] == ["paused"]
    assert sql(url, "SHOW enable_seqscan") == [("on",)]


def test_a_connection_that_may_not_upgrade_says_what_to_do(direct_url):
    from psycopg.conninfo import make_conninfo

    load(direct_url, VERSION_1)
    url = make_conninfo(direct_url, options="-c default_transaction_read_only=on")
    with PostgresSaver(url) as saver, pytest.raises(ThreadStoreError, match="as the owner of its tables"):
        saver.list_threads()
    with PostgresSaver(url, read_only=True) as saver:
        assert "paused" in saver.list_threads()

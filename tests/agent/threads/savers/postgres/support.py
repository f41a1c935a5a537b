"""Small agents, and ways to end a saver's sessions."""

from toolcall import tool

from ....kit import build, call
from ...databases import sql

OTHER_SESSIONS = (
    "FROM pg_stat_activity WHERE datname = current_database() AND usename = user AND pid <> pg_backend_pid()"
)


def thread(name):
    return {"configurable": {"thread_id": str(name)}}


def paying(saver, meanwhile=lambda: None):
    """Return an agent whose one tool calls `meanwhile`."""

    @tool
    def pay(amount: int) -> str:
        """Pay."""
        meanwhile()
        return "paid"

    return build([pay], [call("a")], saver=saver)


def end_sessions(url):
    sql(url, f"SELECT pg_terminate_backend(pid, 9000) {OTHER_SESSIONS}")


def advisory_locks(url):
    here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    return sql(url, f"SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND {here}")

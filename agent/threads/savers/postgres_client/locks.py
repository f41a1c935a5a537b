"""The advisory locks that keep a thread to one run.

Theory of operation: one connection holds all of a process's locks, and stays in a transaction while it has any. That
makes a pooler in transaction mode keep it on one server session, and close that session if the process dies. The
transaction touches no table and keeps no snapshot, so it delays neither vacuum nor a migration.

Each such transaction also locks a random token. Any connection can ask whether the token is still locked, and so
whether the other locks are. A process id would not do: a pooler invents them, and a restarted server reuses them.
"""

import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

import psycopg
import psycopg.sql

from ..tables import Query
from .connection import Connection, NoAnswerError, Server
from .patience import waiting_since

# The server takes a moment to notice that a worker was killed.
_RETRY_DELAYS = (0.01, 0.04, 0.2)
_RECONNECTS_AFTER_A_FORK = 3
# `transaction_timeout` came with PostgreSQL 17.
_STAY_OPEN = (
    "SET LOCAL idle_in_transaction_session_timeout = 0;"
    " SELECT set_config('transaction_timeout', '0', true) WHERE current_setting('transaction_timeout', true) <> '0'"
)


def lock_id(key: str) -> str:
    """Return the SQL for a key's lock. Every release must agree on it, to share a database during an upgrade."""
    return f"hashtextextended(current_schema() || {psycopg.sql.quote(key)}, 0)"


def is_locked(query: Query, key: str) -> bool:
    """Return whether any session has a key's lock. This takes no lock, so it is in nobody's way."""
    statement = (
        "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1"
        " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        f" AND ((classid::bigint << 32) | objid::bigint) = {lock_id(key)}"
    )
    return bool(query(statement))


@dataclass(eq=False)
class Session:
    """One transaction of the connection that holds the locks."""

    token: int = field(default_factory=lambda: secrets.randbits(63))
    keys: set[str] = field(default_factory=set)

    def is_alive(self, query: Query) -> bool:
        """Ask the server, over another connection, whether the transaction still has its locks."""
        return not query("SELECT 1 WHERE pg_try_advisory_xact_lock_shared(?)", self.token)


class Locks:
    """Takes and releases one process's locks. The caller makes sure that it asks for no key twice."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._connection: Connection | None = None
        self._session: Session | None = None
        self._lock = threading.Lock()

    def acquire(self, key: str) -> Session | None:
        """Return the session that now holds `key`, or `None` if another does."""
        since = waiting_since()
        for delay in _RETRY_DELAYS:
            if session := self._try_acquire(key, since):
                return session
            time.sleep(delay)
        return self._try_acquire(key, since)

    def release(self, session: Session, key: str, held_since: float) -> None:
        """Unlock `key`. If the server has timed out while it was held, this waits only briefly."""
        with self._lock, suppress(psycopg.Error):  # A connection that fails is closed, which unlocks too.
            if session is not self._session:
                return
            session.keys.discard(key)
            if session.keys:
                self._execute(f"SELECT pg_advisory_unlock({lock_id(key)})", held_since)
            else:
                self._end_session(held_since)

    def abandon(self, session: Session) -> None:
        """Forget a session that the server has ended."""
        with self._lock:
            if session is self._session:
                self._disconnect()

    def close(self) -> None:
        """Close the connection, which releases every lock."""
        with self._lock:
            self._disconnect()

    def _try_acquire(self, key: str, since: float) -> Session | None:
        with self._lock:
            self._server.check_wait(since)
            if self._connection is not None:
                try:
                    return self._try_lock(key, since)
                except NoAnswerError:
                    raise
                except psycopg.Error:
                    pass  # The server has closed the connection since its last use.
            self._connection = self._connect(since)
            return self._try_lock(key, since)

    def _connect(self, since: float) -> Connection:
        connection = self._server.connect(since)
        for _ in range(_RECONNECTS_AFTER_A_FORK):
            if not connection.may_be_inherited:
                break
            connection.close()  # A child cannot disown a socket that was still connecting.
            connection = self._server.connect(since)
        return connection

    def _try_lock(self, key: str, since: float) -> Session | None:
        statement = f"SELECT 1 WHERE pg_try_advisory_lock({lock_id(key)})"
        if self._session is None:
            self._session = Session()
            lock_token = f"SELECT pg_advisory_lock({self._session.token})"
            statement = f"{self._server.begin}; {_STAY_OPEN}; {lock_token}; {statement}"
        session = self._session
        if self._execute(statement, since):
            session.keys.add(key)
            return session
        if not session.keys:
            self._end_session(since)
        return None

    def _end_session(self, since: float) -> None:
        self._execute("SELECT pg_advisory_unlock_all(); COMMIT", since)
        self._session = None

    def _execute(self, statements: str, since: float) -> bool:
        """Return whether the last statement gave a row. There are no parameters, whose portal would keep a snapshot."""
        assert self._connection is not None
        self._connection.since = since
        try:
            cursor = self._connection.execute(statements)
        except BaseException:
            self._disconnect()  # Which locks it has is now unknown. Their runs will take them again.
            raise
        while cursor.nextset():
            pass
        return cursor.rowcount > 0

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = None
        self._session = None

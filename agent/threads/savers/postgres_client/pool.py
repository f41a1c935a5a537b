"""The connections that read and write threads."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from .connection import Connection, NoAnswerError, Server
from .patience import waiting_since

_MAX_IDLE_SECONDS = 600


class Pool:
    """Lends at most `size` connections, each for one transaction.

    A caller opens the connection that it needs. psycopg's pool does that on background threads, with delays that
    grow, which leaves a restarted server unused for many seconds.
    """

    def __init__(self, server: Server, size: int) -> None:
        self._server = server
        self._slots = threading.Semaphore(size)
        self._idle: deque[Connection] = deque()
        self._lock = threading.Lock()
        self._is_closed = False

    @contextmanager
    def transaction(self, since: float | None = None) -> Iterator[Connection]:
        """Provide a connection in a transaction, which is committed unless the block raises."""
        since = since or waiting_since()
        with self._slots:
            self._server.check_wait(since)
            try:
                with self._begun(since) as connection:
                    yield connection
                    connection.commit()
            except psycopg.errors.LockNotAvailable:
                self._server.patience.note_timeout()
                raise
            except NoAnswerError:
                self._close_idle()  # They lead to the same place, and each would cost another `timeout`.
                raise

    def close(self) -> None:
        """Close the idle connections now, and the others as they come back."""
        self._is_closed = True
        self._close_idle()

    @contextmanager
    def _begun(self, since: float) -> Iterator[Connection]:
        connection = self._begin_on_idle(since) or self._begin(self._server.connect(since))
        try:
            yield connection
        except Exception:
            with suppress(psycopg.Error):
                connection.rollback()
            raise
        finally:
            self._take_back(connection)

    def _begin_on_idle(self, since: float) -> Connection | None:
        while True:
            with self._lock:
                if not self._idle:
                    return None
                connection = self._idle.pop()
            connection.since = since
            try:
                return self._begin(connection)
            except NoAnswerError:
                raise
            except psycopg.Error:
                continue  # The server closed it while it was idle.

    def _begin(self, connection: Connection) -> Connection:
        try:
            connection.execute(self._server.begin)
        except BaseException:
            connection.close()
            raise
        return connection

    def _take_back(self, connection: Connection) -> None:
        is_reusable = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        with self._lock:
            while self._idle and time.monotonic() - self._idle[0].since > _MAX_IDLE_SECONDS:
                self._idle.popleft().close()
            if is_reusable and not self._is_closed:
                self._idle.append(connection)
            else:
                connection.close()

    def _close_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

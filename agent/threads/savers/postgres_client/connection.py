"""Connections that never wait for good, and that a forked child lets go of."""

import os
import time
import weakref
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg

from .patience import GRACE_SECONDS, Patience

T = TypeVar("T")

# So that the server frees the locks of a machine that has vanished within about half a minute.
_KEEP_ALIVE = (
    "SET LOCAL tcp_keepalives_idle = 15; SET LOCAL tcp_keepalives_interval = 5; SET LOCAL tcp_keepalives_count = 3"
)
_RECONNECT_DELAY = 0.1


class NoAnswerError(psycopg.OperationalError):
    """The server has kept the saver waiting for longer than its `timeout`."""

    def __init__(self, timeout: float) -> None:
        super().__init__(f"no answer within timeout={timeout:g} seconds. It is stalled, overloaded or locked.")


class Connection(psycopg.Connection[Any]):
    """Closes itself if the server falls silent. The server's own timeouts are no help when it has stopped.

    Attributes:
        since: When the work that is using the connection began to wait.
        fork_count: How often the process had forked before the connection was opened.
    """

    patience: Patience
    since: float
    fork_count: int

    @property
    def may_be_inherited(self) -> bool:
        """Whether the process has forked since this began to connect."""
        return self.fork_count != _forks.count

    def wait(self, gen: Generator[Any, Any, T], *args: Any, **kwargs: Any) -> T:
        """Drive one exchange with the server. Every statement passes through here."""
        try:
            return super().wait(self._until_silent(gen), *args, **kwargs)
        except NoAnswerError:
            self.close()
            raise

    def _until_silent(self, exchange: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        heard_at = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                ready = yield wanted  # psycopg reports ten times a second, even if nothing is ready.
                if ready:
                    heard_at = time.monotonic()
                else:
                    self._check_silence(time.monotonic() - heard_at)
                wanted = exchange.send(ready)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]

    def _check_silence(self, seconds: float) -> None:
        if seconds > self.patience.timeout + GRACE_SECONDS:
            self.patience.note_timeout()
        if seconds > GRACE_SECONDS and self.patience.is_overdue(self.since):
            raise NoAnswerError(self.patience.timeout)


class Server:
    """Opens connections and begins transactions.

    Nothing is prepared or set for a session: behind a pooler, the next transaction may be in another one.
    """

    def __init__(self, url: str, timeout: float, read_only: bool) -> None:
        self.patience = Patience(timeout)
        self._url = url
        self._has_answered = False
        access = ", READ ONLY" if read_only else ""
        lock_timeout_ms = max(1, int(timeout * 1000))
        self.begin = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED{access}; SET LOCAL lock_timeout = {lock_timeout_ms}; {_KEEP_ALIVE}"
        )

    def check_wait(self, since: float) -> None:
        """Raise if work that has waited from `since` should give up."""
        if self.patience.is_overdue(since):
            raise NoAnswerError(self.patience.timeout)

    def connect(self, since: float) -> Connection:
        """Open a connection. A server that has answered before may be restarting, so it is given `timeout`."""
        deadline = time.monotonic() + self.patience.timeout
        while True:
            try:
                return self._connect_once(since)
            except psycopg.OperationalError:
                if time.monotonic() >= deadline:
                    self.patience.note_timeout()
                    raise
                if not self._has_answered or self.patience.is_overdue(since):
                    raise
            time.sleep(_RECONNECT_DELAY)

    def _connect_once(self, since: float) -> Connection:
        fork_count = _forks.count
        try:
            connection = Connection.connect(
                self._url,
                autocommit=True,
                prepare_threshold=None,
                client_encoding="utf8",
                connect_timeout=max(2, int(self.patience.timeout)),
            )
        except psycopg.errors.ConnectionTimeout:
            self.patience.note_timeout()
            raise
        connection.patience = self.patience
        connection.since = since
        connection.fork_count = fork_count
        _forks.open_here.add(connection)
        self._has_answered = True
        return connection


class _Forks:
    """Keeps a child off its parent's sockets, where it would keep the parent's locks alive after a kill."""

    def __init__(self) -> None:
        self.count = 0
        self.open_here: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._inherited: list[Connection] = []

    def note_fork(self) -> None:
        self.count += 1

    def disown_connections(self) -> None:
        for connection in self.open_here:
            if not connection.closed:
                with open(os.devnull) as nothing:  # Closing the connection would end the parent's session too.
                    os.dup2(nothing.fileno(), connection.fileno(), inheritable=False)
                self._inherited.append(connection)  # Collected, it would warn that it was never closed.
        self.open_here.clear()


_forks = _Forks()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_forks.note_fork, after_in_parent=_forks.note_fork, after_in_child=_forks.disown_connections
    )

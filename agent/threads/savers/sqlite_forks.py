"""Keeps SQLite connections from crossing a fork.

SQLite records its file locks for each process, in memory. A child inherits that record without the locks, so even a
new connection there would trust locks that it does not have, and could corrupt the database. A fork therefore waits
for the transactions in progress and closes every connection. Each process opens its own when it next needs one.
"""

import os
import sqlite3
import threading
import weakref
from contextlib import ExitStack


class ConnectionSlot:
    """The one connection of a saver or a store, which is `None` until it is opened and after a fork.

    Attributes:
        lock: Hold it to open or use the connection.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.connection: sqlite3.Connection | None = None
        with _slots_lock:
            _slots.add(self)

    def close(self) -> None:
        """Close the connection, once it is not in use."""
        with self.lock:
            connection = self.connection
            self.connection = None
            if connection is not None:
                connection.close()


_slots: weakref.WeakSet[ConnectionSlot] = weakref.WeakSet()
_slots_lock = threading.RLock()
_held_for_fork = ExitStack()


def _before_fork() -> None:
    _slots_lock.acquire()
    for slot in list(_slots):
        _held_for_fork.enter_context(slot.lock)
        slot.close()


def _after_fork() -> None:
    _held_for_fork.close()
    _slots_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)

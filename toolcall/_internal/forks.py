"""What a forked child does with the locks, connections and threads that it inherits.

A child has its parent's memory and sockets, but only the thread that forked. So a lock that another thread held is
never released, a background thread is gone, and whatever is read from a socket is taken from the parent.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar
from weakref import WeakSet

T = TypeVar("T")

# A fork goes ahead after this long, in case the work that delays it is waiting for the thread that forks.
_LONGEST_DELAY_SECONDS = 10

_locks: WeakSet["ForkSafeLock"] = WeakSet()
_process_locals: WeakSet["ProcessLocal[Any]"] = WeakSet()
_child_callbacks: list[Callable[[], object]] = []

# The parent's values. They are kept because a finalizer could write to a shared socket, or unregister it from a
# selector that is shared too.
_inherited: list[object] = []

_delay_ended = threading.Condition()
_delaying_threads: list[int] = []


class ForkSafeLock:
    """A reentrant lock, for a `with` statement. In a forked child it is free, unless the forking thread holds it.

    Another thread may have been stopped anywhere inside it, so what it guards must be usable after each statement.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exc_info: object) -> None:
        self._lock.release()

    def _free_if_abandoned(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()


class ProcessLocal(Generic[T]):
    """A value that each process makes for itself, at first use. A child neither uses nor finalizes its parent's."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._made: list[T] = []  # Empty until this process has its value.
        self._lock = ForkSafeLock()
        _process_locals.add(self)

    def get(self) -> T:
        """Return this process's value."""
        if not self._made:
            with self._lock:
                if not self._made:
                    self._made.append(self._make())
        return self._made[0]

    def existing(self) -> T | None:
        """Return this process's value, or `None` if it has not made one."""
        return self._made[0] if self._made else None

    def _set_aside(self) -> None:
        _inherited.extend(self._made)
        self._made.clear()


def in_forked_child(callback: Callable[[], object]) -> None:
    """Call `callback` in every child that is forked from now on, once its locks and process-local values are ready."""
    _child_callbacks.append(callback)


@contextmanager
def delaying_forks() -> Iterator[None]:
    """Make another thread's fork wait for this block.

    It is for imports. Python locks a module while it is imported, and a child would wait for that lock for ever.
    """
    thread = threading.get_ident()
    with _delay_ended:
        _delaying_threads.append(thread)
    try:
        yield
    finally:
        with _delay_ended:
            _delaying_threads.remove(thread)
            _delay_ended.notify_all()


def _before_fork() -> None:
    own = {threading.get_ident()}
    _delay_ended.acquire()  # It is held across the fork, so that no delay begins too late to be seen.
    _delay_ended.wait_for(lambda: own.issuperset(_delaying_threads), _LONGEST_DELAY_SECONDS)


def _after_fork_in_parent() -> None:
    _delay_ended.release()


def _after_fork_in_child() -> None:
    global _delay_ended
    _delay_ended = threading.Condition()
    _delaying_threads[:] = [thread for thread in _delaying_threads if thread == threading.get_ident()]

    for lock in list(_locks):
        lock._free_if_abandoned()
    for local in list(_process_locals):
        local._set_aside()
    for callback in _child_callbacks:
        callback()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)

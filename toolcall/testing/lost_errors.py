"""Tells an error that a test caught from one that ended a task or a thread and reached nobody.

Python has no hook for a catch, so this looks for the two traces of a loss. An asyncio future notes whether its error
was ever retrieved. And the first frame of an error's traceback is the one that stopped it.
A thread pool's future is not judged: reading its `exception()` leaves no trace, so a catch would pass for a loss.
"""

import asyncio
import gc
import threading
from collections.abc import Iterator
from typing import Any, TypeVar

ErrorT = TypeVar("ErrorT", bound=BaseException)


class ErrorWatch:
    """Follows the errors that one block raises."""

    def __init__(self) -> None:
        self._errors: list[BaseException] = []
        # Held so that a task which nobody refers to can still be examined when the block ends.
        self._futures: set[asyncio.Future[Any]] = set()
        self._hook_catches = False

    def follow(self, error: ErrorT) -> ErrorT:
        """Return `error`, which is about to be raised."""
        self._errors.append(error)
        self._hook_catches |= _has_own_excepthook()
        self._futures.update(_pending_futures())
        return error

    def raise_lost(self) -> None:
        """Raise the first error that reached nobody, if there is one."""
        lost = self._lost_errors()
        self._errors.clear()
        self._futures.clear()
        if lost:
            lost[0].add_note("This was raised in a task or a thread whose outcome nobody read.")
            raise lost[0]

    def _lost_errors(self) -> list[BaseException]:
        in_tasks: list[BaseException] = []
        for future in self._futures:
            # Private, but it is what asyncio's own "exception was never retrieved" goes by.
            if getattr(future, "_log_traceback", False):
                in_tasks += _members(future.exception())
        return [error for error in self._errors if error in in_tasks or self._was_lost_in_thread(error)]

    def _was_lost_in_thread(self, error: BaseException) -> bool:
        return _stopped_in(error) == "threading" and not self._hook_catches


def _has_own_excepthook() -> bool:
    """Return whether a thread's errors go to the test's hook. Python's and pytest's only print them."""
    hook = getattr(threading.excepthook, "func", threading.excepthook)  # Pytest's is a `partial`.
    return getattr(hook, "__module__", None) not in ("_thread", "_pytest.threadexception")


def _members(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error, or those in a group."""
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _members(member)
    elif error is not None:
        yield error


def _stopped_in(error: BaseException) -> object:
    """Return the name of the outermost module that `error` has reached."""
    if error.__traceback__ is None:
        return None
    return error.__traceback__.tb_frame.f_globals.get("__name__")


def _pending_futures() -> Iterator[asyncio.Future[Any]]:
    """Yield the tasks and gatherings of every event loop, since an error may travel to them from any thread."""
    classes = (*_subclasses(asyncio.AbstractEventLoop), *_subclasses(asyncio.Future))
    for found in gc.get_referrers(*classes):  # An instance refers to its class.
        if issubclass(type(found), asyncio.AbstractEventLoop):
            yield from asyncio.all_tasks(found)
        elif issubclass(type(found), asyncio.Future) and not found.done():
            yield found


def _subclasses(cls: type) -> Iterator[type]:
    direct: list[type] = cls.__subclasses__()
    for subclass in direct:
        yield subclass
        yield from _subclasses(subclass)

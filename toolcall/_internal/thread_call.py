"""One call of a function on a thread."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from .sniffing import forget_async_library
from .thread_pool import start_job

T = TypeVar("T")


class ThreadCall(Generic[T]):
    """Starts `function` at once, with the current context variables.

    Its one waiter may `wait` and then take the `result`, which is much cheaper than asking for a `future`.
    """

    _value: T

    def __init__(self, function: Callable[[], T]) -> None:
        self._function = function
        self._context = contextvars.copy_context()
        self._context.run(forget_async_library)
        self._error: BaseException | None = None
        self._future: Future[T] | None = None
        # The thread takes this as it ends, and `future` does too. Whichever comes second resolves the future.
        self._first_to_arrive = threading.Lock()
        self._running = threading.Lock()
        self._running.acquire()
        start_job(self._run)

    def wait(self, seconds: float) -> bool:
        """Block until the call has ended, for at most `seconds`. Return whether it has."""
        return self._running.acquire(timeout=seconds)

    def result(self) -> T:
        """Return the value of a call that has ended, or raise its error."""
        if self._error is not None:
            raise self._error
        return self._value

    def future(self) -> Future[T]:
        """Return a future for the outcome, which cannot be cancelled."""
        self._future = Future()
        self._future.set_running_or_notify_cancel()
        self._resolve_if_second()
        return self._future

    def _run(self) -> Callable[[], None]:
        try:
            self._value = self._context.run(self._function)
        except StopIteration as error:
            # An asyncio future cannot hold a StopIteration, and its waiter would hang.
            self._error = RuntimeError(f"{self._function!r} raised {error!r}")
        except BaseException as error:
            self._error = error
        return self._announce

    def _announce(self) -> None:
        self._resolve_if_second()
        self._running.release()

    def _resolve_if_second(self) -> None:
        if self._first_to_arrive.acquire(blocking=False) or self._future is None:
            return
        if self._error is None:
            self._future.set_result(self._value)
        else:
            self._future.set_exception(self._error)

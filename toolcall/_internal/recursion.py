"""Room on the stack for walking a value that is nested as deeply as the limits allow.

One level of a recursive union takes about ten frames, so 128 levels do not fit in Python's default limit. That limit
belongs to the whole process and is left alone. Each thread has all of it, so a deep walk carries on in a new thread.
"""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# This is room for any value within the limits, and still ends the walk of one that contains itself.
_MAX_THREADS = 16


class _Chain(threading.local):
    """How many threads are waiting, one for the next, for the current one."""

    length = 0


_chain = _Chain()


def stack_is_deep() -> bool:
    """Return whether the current thread has used half of its stack."""
    try:
        sys._getframe(sys.getrecursionlimit() // 2)
    except ValueError:
        return False
    return True


def on_new_stack(work: Callable[[], T]) -> T:
    """Return `work()`, called in a new thread. Raises `RecursionError` if that has been done too often in a row."""
    length = _chain.length + 1
    if length > _MAX_THREADS:
        raise RecursionError("The value is nested too deeply.")

    def continue_chain() -> T:
        _chain.length = length
        return work()

    with ThreadPoolExecutor(max_workers=1) as pool:
        return pool.submit(continue_chain).result()

"""One budget, for a whole value, for the checks that cannot be done in linear time."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TypeVar

from ..._internal.recursion import on_new_stack, stack_is_deep

T = TypeVar("T")

BUDGET_SECONDS = 1.0
# For all the calls of a reply, of which there may be a thousand.
REPLY_BUDGET_SECONDS = 3.0


class OverBudgetError(TimeoutError):
    """A value costs too much to check. This is no `ValueError`, which a union would take for "try the next member"."""


class Budget:
    """The time that is left for one value. Inside `with`, `current_budget` returns it.

    One that is made inside another has no more than that one has left, and spends from it too.
    """

    def __init__(self, seconds: float | None = None) -> None:
        self._outer = _current.get(None)
        self.seconds_left = seconds or BUDGET_SECONDS
        if self._outer is not None:
            self.seconds_left = min(self.seconds_left, self._outer.seconds_left)

    def __enter__(self) -> None:
        self._token = _current.set(self)

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)

    def spend(self, seconds: float, reason: str) -> None:
        """Take `seconds` from the budget. Raises `OverBudgetError` with `reason` if that uses it up."""
        self.seconds_left -= seconds
        if self._outer is not None:
            self._outer.seconds_left -= seconds
        if self.seconds_left <= 0:
            raise OverBudgetError(f"checking them takes too long (the limit is {BUDGET_SECONDS:g} s): {reason}")


# Neither Pydantic nor `jsonschema` would pass it along.
_current: ContextVar[Budget] = ContextVar("toolcall_budget")


def current_budget() -> Budget:
    """Return the budget of the value that is being checked, or a new one if there is no such value."""
    return _current.get(None) or Budget()


def with_stack_room(work: Callable[[], T]) -> T:
    """Return `work()`, called on a new stack if this one is deep, and under the same budget."""
    if stack_is_deep():
        return on_new_stack(partial(copy_context().run, work))
    return work()

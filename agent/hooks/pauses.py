"""Pausing a run for an answer from outside."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ..threads.interrupts import Interrupt, Review
from .scope import Scope, current_scope, require_scope


class Pause(BaseException):
    """Unwinds a hook or tool. It is not an `Exception`, so that no wrapper takes it for a failure."""

    def __init__(self, *interrupts: Interrupt) -> None:
        super().__init__(*interrupts)
        self.interrupts = interrupts


def interrupt(value: Any, *, key: str | None = None, reviews: Sequence[Review] = ()) -> Any:
    """Pause the run with the question `value`, or return the answer once there is one.

    On `Command(resume=...)` the hook or tool starts again from its first line, so call this before any effect.

    Args:
        value: What the caller finds under `"__interrupt__"`.
        key: Names the question. Calls of one reply that use the same key share one pause and its answer.
        reviews: Makes it a question about calls. The answer is then checked before it is stored, and comes back
            as a list with a decision for each review.
    """
    scope = require_scope("interrupt")
    if key is None:
        scope.question_count += 1
        key = f"{scope.path}#{scope.question_count}"

    state = scope.run.log.state
    interrupt_id = state.derive("interrupt", state.step_count, key)
    if interrupt_id not in state.progress.answers:
        raise Pause(Interrupt(value, interrupt_id, tuple(reviews)))
    scope.answers_used.add(interrupt_id)
    return state.progress.answers[interrupt_id]


@contextmanager
def entered(scope: Scope) -> Iterator[None]:
    """Make `scope` the current one. Pauses that a task group has wrapped come out as one plain `Pause`."""
    token = current_scope.set(scope)
    try:
        yield
        # Not set after a pause or a failure: the code will start again, and what it left running is still its own.
        scope.has_returned = True
    except BaseExceptionGroup as group:
        _, others = group.split(Pause)
        if others is not None:
            raise
        raise Pause(*_interrupts_in(group)) from None
    finally:
        current_scope.reset(token)


def _interrupts_in(group: BaseExceptionGroup[Any]) -> list[Interrupt]:
    interrupts: list[Interrupt] = []
    for error in group.exceptions:
        if isinstance(error, BaseExceptionGroup):
            interrupts += _interrupts_in(error)
        else:
            interrupts += error.interrupts
    return interrupts


class WouldRun(BaseException):
    """Stops a call at the tool, within `rehearsal()`."""


rehearsing: ContextVar[bool] = ContextVar("toolcall_rehearsing", default=False)


@contextmanager
def rehearsal() -> Iterator[None]:
    """Within this, a tool handler refuses a bad call as usual, but raises `WouldRun` rather than run a good one."""
    token = rehearsing.set(True)
    try:
        yield
    finally:
        rehearsing.reset(token)

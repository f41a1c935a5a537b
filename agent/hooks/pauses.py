"""Pausing a run for an answer from outside."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from toolcall._internal.json import JSON

if TYPE_CHECKING:
    from ..loop.run import Run


class Review(TypedDict):
    """A call that waits for a decision, and the decisions that it may get.

    Edited arguments must fit `args_schema`, which is the reviewer's limit, and `parameters`, which is the tool's.
    """

    tool_call_id: str
    name: str
    allowed_decisions: list[str]
    args_schema: NotRequired[JSON]
    parameters: NotRequired[JSON]


@dataclass(frozen=True)
class Interrupt:
    """A question that a run is paused on. `Command(resume={id: answer})` answers this one and no other."""

    value: Any
    id: str
    reviews: Sequence[Review] = field(default=(), repr=False, compare=False)

    @property
    def tool_call_ids(self) -> list[str]:
        """The calls that it asks about, in the order of its requests."""
        return [review["tool_call_id"] for review in self.reviews]


class Pause(BaseException):
    """Unwinds a hook or tool. It is not an `Exception`, so that no wrapper takes it for a failure."""

    def __init__(self, *interrupts: Interrupt) -> None:
        super().__init__(*interrupts)
        self.interrupts = interrupts


class WouldRun(BaseException):
    """Stops a call at the tool, within `rehearsal()`."""


@dataclass
class Scope:
    """The hook or tool that is running now.

    Attributes:
        heard: The ids of the interrupts whose answers it has been given.
        is_agent: The tool is an agent, and so has just one run inside it.
        follows_failure: The attempt before this one raised.
        children: The keys of the logs that it has opened for agents of its own, and a digest of each one's input.
    """

    run: "Run"
    name: str
    in_tool: bool = False
    is_agent: bool = False
    follows_failure: bool = False
    ended: bool = False
    asked: int = 0
    heard: set[str] = field(default_factory=set)
    children: dict[str, str] = field(default_factory=dict)


current: ContextVar[Scope | None] = ContextVar("toolcall_scope", default=None)
rehearsing: ContextVar[bool] = ContextVar("toolcall_rehearsing", default=False)


@contextmanager
def rehearsal() -> Iterator[None]:
    """Within this, a tool handler refuses a bad call as usual, but raises `WouldRun` rather than run a good one."""
    token = rehearsing.set(True)
    try:
        yield
    finally:
        rehearsing.reset(token)


@contextmanager
def entered(scope: Scope) -> Iterator[None]:
    """Make `scope` the current one."""
    token = current.set(scope)
    try:
        yield
        scope.ended = True  # Not after a pause or a failure: it will start again, and what it left running is its own.
    except BaseExceptionGroup as group:  # A pause inside a task group is still a pause.
        if group.split(Pause)[1] is not None:
            raise
        raise Pause(*_questions(group)) from None
    finally:
        current.reset(token)


def _questions(error: Any) -> list[Interrupt]:
    if isinstance(error, Pause):
        return list(error.interrupts)
    return [asked for inner in error.exceptions for asked in _questions(inner)]


def running(function: str) -> Scope:
    """The current scope, which `function` needs."""
    if (scope := current.get()) is None:
        raise RuntimeError(f"{function}() works only in a hook or a tool that an agent is running.")
    return scope


def interrupt(value: Any, *, key: str | None = None, reviews: Sequence[Review] = ()) -> Any:
    """Pause the run with the question `value`, or give the answer once there is one.

    On `Command(resume=...)` the hook or tool starts again from its first line, so call this before any effect.

    Args:
        value: What the caller finds under `"__interrupt__"`.
        key: Names the question. Calls of one reply that use the same key share one pause and its answer.
        reviews: Makes it a question about calls. The answer is then checked before it is stored, and comes back
            as a list with a decision for each review.
    """
    scope = running("interrupt")
    if key is None:
        scope.asked += 1
        key = f"{scope.name}#{scope.asked}"
    journal = scope.run.journal
    interrupt_id = journal.derive("interrupt", journal.steps, key)
    if interrupt_id in journal.answers:
        scope.heard.add(interrupt_id)
        return journal.answers[interrupt_id]
    raise Pause(Interrupt(value, interrupt_id, tuple(reviews)))

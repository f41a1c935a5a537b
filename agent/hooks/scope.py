"""Which hook or tool is running, and in which run. `interrupt()` and `Runtime` find their run through this."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from toolcall import BaseMessage
from toolcall._internal.concurrency import running_loop
from toolcall._internal.mode import ASYNC, SYNC, Mode

from ..threads.cancels import CancelWatch
from ..threads.log import ThreadLog
from ..threads.tasks import TaskPath
from .channel import Channel
from .subruns import SubRuns


class BorrowedGate(NamedTuple):
    """A gate that an agent has taken over from `lender`, the run whose hook is running that agent."""

    middleware: Any
    lender: "RunHandle"


@dataclass(kw_only=True, slots=True)
class RunHandle:
    """What the code inside a run can reach of it.

    Attributes:
        mode: Whether the run was started by `invoke` or by `ainvoke`.
        callers_loop: The event loop that was running on the caller's thread, if any.
        called_from: The paths of the tool calls that this run is inside. Empty for an outermost run.
        parent: For a sub-agent, the tool that runs it.
        agent_name: The agent's name. For a sub-agent that has none, its tool's.
        middleware: The agent's own, without what it inherits as a sub-agent.
        borrowed_gates: Those among them that are another run's.
        is_strict: This agent, or one above it, has `strict_approval`.
        retry_is_chosen: The caller asked for this run in order to try a failed call again.
        cancel_watch: Looks out for a cancellation of the stored thread that the run belongs to, if there is one.
        context: The run's context. It, `context_schema` and `store` are passed on to sub-agents.
        filter_message: Passes a message through the run's filters.
        has_filters_of_its_own: Some of those do not cover sub-agents.
        report_usage: Takes a reply, its calls and a mode, and tells the `on_usage` hooks of the whole lineage.
        shorteners: Each takes messages and `mode=`, and calls one `shorten_for_model` hook.
        guards_at_work: The names of the guards that are not in the agent, but that its middleware has put to work.
    """

    log: ThreadLog
    mode: Mode
    callers_loop: asyncio.AbstractEventLoop | None
    called_from: str
    parent: "Scope | None"
    agent_name: str
    middleware: Sequence[Any]
    borrowed_gates: Sequence[BorrowedGate] = ()
    is_strict: bool
    retry_is_chosen: bool = False
    cancel_watch: CancelWatch | None = None
    context: Any
    context_schema: Any
    store: Any
    channel: Channel
    stream_writer: Callable[[Any], None]
    filter_message: Callable[[BaseMessage], Awaitable[BaseMessage]]
    has_filters_of_its_own: bool
    report_usage: Callable[..., Awaitable[None]]
    shorteners: Sequence[Callable[..., Awaitable[list[BaseMessage]]]]
    guards_at_work: set[str] = field(default_factory=set)

    def mode_here(self) -> Mode:
        """Return how the calling code must wait. An `async def` hook is on an event loop even under `invoke`."""
        if running_loop() in (None, self.callers_loop):
            return self.mode
        return ASYNC

    def lineage(self) -> Iterator["RunHandle"]:
        """Yield this run, its parent's, and so on up to the outermost."""
        yield self
        if self.parent is not None:
            yield from self.parent.run.lineage()

    def home_of(self, middleware: Any) -> "RunHandle":
        """Return the run that `middleware` belongs to: this one, or the outermost that it is inherited from."""
        home = self
        if getattr(middleware, "covers_subagents", False):
            for run in self.lineage():
                if any(item is middleware for item in run.middleware):
                    home = run
        lender = home.lender_of(middleware)
        return home if lender is None else lender.home_of(middleware)

    def owner_of(self, middleware: Any) -> "RunHandle":
        """Return the nearest run whose agent was built with `middleware`."""
        owner = next(run for run in self.lineage() if any(item is middleware for item in run.middleware))
        lender = owner.lender_of(middleware)
        return owner if lender is None else lender.owner_of(middleware)

    def lender_of(self, middleware: Any) -> "RunHandle | None":
        """Return the run from which this one has borrowed `middleware`, if it has."""
        return next((gate.lender for gate in self.borrowed_gates if gate.middleware is middleware), None)

    @property
    def must_stop(self) -> bool:
        """Whether a tool that this run is inside has paused, failed or timed out. The run may start nothing more."""
        if self.parent is None:
            return False
        return self.parent.subruns.is_closed or self.parent.run.must_stop

    @property
    def is_being_cancelled(self) -> bool:
        """Whether this run, or another on its thread, has seen a request to cancel."""
        return self.cancel_watch is not None and self.cancel_watch.has_seen_request

    async def look_for_cancellation(self) -> bool:
        """Return whether someone has asked to cancel the turn that this run is part of."""
        return self.cancel_watch is not None and await self.cancel_watch.check(self.mode)

    @property
    def is_called_by_users_code(self) -> bool:
        """Whether a tool's function or a hook waits for this run, as opposed to `as_tool` or the thread's caller."""
        if self.parent is not None:
            return not self.parent.is_agent
        return not self.log.is_stored


@dataclass(slots=True)
class Scope:
    """One run of a hook, of a call's wrappers, or of a tool's function.

    Attributes:
        tool_name: Inside a tool's function, the tool.
        is_agent: The tool is an agent, and so has just one run inside it.
        follows_failure: The attempt before this one raised, and the wrappers have seen that.
        retry_is_chosen: The caller asked for this attempt, and so for a retry of what failed inside the last.
        has_returned: The code has returned. Tasks that it left running are no longer part of it.
        question_count: How often it has called `interrupt` without a key.
        result_count: Around a call's wrappers, how many results of tools they have had.
        effect_count: How many of those were of tools that are not idempotent.
        answers_used: The ids of the interrupts whose answers it has received.
        deliveries: The ids of the inputs that it has sent to agents with threads of their own.
        review_at: Around a call's wrappers, takes a middleware, a request and a handler, and makes the middleware
            one of this call's gates from there on.
    """

    run: RunHandle
    path: TaskPath
    tool_name: str = ""
    is_agent: bool = False
    follows_failure: bool = False
    retry_is_chosen: bool = False
    has_returned: bool = False
    question_count: int = 0
    result_count: int = 0
    effect_count: int = 0
    answers_used: set[str] = field(default_factory=set)
    deliveries: list[str] = field(default_factory=list)
    subruns: SubRuns = field(default_factory=SubRuns)
    review_at: Callable[..., Awaitable[Any]] | None = None


current_scope: ContextVar[Scope | None] = ContextVar("toolcall_scope", default=None)

# The name of the middleware whose wrapper is running. Wrappers share a scope, but not their questions.
current_wrapper: ContextVar[str | None] = ContextVar("toolcall_wrapper", default=None)


def require_scope(function_name: str) -> Scope:
    """Return the current scope, or raise an error that names the function that needs one."""
    scope = current_scope.get()
    if scope is None:
        raise RuntimeError(f"{function_name}() works only in a hook or a tool that an agent is running.")
    return scope


def mode_here() -> Mode:
    """Return how the calling code must wait, in a run or outside one."""
    scope = current_scope.get()
    if scope is not None:
        return scope.run.mode_here()
    if running_loop() is None:
        return SYNC
    return ASYNC


def require_review() -> Callable[..., Awaitable[Any]]:
    """Return the current call's `Scope.review_at`."""
    scope = current_scope.get()
    if scope is None or scope.review_at is None:
        raise RuntimeError("A call can be reviewed only from a wrap_tool_call or screen_tool_call that an agent runs.")
    return scope.review_at

"""Which hook or tool is running, and in which run. `interrupt()` and `Runtime` find their run through this."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from toolcall import BaseMessage
from toolcall._internal.concurrency import running_loop
from toolcall._internal.mode import ASYNC, Mode

from ..threads.log import ThreadLog
from ..threads.tasks import TaskPath


@dataclass(kw_only=True, slots=True)
class RunHandle:
    """What the code inside a run can reach of it.

    Attributes:
        mode: Whether the run was started by `invoke` or by `ainvoke`.
        callers_loop: The event loop that was running on the caller's thread, if any.
        called_from: The paths of the tool calls that this run is inside. Empty for an outermost run.
        context: The run's context. It, `context_schema` and `store` are passed on to sub-agents.
        filter_message: Passes a message through the run's filters.
        report_usage: Tells the `on_usage` hooks what a reply cost.
    """

    log: ThreadLog
    mode: Mode
    callers_loop: asyncio.AbstractEventLoop | None
    called_from: str
    context: Any
    context_schema: Any
    store: Any
    stream_writer: Callable[[Any], None]
    filter_message: Callable[[BaseMessage], Awaitable[BaseMessage]]
    report_usage: Callable[[Any, Mode], Awaitable[None]]

    def mode_here(self) -> Mode:
        """Return how the calling code must wait. An `async def` hook is on an event loop even under `invoke`."""
        if running_loop() in (None, self.callers_loop):
            return self.mode
        return ASYNC


@dataclass(slots=True)
class Scope:
    """One run of a hook, of a call's wrappers, or of a tool's function.

    Attributes:
        is_agent: The tool is an agent, and so has just one run inside it.
        follows_failure: The attempt before this one raised.
        has_returned: The code has returned. Tasks that it left running are no longer part of it.
        question_count: How often it has called `interrupt` without a key.
        answers_used: The ids of the interrupts whose answers it has received.
        children: For each log that it has opened for a sub-agent, the digest of that run's input or `run_key`.
    """

    run: RunHandle
    path: TaskPath
    is_agent: bool = False
    follows_failure: bool = False
    has_returned: bool = False
    question_count: int = 0
    answers_used: set[str] = field(default_factory=set)
    children: dict[str, str] = field(default_factory=dict)


current_scope: ContextVar[Scope | None] = ContextVar("toolcall_scope", default=None)


def require_scope(function_name: str) -> Scope:
    """Return the current scope, or raise an error that names the function that needs one."""
    scope = current_scope.get()
    if scope is None:
        raise RuntimeError(f"{function_name}() works only in a hook or a tool that an agent is running.")
    return scope

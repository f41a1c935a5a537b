"""A stored thread, and the little else that this package needs from inside the agent."""

import copy
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from toolcall import BaseMessage
from toolcall._internal.mode import ASYNC, Mode
from toolcall._internal.runnable import Config

from ..agent import Agent, runner_of
from ..hooks.middleware import AgentMiddleware
from ..hooks.stack import Stack
from ..loop.reply_stream import whole_chunk
from ..loop.runner import Runner
from ..loop.streaming import AsyncStream
from ..threads.interrupts import Interrupt
from ..threads.state import ThreadState
from .client_tools.middleware import awaited_results, open_client_calls, sent_calls

__all__ = [
    "StoredThread",
    "astream_with",
    "filter_error_text",
    "read_thread",
    "stored_thread",
    "whole_chunk",
    "with_middleware",
]


@dataclass(frozen=True)
class StoredThread:
    """A thread as it was when it was read.

    Attributes:
        messages: The conversation, with the results of the calls that have finished in an unfinished tools step.
        message_ids: The id of every message that the thread has held, including those that were removed.
        interrupts: The questions that are waiting for an answer.
        client_calls: The tool's name for each open call to a client's tool, by the call's id.
        sent_calls: Those of them that the client has been asked to run.
        awaited_results: For those of them that the run has paused in, the id of that interrupt.
        steps: How many steps the thread has taken. It is 0 for a thread that does not exist.
        checkpoint_id: The name of this state of the thread.
        has_next_step: Whether the last run stopped before its end, for any reason.
        is_cancelled: Whether the latest turn was cancelled.
    """

    messages: list[BaseMessage]
    message_ids: set[str | None]
    interrupts: list[Interrupt]
    client_calls: dict[str, str]
    sent_calls: set[str]
    awaited_results: dict[str, str]
    steps: int
    checkpoint_id: str
    has_next_step: bool
    is_cancelled: bool


async def read_thread(agent: Agent, thread_id: str) -> StoredThread:
    """Read a thread without locking it and without blocking the event loop."""
    threads = runner_of(agent).threads
    return await threads.off_the_loop(lambda: stored_thread(threads.read(thread_id)))


def stored_thread(state: ThreadState) -> StoredThread:
    """Return what this package uses of a thread's state. Later events do not change it."""
    messages = state.current_values()["messages"]
    return StoredThread(
        messages=messages,
        message_ids=state.message_ids | {message.id for message in messages},
        interrupts=list(state.progress.pending.values()),
        client_calls=open_client_calls(state),
        sent_calls=sent_calls(state),
        awaited_results=awaited_results(state.progress.pending.values(), messages),
        steps=state.step_count,
        checkpoint_id=state.checkpoint_id,
        has_next_step=state.next_step is not None,
        is_cancelled=state.is_cancelled,
    )


def with_middleware(agent: Agent, middleware: Sequence[AgentMiddleware[Any, Any]]) -> Agent:
    """Return a copy of an agent for a `Runner` of its own. Added middleware must have no tools or state keys."""
    extended = copy.copy(agent)
    extended.stack = Stack(middleware)
    return extended


def astream_with(
    agent: Agent,
    innermost: AgentMiddleware[Any, Any],
    input: Any,
    config: Config,
    *,
    context: Any,
    stream_mode: Sequence[str],
    subgraphs: bool,
) -> AsyncGenerator[Any, None]:
    """Do as `agent.astream`, with one more middleware."""
    extended = with_middleware(agent, [*agent.stack.middleware, innermost])
    runner = Runner(extended, runner_of(agent).threads)
    stream = AsyncStream(stream_mode, subgraphs)
    return stream.read(partial(runner.run, input, config, context, stream, ASYNC))


async def filter_error_text(agent: Agent, text: str, config: Config, context: Any, mode: Mode) -> str:
    """Return the text of an error as the agent's filters leave it."""
    return await runner_of(agent).filter_error_text(text, config, context, mode)

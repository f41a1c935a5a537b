"""All that this package needs from inside the agent. The other modules use only the agent's public interface."""

from dataclasses import dataclass
from typing import Any

from toolcall import BaseMessage
from toolcall._internal.mode import ASYNC, Mode
from toolcall._internal.runnable import Config

from ..agent import Agent, runner_of
from ..loop.reply_stream import whole_chunk
from ..threads.interrupts import Interrupt

__all__ = ["StoredThread", "filter_error_text", "read_thread", "whole_chunk"]


@dataclass(frozen=True)
class StoredThread:
    """A thread as it was when it was read.

    Attributes:
        messages: The conversation, with the results of the calls that have finished in an unfinished tools step.
        message_ids: The id of every message that the thread has held, including those that were removed.
        interrupts: The questions that are waiting for an answer.
        steps: How many steps the thread has taken. It is 0 for a thread that does not exist.
        checkpoint_id: The name of this state of the thread.
        has_next_step: Whether the last run stopped before its end, for any reason.
    """

    messages: list[BaseMessage]
    message_ids: set[str | None]
    interrupts: list[Interrupt]
    steps: int
    checkpoint_id: str
    has_next_step: bool


async def read_thread(agent: Agent, thread_id: str) -> StoredThread:
    """Read a thread without locking it and without blocking the event loop."""
    thread: StoredThread = await ASYNC.call(_read_thread, agent, thread_id)
    return thread


def _read_thread(agent: Agent, thread_id: str) -> StoredThread:
    state = runner_of(agent).threads.read(thread_id)
    messages = state.current_values()["messages"]
    return StoredThread(
        messages=messages,
        message_ids=state.message_ids | {message.id for message in messages},
        interrupts=list(state.progress.pending.values()),
        steps=state.step_count,
        checkpoint_id=state.checkpoint_id,
        has_next_step=state.next_step is not None,
    )


async def filter_error_text(agent: Agent, text: str, config: Config, context: Any, mode: Mode) -> str:
    """Return the text of an error as the agent's filters leave it."""
    return await runner_of(agent).filter_error_text(text, config, context, mode)

"""Reading a thread without running it."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from toolcall._internal.json import JSON

from ..hooks.pauses import Interrupt
from .access import Threads
from .journal import Journal


@dataclass(frozen=True)
class StateSnapshot:
    """A thread at one moment.

    Attributes:
        values: The public state; empty for a thread that does not exist.
        next: The step that runs next; empty when the run has finished.
        interrupts: The questions that it is paused on.
        config: Names the thread and this moment of it.
        metadata: `step`, the number of steps so far, and `source`, the name of the last.
    """

    values: JSON
    next: tuple[str, ...]
    interrupts: tuple[Interrupt, ...]
    config: JSON
    metadata: JSON


def snapshot(journal: Journal, thread_id: str) -> StateSnapshot:
    """`journal` as it is now."""
    return StateSnapshot(
        values=journal.schema.public(journal.state()) if journal.uid else {},
        next=(journal.next,) if journal.next else (),
        interrupts=tuple(journal.pending.values()),
        config={"configurable": {"thread_id": thread_id, "checkpoint_id": journal.checkpoint_id}},
        metadata={"step": journal.steps, "source": journal.last_step},
    )


def latest(threads: Threads, config: Mapping[str, Any] | None) -> StateSnapshot:
    """The thread at the config's `checkpoint_id`, or else now."""
    saver, thread_id = threads.locate(config)
    wanted = (config or {})["configurable"].get("checkpoint_id")
    if wanted is None:
        return snapshot(threads.journal(saver._read(thread_id)), thread_id)
    for state in history(threads, config, None):
        if state.config["configurable"]["checkpoint_id"] == wanted:
            return state
    raise ValueError(f"The thread {thread_id!r} has no checkpoint {wanted!r}.")


def history(threads: Threads, config: Mapping[str, Any] | None, limit: int | None) -> Iterator[StateSnapshot]:
    """The thread after each step and each edit, the newest first."""
    saver, thread_id = threads.locate(config)
    journal = threads.journal([])
    states: deque[StateSnapshot] = deque(maxlen=limit)
    for event in journal.replay(saver._read(thread_id)):
        if event["event"] in ("route", "pause") and states:
            states.pop()
        if event["event"] in ("step", "edit", "route", "pause"):
            states.append(snapshot(journal, thread_id))
    return reversed(states)

"""A thread's past and present, as users read them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from toolcall._internal.json import JSON
from toolcall._internal.runnable import Config

from .access import Threads, configured
from .events import Paused, Routed, RunCancelled, StateEdited, StepEnded
from .interrupts import Interrupt
from .state import ThreadState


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


def snapshot(state: ThreadState, thread_id: str) -> StateSnapshot:
    """Return the public form of `state`."""
    values = state.schema.public(state.current_values()) if state.uid else {}
    next_steps = () if state.next_step is None else (str(state.next_step),)
    source = None if state.last_step is None else str(state.last_step)
    return StateSnapshot(
        values=values,
        next=next_steps,
        interrupts=tuple(state.progress.pending.values()),
        config={"configurable": {"thread_id": thread_id, "checkpoint_id": state.checkpoint_id}},
        metadata={"step": state.step_count, "source": source},
    )


def read_snapshot(threads: Threads, config: Config) -> StateSnapshot:
    """Return the thread at the config's `checkpoint_id`, or else as it is now."""
    _, thread_id = threads.locate(config)
    checkpoint_id = configured(config, "checkpoint_id")
    if checkpoint_id is None:
        return snapshot(threads.read(thread_id), thread_id)
    for earlier in read_history(threads, config, None):
        if configured(earlier.config, "checkpoint_id") == checkpoint_id:
            return earlier
    raise ValueError(f"The thread {thread_id!r} has no checkpoint {checkpoint_id!r}.")


def read_history(threads: Threads, config: Config, limit: int | None) -> Iterator[StateSnapshot]:
    """Return the thread after each step and each edit, the newest first."""
    _, thread_id = threads.locate(config)
    snapshots: deque[StateSnapshot] = deque(maxlen=limit)
    for event, state in threads.read_each(thread_id):
        amends_last = isinstance(event, Routed | Paused)
        if amends_last and snapshots:
            snapshots.pop()
        if amends_last or isinstance(event, StepEnded | StateEdited | RunCancelled):
            snapshots.append(snapshot(state, thread_id))
    return reversed(snapshots)

"""Logging a pause, and telling whether a run waits at a breakpoint."""

from collections.abc import Container
from dataclasses import replace
from functools import partial

from toolcall._internal.mode import Mode

from ..errors import NoCheckpointerError
from ..hooks.pauses import Pause
from ..threads.events import Paused
from ..threads.interrupts import Interrupt
from ..threads.log import ThreadLog
from ..threads.state import ThreadState
from .admission import Admission
from .once import Once


class PauseLog:
    """Stores one run's questions, after the filters."""

    def __init__(self, log: ThreadLog, admit: Admission, mode: Mode) -> None:
        self._log = log
        self._admit = admit
        self._filtered: Once[Interrupt] = Once(mode)

    async def save(self, task: str, pause: Pause) -> None:
        """Store the questions that `task` is waiting on."""
        if not pause.interrupts:
            return
        if not self._log.is_stored:
            raise NoCheckpointerError(
                "The run paused, but could never be resumed. Build the agent with a checkpointer, "
                'such as checkpointer=InMemorySaver(), and pass {"configurable": {"thread_id": ...}}. '
                "If another agent's middleware runs this one, give it to that agent with as_tool() instead."
            ) from None

        # Every call of a batch asks the same question, which is filtered and stored in full only once.
        filtered = [await self._filtered.get(asked.id, partial(self._filter, asked)) for asked in pause.interrupts]
        with self._log.lock:
            pending = self._log.state.progress.pending
            questions = [question.id if question.id in pending else question for question in filtered]
            self._log.record(Paused(task, questions))
        await self._log.flush()

    async def _filter(self, question: Interrupt) -> Interrupt:
        return replace(question, value=await self._admit.question(question))


def is_at_breakpoint(state: ThreadState, interrupt_after: Container[str]) -> bool:
    """Return whether the run stops at a breakpoint here, and nothing shows that it has been told to go on."""
    progress = state.progress
    if progress.is_requested or progress.attempts:
        return False
    return progress.stopped_at_breakpoint or str(state.last_step) in interrupt_after

"""Logging a pause."""

from ..errors import NoCheckpointerError
from ..hooks.pauses import Pause
from ..threads.events import Paused
from ..threads.interrupts import Interrupt
from ..threads.log import ThreadLog


async def log_pause(log: ThreadLog, task: str, pause: Pause) -> None:
    """Store the questions that `task` is waiting on."""
    if not log.is_stored:
        raise NoCheckpointerError(
            "The run paused, but could never be resumed. Build the agent with a checkpointer, "
            'such as checkpointer=InMemorySaver(), and pass {"configurable": {"thread_id": ...}}.'
        ) from None
    if not pause.interrupts:
        return

    with log.lock:
        pending = log.state.progress.pending
        questions: list[Interrupt | str] = []
        for question in pause.interrupts:
            # Every call of a batch asks the same question, which is stored in full only once.
            questions.append(question.id if question.id in pending else question)
        log.record(Paused(task, questions))
    await log.flush()

"""Ending a turn that someone has cancelled. `threads/cancels.py` is how the request reaches the run."""

from functools import partial
from typing import Any

from toolcall.wire.approvals import APPROVAL_SENT, marked_as_sent, waiting_answers

from ..threads.access import Threads
from ..threads.cancels import ask_to_cancel
from ..threads.events import CallFinished, Outcome, RunCancelled, StateEdited
from ..threads.log import ThreadLog
from ..threads.requests import turn_of_request
from .admission import Admission
from .open_calls import close_open_calls
from .subagent_effects import count_names, describe_effects, tools_started_for_call


def request_cancellation(threads: Threads, thread_id: str, request_id: str | None) -> bool:
    """Ask for a thread's turn to be cancelled, and return whether it was unfinished.

    Args:
        request_id: If the thread took this request in an earlier turn, the present one is left alone.
    """
    state = threads.read(thread_id)
    is_about_earlier_turn = turn_of_request(state, request_id) not in (None, state.turn_count)
    if state.next_step is None or is_about_earlier_turn:
        return False
    ask_to_cancel(threads.saver, thread_id, state)
    return True


async def record_cancellation(log: ThreadLog, admit: Admission) -> list[CallFinished]:
    """End the turn in one write, and return the results that its open calls were given."""
    closings = await close_open_calls(log, admit, "the run was cancelled", remark_on=partial(_unfinished_work, log))
    _withdraw_approvals(log)
    await log.save(RunCancelled())
    return closings


def _unfinished_work(log: ThreadLog, call: Any) -> str:
    """Return what the model must know of a call that was stopped between its attempts, or inside a sub-agent."""
    attempts = log.state.progress.attempts_at(call["id"])
    remarks = []
    if attempts.returned:
        # A wrapper may have split the call into parts, of which only these have run.
        names = count_names(attempt.tool_name for attempt in attempts.returned)
        remarks.append(f"The run was cancelled after this call had run {names}, which may be only a part of it.")
    if attempts.outcome is not Outcome.RETURNED:
        remarks.append(describe_effects(tools_started_for_call(log, call["id"])))
    return "\n".join(filter(None, remarks))


def _withdraw_approvals(log: ThreadLog) -> None:
    """The next request would carry these, and the provider would then make the calls that they approve."""
    answers = waiting_answers(log.state.values["messages"])
    unsent = [answer for answer in answers if not answer.additional_kwargs.get(APPROVAL_SENT)]
    if unsent:
        log.record(StateEdited({"messages": [marked_as_sent(answer) for answer in unsent]}))

"""Giving the open calls of a reply their results without running anything, because the turn is over."""

from collections.abc import Callable, Container
from typing import Any

from toolcall._internal.json import JSON
from toolcall.tools.base import UNKNOWN

from ..threads.attempts import Attempts
from ..threads.events import CallFinished, CallOutput, Outcome, StepEnded
from ..threads.log import ThreadLog
from ..threads.steps import TOOLS
from .admission import Admission
from .outputs import error_result, from_logged, results_for, to_logged, with_text
from .subagent_effects import tools_started_for_call


async def close_open_calls(
    log: ThreadLog,
    admit: Admission,
    reason: str,
    answered: Container[str] = (),
    remark_on: Callable[[Any], str] = lambda call: "",
) -> list[CallFinished]:
    """End the tools step, and return the results that this has added.

    Args:
        reason: Why a call that never started will not.
        answered: The calls that a new input has results for.
        remark_on: Returns what the model must be told about a call besides its result.
    """
    results = log.state.progress.results
    call_ids = []
    closings = []
    for call in log.state.open_calls():
        if call["id"] in results:
            call_ids.append(call["id"])
        elif call["id"] not in answered:
            call_ids.append(call["id"])
            update = await _closing_update(log, admit, call, reason, remark_on(call))
            closings.append(CallFinished(call["id"], CallOutput(update)))

    for event in closings:
        log.record(event)
    if call_ids:
        log.record(StepEnded(TOOLS, {}, None, call_ids))
    return closings


async def _closing_update(log: ThreadLog, admit: Admission, call: Any, reason: str, remark: str) -> JSON:
    """Return the update that answers `call`: what its tool returned, or else why there is nothing."""
    attempts = log.state.progress.attempts_at(call["id"])
    if output := _last_output(log, call["id"], attempts):
        if remark:
            remarked = with_text(from_logged(output), call["id"], after=f"\n{remark}")
            output = await to_logged(remarked, call, admit, log.state)
        return output.update

    if attempts.started and not _was_stopped_at_entry(log, call["id"], attempts):
        text = f"This call did not finish. {UNKNOWN}"
    else:
        text = call.get("error", f"This call was not run: {reason}.")
    if remark:
        text += f"\n{remark}"
    return await admit.update({"messages": [error_result(call, text)]})


def _was_stopped_at_entry(log: ThreadLog, call_id: str, attempts: Attempts) -> bool:
    """Return whether the call's one attempt was logged, and then stopped before it could do or ask anything."""
    paused_without_question = call_id in log.state.progress.pausing
    return attempts.started == 1 and paused_without_question and not tools_started_for_call(log, call_id)


def _last_output(log: ThreadLog, call_id: str, attempts: Attempts) -> CallOutput | None:
    """Return what the last attempt returned, if that can stand as the call's result."""
    if attempts.outcome is not Outcome.RETURNED:
        return None
    output = attempts.returned[-1].output
    if output is None or not results_for(call_id, output.update):
        return None
    try:
        log.check(output.update)
    except Exception:  # An update that no reducer accepts must not block the thread for good.
        return None
    return output

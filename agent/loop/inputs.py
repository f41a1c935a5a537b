"""Logging what a caller passes to an agent: new messages, or the answer to a pause."""

from collections.abc import Mapping
from typing import Any

from toolcall import ToolMessage
from toolcall._internal.json import JSON, omit
from toolcall.tools.base import UNKNOWN

from ..hooks.requests import NO_ANSWER, Command
from ..hooks.scope import RunHandle
from ..threads.attempts import Attempts
from ..threads.events import CallFinished, CallOutput, Outcome, Resumed, StateEdited, StepEnded
from ..threads.log import ThreadLog
from ..threads.steps import INPUT, TOOLS, Step
from .admission import Admission
from .answers import Answers
from .outputs import error_result, results_for
from .state_edits import accounting_for_started_calls


async def record_input(log: ThreadLog, admit: Admission, input: Mapping[str, Any], first_step: Step | None) -> None:
    """Start a new turn. If the input is refused, nothing is recorded."""
    public_input = omit(dict(input), *log.state.schema.private, "structured_response")
    update = await admit.update(public_input)
    log.check(update)

    messages = update.get("messages", ())
    answered = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
    # Closing the calls ends their step, and with it what the state knows of them.
    reply = log.state.unfinished_reply()
    started = set(log.state.progress.attempts)
    await _close_open_calls(log, admit, answered)
    log.record(StepEnded(INPUT, log.state.without_orphans(update, reply, started), first_step))


async def record_command(run: RunHandle, admit: Admission, command: Command, checks: Answers) -> None:
    """Record a command's update and answers: both, or neither."""
    if command.goto:
        raise ValueError("An input cannot use goto. To skip the open calls, send a new message.")
    log = run.log
    answers = {}
    if command.resume is not NO_ANSWER:
        pending = log.state.progress.pending
        for interrupt_id, answer in checks.match(command.resume).items():
            answers[interrupt_id] = await admit.answer(answer, pending[interrupt_id])
    update = await admit.update(command.update)

    log.check(update, answers=answers)
    update = accounting_for_started_calls(run, update)
    if update:
        log.record(StateEdited(update))
    if answers:
        log.record(Resumed(answers))


async def _close_open_calls(log: ThreadLog, admit: Admission, answered: set[str]) -> None:
    """End the tools step without running anything, because the conversation has moved on.

    Args:
        answered: The calls that the new input has results for.
    """
    results = log.state.progress.results
    call_ids = []
    closings = []
    for call in log.state.open_calls():
        if call["id"] in results:
            call_ids.append(call["id"])
        elif call["id"] not in answered:
            call_ids.append(call["id"])
            update = await _closing_update(log, admit, call)
            closings.append(CallFinished(call["id"], CallOutput(update)))

    for event in closings:
        log.record(event)
    if call_ids:
        log.record(StepEnded(TOOLS, {}, None, call_ids))


async def _closing_update(log: ThreadLog, admit: Admission, call: Any) -> JSON:
    """Return the update that answers `call`: what its tool returned, or else why there is nothing."""
    attempts = log.state.progress.attempts_at(call["id"])
    if update := _returned_update(log, call["id"], attempts):
        return update
    if attempts.started:
        text = f"This call did not finish. {UNKNOWN}"
    else:
        text = call.get("error", "This call was not run: the user moved on.")
    return await admit.update({"messages": [error_result(call, text)]})


def _returned_update(log: ThreadLog, call_id: str, attempts: Attempts) -> JSON | None:
    if attempts.outcome is not Outcome.RETURNED:
        return None
    output = attempts.returned[-1].output
    if output is None or not results_for(call_id, output.update):
        return None
    try:
        log.check(output.update)
    except Exception:  # An update that no reducer accepts must not block the thread for good.
        return None
    return output.update

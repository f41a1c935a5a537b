"""Logging what a caller passes to an agent: new messages, or the answer to a pause."""

from collections.abc import Mapping
from typing import Any

from toolcall import ToolMessage
from toolcall._internal.json import omit

from ..hooks.requests import NO_ANSWER, Command
from ..hooks.scope import RunHandle
from ..threads.events import Resumed, StateEdited, StepEnded
from ..threads.log import ThreadLog
from ..threads.steps import INPUT, Step
from .admission import Admission
from .answers import Answers
from .cancel_notes import marked_as_following_cancellation
from .open_calls import close_open_calls
from .state_edits import accounting_for_started_calls


async def record_input(log: ThreadLog, admit: Admission, input: Mapping[str, Any], first_step: Step | None) -> None:
    """Start a new turn. If the input is refused, nothing is recorded."""
    public_input = omit(dict(input), *log.state.schema.private, "structured_response")
    update = await admit.update(public_input)
    if log.state.is_cancelled:
        update = marked_as_following_cancellation(update)
    log.check(update)

    messages = update.get("messages", ())
    answered = {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}
    # Closing the calls ends their step, and with it what the state knows of them.
    reply = log.state.unfinished_reply()
    started = set(log.state.progress.attempts)
    await close_open_calls(log, admit, "the user moved on", answered)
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

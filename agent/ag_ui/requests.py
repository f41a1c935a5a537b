"""Choosing the agent's input from a client's request."""

from collections.abc import Sequence

from ag_ui import core
from starlette.exceptions import HTTPException

from toolcall._internal.json import JSON

from .. import Command
from .interrupts import check_coverage, resume_command
from .messages import to_human_message
from .thread import StoredThread


def agent_input(run_input: core.RunAgentInput, thread: StoredThread, max_new_parts: int) -> JSON | Command | None:
    """Return the new user messages, or else the answers, or else `None` to continue the run.

    Raises `ValueError`, or `HTTPException` for too many messages.
    """
    resume = run_input.resume or []
    new_messages = _new_user_messages(run_input.messages, thread)
    has_answers = any(entry.status != "cancelled" for entry in resume)

    if new_messages and not has_answers:
        if sum(map(_count_parts, new_messages)) > max_new_parts:
            raise HTTPException(413, f"The new messages have more than {max_new_parts:,} parts in all. Send fewer.")
        check_coverage(resume, thread.interrupts)
        ids = {message.id for message in new_messages}
        if len(ids) < len(new_messages):
            raise ValueError("Each user message needs an id of its own.")
        return {"messages": [to_human_message(message) for message in new_messages]}

    if resume:
        return resume_command(resume, thread.interrupts)
    if not thread.steps:
        raise ValueError("There is nothing on this thread yet. Send a user message.")
    return None


def _count_parts(message: core.UserMessage) -> int:
    return 1 if isinstance(message.content, str) else len(message.content)


def _new_user_messages(messages: Sequence[core.Message], thread: StoredThread) -> list[core.UserMessage]:
    """Return the client's last run of consecutive user messages, back to the first that the thread knows.

    An unknown message before that run is history from elsewhere, and may have been acted on there.
    """
    newest_first: list[core.UserMessage] = []
    for message in reversed(messages):
        if isinstance(message, core.UserMessage):
            if message.id in thread.message_ids:
                break
            newest_first.append(message)
        elif newest_first:
            break
    return newest_first[::-1]

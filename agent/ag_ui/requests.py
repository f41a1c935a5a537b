"""Choosing the agent's input from a client's request."""

from collections.abc import Iterable, Mapping, Sequence

from ag_ui import core
from starlette.exceptions import HTTPException

from toolcall import ToolMessage
from toolcall._internal.json import JSON

from .. import Command
from .interrupts import answers_in, check_coverage
from .messages import to_human_message, to_tool_message
from .thread import StoredThread


def client_results(run_input: core.RunAgentInput, thread: StoredThread, max_parts: int) -> dict[str, ToolMessage]:
    """Return the request's results for open calls to the client's tools, by call id. Other tool messages are history.

    Raises `ValueError`, or `HTTPException` for too many parts.
    """
    given = {}
    for message in run_input.messages:
        if isinstance(message, core.ToolMessage) and message.tool_call_id in thread.client_calls:
            given[message.tool_call_id] = message
    _check_size(given.values(), max_parts)
    return {call_id: to_tool_message(message, thread.client_calls[call_id]) for call_id, message in given.items()}


def agent_input(
    run_input: core.RunAgentInput, thread: StoredThread, results: Mapping[str, ToolMessage], max_new_parts: int
) -> JSON | Command | None:
    """Return the new user messages, or else the answers, or else `None` to continue the run.

    Raises `ValueError`, or `HTTPException` for too many messages.
    """
    resume = run_input.resume or []
    new_messages = _new_user_messages(run_input.messages, thread)
    has_answers = any(entry.status != "cancelled" for entry in resume)

    if new_messages and not has_answers:
        _check_size(new_messages, max_new_parts)
        check_coverage(resume, thread.interrupts)
        ids = {message.id for message in new_messages}
        if len(ids) < len(new_messages):
            raise ValueError("Each user message needs an id of its own.")
        return {"messages": [to_human_message(message) for message in new_messages]}

    awaited = [call_id for call_id in thread.awaited_results if call_id in results]
    answers: JSON = {thread.awaited_results[call_id]: True for call_id in awaited}
    # A result for a call that waits behind a review would be lost, unless the review is answered with it.
    if resume or len(awaited) < len(results):
        answers |= answers_in(resume, thread.interrupts)
    if answers:
        return Command(resume=answers)
    if not thread.steps:
        raise ValueError("There is nothing on this thread yet. Send a user message.")
    return None


def _check_size(messages: Iterable[core.UserMessage | core.ToolMessage], max_parts: int) -> None:
    count = sum(1 if isinstance(message.content, str) else len(message.content) for message in messages)
    if count > max_parts:
        raise HTTPException(413, f"The new messages have more than {max_parts:,} parts in all. Send fewer.")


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

"""Keeps a retry, a fallback or a resumed run from sending an approval again. See `toolcall.wire.approvals`."""

from collections.abc import AsyncIterator, Container
from contextlib import asynccontextmanager

from toolcall import BaseMessage, ProviderError, ToolMessage
from toolcall.wire.approvals import APPROVAL_SENT, marked_as_sent, waiting_answers, was_turned_away

from ..threads.events import StateEdited
from ..threads.log import ThreadLog


@asynccontextmanager
async def spending_approvals(log: ThreadLog, messages: list[BaseMessage]) -> AsyncIterator[list[BaseMessage]]:
    """Store that a request's approvals are sent, and then yield its messages with those marked that were sent before.

    The mark is on the stored message, so it outlives a crash, and stays with a history that is passed to a new run.
    """
    call_ids = {answer.tool_call_id for answer in waiting_answers(messages)}
    if not call_ids:
        yield messages
        return

    with log.lock:  # A wrapper may make several requests at once.
        stored = [message for message in log.state.values["messages"] if _answers(message, call_ids)]
        unsent = [message for message in stored if not message.additional_kwargs.get(APPROVAL_SENT)]
        if unsent:
            log.record(StateEdited({"messages": [marked_as_sent(message) for message in unsent]}))
    await log.flush()

    # A wrapper that retries still holds the messages as they were before the mark.
    spent = {message.tool_call_id for message in stored if message not in unsent}
    try:
        yield [marked_as_sent(message) if _answers(message, spent) else message for message in messages]
    except ProviderError as error:
        if unsent and was_turned_away(error):
            await log.save(StateEdited({"messages": unsent}))
        raise


def _answers(message: BaseMessage, call_ids: Container[str]) -> bool:
    return isinstance(message, ToolMessage) and message.tool_call_id in call_ids

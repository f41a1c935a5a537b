"""Approvals of calls that the provider makes itself, such as to an MCP server.

The provider makes the call during each request that carries the approval without its outcome. So an approval is sent
once: it is spent when a later reply follows it, or when an agent has marked it as sent.
"""

import copy
from collections.abc import Sequence

from .._internal.json import JSON
from ..errors import ProviderError
from ..messages import AIMessage, BaseMessage, ToolMessage
from ..tools.declarations import MCP_APPROVAL
from .client_tools import json_in

# The key in a result's `additional_kwargs` which says that a request has carried it. Stored threads hold it.
APPROVAL_SENT = "approval_sent"
ONLY_APPROVED = "[This only approved the call. It does not show that the call was made.]"


def approves(answer: str, request: JSON) -> bool:
    """Return whether `answer` repeats the request. Nothing else approves, as the provider would run the original."""
    return bool(json_in(answer) == {"approve": request})


def waiting_answers(messages: Sequence[BaseMessage]) -> list[ToolMessage]:
    """Return the answers to the latest reply's requests for approval."""
    results = []
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            results.append(message)
        elif isinstance(message, AIMessage):
            asked = {call["id"] for call in message.tool_calls if call["name"] == MCP_APPROVAL}
            return [result for result in results if result.tool_call_id in asked]
    return []


def marked_as_sent(answer: BaseMessage) -> BaseMessage:
    """Return a copy of an answer that no longer approves anything."""
    marked = copy.copy(answer)
    marked.additional_kwargs = {**answer.additional_kwargs, APPROVAL_SENT: True}
    return marked


def without_approvals(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Return a history in a form that makes the provider run nothing."""
    waiting = waiting_answers(messages)
    return [marked_as_sent(message) if message in waiting else message for message in messages]


def was_turned_away(error: ProviderError) -> bool:
    """Return whether the provider refused a request before it began on it.

    A rate limit inside a stream, or a context overflow, can come after the approved call has been made.
    """
    return error.status in (401, 429)

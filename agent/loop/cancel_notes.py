"""Telling the model where a turn was cancelled, so that what was asked for then does not look like work to do.

The thread gains no message. The first one after a cancellation is marked, and the note is added to each request.
"""

import copy

from toolcall import BaseMessage, HumanMessage
from toolcall._internal.json import JSON

from ..hooks.requests import correction

# A key in a message's `additional_kwargs`. Stored threads hold it.
_FOLLOWS_CANCELLATION = "follows_cancellation"
_NOTE = "[The work above was cancelled. Do not carry on with it unless you are asked to.]"


def marked_as_following_cancellation(update: JSON) -> JSON:
    """Return an input's update with the mark on its first message from the user."""
    messages = list(update.get("messages", ()))
    for position, message in enumerate(messages):
        if isinstance(message, HumanMessage):
            marked = copy.copy(message)
            marked.additional_kwargs = {**message.additional_kwargs, _FOLLOWS_CANCELLATION: True}
            messages[position] = marked
            return {**update, "messages": messages}
    return update


def with_cancel_notes(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Return a request's messages with the note before each one that is marked."""
    noted: list[BaseMessage] = []
    for message in messages:
        if _FOLLOWS_CANCELLATION in message.additional_kwargs:
            noted.append(correction(_NOTE))
        noted.append(message)
    return noted

"""A reply that used up its tokens before it said anything, as a model that reasons at length may."""

from toolcall import AIMessage, BaseMessage, RemoveMessage
from toolcall.messages.types import all_calls

from ..errors import EmptyReplyError
from ..threads.events import StateEdited
from ..threads.log import ThreadLog

_MEDIA = ("image", "file", "audio", "video")


def is_empty_at_limit(message: BaseMessage) -> bool:
    """Return whether `message` is a reply that hit the token limit with no text, call or media."""
    if not isinstance(message, AIMessage) or message.finish_reason != "length":
        return False
    if message.text.strip() or all_calls(message):
        return False
    return isinstance(message.content, str) or not any(block["type"] in _MEDIA for block in message.content)


def withdraw_empty_reply(log: ThreadLog) -> EmptyReplyError | None:
    """If the history ends in such a reply, remove it so that the model can be asked again, and return the error."""
    values = log.state.values
    messages = values["messages"]
    if not messages or not is_empty_at_limit(messages[-1]) or "structured_response" in values:
        return None

    log.record(StateEdited({"messages": [RemoveMessage(messages[-1].id)]}))
    return EmptyReplyError(
        "The model reached its token limit before it wrote an answer. Raise max_tokens, or lower reasoning_effort."
    )

"""Shortens long tool results in what the model is sent, and leaves the stored history as it is."""

import copy
from typing import Any

from toolcall import AIMessage, BaseMessage, ToolMessage
from toolcall.messages import ToolCall
from toolcall.messages.block_size import content_size
from toolcall.messages.text_size import SIZE_OF_TOKEN

from ..hooks.middleware import AgentMiddleware
from ._result_excerpt import result_excerpt
from ._settings import whole


class ToolResultLimitMiddleware(AgentMiddleware[Any, Any]):
    """Sends the model the start and end of each long tool result, and says how much is left out.

    The thread keeps the whole result. Results that were stored before this was added are shortened too.

    Args:
        max_tokens: The most that one result may take, by an estimate that needs no tokenizer.
    """

    def __init__(self, *, max_tokens: int) -> None:
        self.max_tokens = whole("max_tokens", max_tokens, 1)

    def shorten_for_model(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        """Return `messages` with shortened copies of the long results."""
        replies = [message for message in messages if isinstance(message, AIMessage)]
        calls = {call["id"]: call for reply in replies for call in reply.tool_calls}
        return [self._shorten(message, calls) for message in messages]

    def _shorten(self, message: BaseMessage, calls: dict[str, ToolCall]) -> BaseMessage:
        """This looks at only a result and its call, so that a cached prompt stays valid as the thread grows."""
        max_size = self.max_tokens * SIZE_OF_TOKEN
        if not isinstance(message, ToolMessage) or content_size(message.content) <= max_size:
            return message
        shortened = copy.copy(message)
        shortened.content = result_excerpt(message.content, calls.get(message.tool_call_id), max_size)
        return shortened

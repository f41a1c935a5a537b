"""Shortens long tool results in what the model is sent, and leaves the stored history as it is."""

import copy
from typing import Any

from toolcall import BaseMessage, ToolMessage
from toolcall.messages.block_size import content_size
from toolcall.messages.text_size import SIZE_OF_TOKEN

from ..hooks.middleware import AgentMiddleware
from ._excerpt import excerpt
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
        return [self._shorten(message) for message in messages]

    def _shorten(self, message: BaseMessage) -> BaseMessage:
        """This looks at nothing but the one message, so that a cached prompt stays valid as the thread grows."""
        max_size = self.max_tokens * SIZE_OF_TOKEN
        if not isinstance(message, ToolMessage) or content_size(message.content) <= max_size:
            return message
        shortened = copy.copy(message)
        shortened.content = excerpt(message.content, max_size)
        return shortened

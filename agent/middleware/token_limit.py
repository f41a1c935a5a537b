"""Bounds the tokens that an agent uses."""

from collections.abc import Callable
from typing import Any

from toolcall.errors import StructuredOutputValidationError

from ..types import ModelRequest
from ._limits import Limit
from .base import inline
from .errors import TokenLimitExceededError


class TokenLimitMiddleware(Limit):
    """Makes no further model call once the reported `total_tokens` add up to a limit. The last call may pass it.

    It counts every reply that comes through it, so list it after any middleware that discards replies.

    Args:
        thread_limit: The tokens for a thread.
        run_limit: The tokens for one input, across its pauses.
        exit_behavior: `"end"` finishes with a reply that names the limit; `"error"` raises `TokenLimitExceededError`.
    """

    _subject, _error = "Token", TokenLimitExceededError

    @inline
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Count what the call used."""
        replies = []
        try:
            response = await handler(request)
            replies = response.result
            return response
        except StructuredOutputValidationError as error:
            replies = [error.ai_message]
            raise
        finally:
            usages = filter(None, (getattr(reply, "usage_metadata", None) for reply in replies))
            if used := sum(usage["total_tokens"] for usage in usages):
                self._count(request.runtime, used)

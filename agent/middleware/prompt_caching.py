"""Asks the provider to cache the prompt."""

from collections.abc import Callable
from typing import Any, Literal

from ..hooks.calling import sync_or_async
from ..hooks.middleware import AgentMiddleware
from ..hooks.requests import ModelRequest
from ._settings import one_of


class PromptCachingMiddleware(AgentMiddleware[Any, Any]):
    """Sets cache marks for the providers that need them, and changes no other provider's request.

    Args:
        ttl: How long the provider keeps the prompt. A custom model gets it as the option `prompt_cache`.
    """

    def __init__(self, ttl: Literal["5m", "1h"] = "5m") -> None:
        self.ttl = one_of("ttl", ttl, "5m", "1h")

    @sync_or_async
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Put the setting on the request, so that it applies to whichever model is called."""
        settings = {"prompt_cache": self.ttl, **request.model_settings}
        return await handler(request.override(model_settings=settings))

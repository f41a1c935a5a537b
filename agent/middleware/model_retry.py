"""Calls the model again when it fails."""

from collections.abc import Callable
from typing import Any

from toolcall import AIMessage

from ..hooks.middleware import inline
from ..hooks.requests import ModelRequest, ModelResponse
from ._retry import Retrying, failure_text, model_errors


class ModelRetryMiddleware(Retrying):
    """Retries a failed model call, even one that failed in mid-stream, with growing waits.

    Args:
        max_retries: How many tries may follow the first.
        retry_on: Exception types, or a function of the exception. By default all but a `ProviderError` that is not
            `retryable`. Any other error is raised at once.
        on_failure: When the tries run out, `"continue"` makes the error's text the reply, `"error"` raises it, and
            a function of the exception words the reply.
        backoff_factor: Multiplies the wait after each try. 0 keeps it constant.
        initial_delay: The first wait, in seconds. A provider's `retry_after` can lengthen any wait.
        max_delay: The longest wait. If a provider asks for more, the tries have run out.
        jitter: Vary each wait by up to a quarter.
    """

    @inline
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Try until there is a reply."""
        return await self._try(request, handler)

    def _failures(self, error: Exception) -> list[Exception]:
        return model_errors(error)

    def _stand_in(self, request: Any, error: Exception, attempts: int, text: str | None) -> Any:
        text = failure_text("Model call", error, attempts) if text is None else text
        return ModelResponse([AIMessage(text)], error=error)

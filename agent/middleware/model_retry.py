"""Calls the model again when it fails."""

from collections.abc import Callable
from typing import Any

from toolcall import AIMessage

from ..hooks.calling import sync_or_async
from ..hooks.requests import ModelRequest, ModelResponse
from ._retry import Retrying, failure_text, model_errors


class ModelRetryMiddleware(Retrying):
    """Retries a failed model call, even one that failed in mid-stream, with growing waits.

    Args:
        max_retries: How many attempts may follow the first.
        retry_on: Exception types, or a function of the exception. By default all but a `ProviderError` that is not
            `retryable`. Any other error is raised at once.
        on_failure: When no retries are left, `"continue"` makes the error's text the reply, `"error"` raises it, and
            a function of the exception returns the reply's text.
        backoff_factor: Multiplies the wait after each attempt. 0 keeps it constant.
        initial_delay: The first wait, in seconds. A provider's `retry_after` can lengthen any wait.
        max_delay: The longest wait. If a provider asks for more, there is no further retry.
        jitter: Vary each wait by up to a quarter.
    """

    @sync_or_async
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Call the model until it replies or no retries are left."""
        return await self._call_with_retries(request, handler)

    def _failures_behind(self, error: Exception) -> list[Exception]:
        return model_errors(error)

    def _failure_result(
        self, request: ModelRequest, error: Exception, attempts: int, text: str | None, is_repeatable: bool
    ) -> ModelResponse:
        if text is None:
            text = failure_text("Model call", error, attempts)
        return ModelResponse([AIMessage(text)], error=error)

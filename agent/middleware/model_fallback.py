"""Asks another model when one fails."""

from collections.abc import Callable
from typing import Any

from toolcall import BaseChatModel

from ..hooks.calling import sync_or_async
from ..hooks.middleware import AgentMiddleware
from ..hooks.requests import ModelRequest, ModelResponse, as_model
from ._retry import is_recoverable, model_errors
from ._settings import ErrorTest, error_predicate
from .errors import NOT_FAILURES


class ModelFallbackMiddleware(AgentMiddleware[Any, Any]):
    """Sends a failed request to each of these models in turn. Every call starts again from the agent's own.

    If all fail, the last error is raised, unless an earlier one is a `context_overflow` or `malformed_tool_call`,
    which a summarizer or the loop can still recover from. The error that is raised has them all in `model_errors`,
    so that a retry further out can judge each.

    Args:
        first_model: A model or a model string, of any provider.
        additional_models: The ones to try after it.
        fallback_on: Exception types, or a function of the exception.
    """

    def __init__(
        self,
        first_model: BaseChatModel | str,
        *additional_models: BaseChatModel | str,
        fallback_on: ErrorTest = (Exception,),
    ) -> None:
        self.models = [as_model(model) for model in (first_model, *additional_models)]
        self.fallback_on = error_predicate("fallback_on", fallback_on)

    @sync_or_async
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Try each model until one replies."""
        errors: list[Exception] = []
        for model in (request.model, *self.models):
            response = await _attempt(request, handler, model)
            if response.error is None:
                return response
            last_error = response.error
            errors += model_errors(last_error)
            if not await request.runtime.call(self.fallback_on, last_error):
                break

        recoverable = next(filter(is_recoverable, errors), None)
        if recoverable is None and response.result:
            # An inner retry has already turned the failure into a reply.
            return response
        error = recoverable or last_error
        vars(error)["model_errors"] = _without_repeats(errors)
        raise error


async def _attempt(request: ModelRequest, handler: Callable[..., Any], model: BaseChatModel) -> ModelResponse:
    """Send the request to `model`. A failure is returned as the response's `error`."""
    try:
        response: ModelResponse = await handler(request.override(model=model))
    except NOT_FAILURES:
        raise
    except Exception as error:
        return ModelResponse([], error=error)
    return response


def _without_repeats(errors: list[Exception]) -> list[Exception]:
    by_identity = {id(error): error for error in errors}
    return list(by_identity.values())

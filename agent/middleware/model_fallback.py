"""Asks another model when one fails."""

from collections.abc import Callable
from typing import Any

from toolcall import BaseChatModel

from ..hooks.middleware import AgentMiddleware, inline
from ..hooks.requests import ModelRequest, ModelResponse, as_model
from ._retry import is_mendable, model_errors
from ._settings import ErrorTest, error_test
from .errors import NOT_FAILURES


class ModelFallbackMiddleware(AgentMiddleware[Any, Any]):
    """Sends a failed request to each of these models in turn. Every call starts again from the agent's own.

    If all fail, the last failure stands, unless an earlier one is a `context_overflow` or `malformed_tool_call`,
    which a summarizer or the loop can still put right. The error that is raised has them all in `model_errors`,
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
        self.fallback_on = error_test("fallback_on", fallback_on)

    @inline
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Try each model until one replies."""
        errors: list[Exception] = []
        for model in (request.model, *self.models):
            try:
                response = await handler(request.override(model=model))
            except NOT_FAILURES:
                raise
            except Exception as error:
                response = ModelResponse([], error=error)
            if response.error is None:
                return response
            errors += model_errors(response.error)
            if not await request.runtime.call(self.fallback_on, response.error):
                break
        mendable = next(filter(is_mendable, errors), None)
        if mendable is None and response.result:  # An inner retry has worded the failure as a reply.
            return response
        raised = mendable or response.error
        vars(raised)["model_errors"] = list({id(error): error for error in errors}.values())
        raise raised

"""Bounds the number of model calls."""

from collections.abc import Callable
from typing import Any

from ..hooks.middleware import inline
from ..hooks.requests import ModelRequest
from ..hooks.runtime import Runtime
from ._limits import Limit
from .errors import LimitExceededError, ModelCallLimitExceededError


class ModelCallLimitMiddleware(Limit):
    """Stops a run that has had its model calls. A call's retries, fallbacks and restarts count as one with it.

    Args:
        thread_limit: The most calls in a thread.
        run_limit: The most calls for one input, across its pauses.
        exit_behavior: `"end"` finishes with a reply that names the limit; `"error"` raises
            `ModelCallLimitExceededError`.
    """

    _subject, _error = "Model call", ModelCallLimitExceededError

    def _stop(self, runtime: Runtime[Any]) -> LimitExceededError | None:
        runtime.notes(self, "run")["counted"] = False  # Not yet, since a later hook may jump away from the model.
        return self._reached(runtime)

    @inline
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Count the call, the first time that it comes through."""
        notes = request.runtime.notes(self, "run")
        if not notes.get("counted"):
            notes["counted"] = True
            self._count(request.runtime, 1)
        return await handler(request)

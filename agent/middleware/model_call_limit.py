"""Limits the number of model calls."""

from collections.abc import Callable
from typing import Any

from ..hooks.calling import sync_or_async
from ..hooks.hook import only_when_called
from ..hooks.requests import ModelRequest
from ..hooks.runtime import Runtime
from ._limits import Limit
from .errors import LimitExceededError, ModelCallLimitExceededError

# The key of a run's note: whether the current model call has been counted. Stored threads hold it.
_COUNTED = "counted"


class ModelCallLimitMiddleware(Limit):
    """Stops a run that has used up its model calls. A call counts once, with its retries, fallbacks and restarts.

    Args:
        thread_limit: The most calls in a thread.
        run_limit: The most calls for one input, across its pauses.
        exit_behavior: `"end"` finishes with a reply that names the limit; `"error"` raises
            `ModelCallLimitExceededError`.
    """

    _subject = "Model call"
    _error_type = ModelCallLimitExceededError

    def _reason_to_stop(self, runtime: Runtime[Any]) -> LimitExceededError | None:
        # The call is not counted yet, since a later hook may jump away from the model.
        runtime.notes(self, "local")[_COUNTED] = False
        return self._limit_error(runtime)

    @sync_or_async
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Count the call on its first attempt."""
        self._count_once(request.runtime)
        return await handler(request)

    @only_when_called
    def after_model(self, state: Any, runtime: Runtime[Any]) -> Any:
        """Count the call, for middleware that calls only the hooks in which LangChain does the work."""
        self._count_once(runtime)

    def _count_once(self, runtime: Runtime[Any]) -> None:
        notes = runtime.notes(self, "local")
        if not notes.get(_COUNTED):
            notes[_COUNTED] = True
            self._add_to_counts(runtime, 1)

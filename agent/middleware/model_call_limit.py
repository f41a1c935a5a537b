"""Limits the number of model calls."""

from collections.abc import Callable
from typing import Any

from ..hooks.calling import sync_or_async
from ..hooks.guards import guards_nothing, is_called_by_another, require_hook_in_agent
from ..hooks.hook import only_when_called
from ..hooks.requests import ModelRequest
from ..hooks.runtime import Runtime
from ..hooks.scope import require_scope
from ._limits import COUNT, Limit
from .errors import LimitExceededError, ModelCallLimitExceededError

# The key of a run's note: whether the current model call has been counted. Stored threads hold it.
_COUNTED = "counted"
# The key of a thread's note: the middleware that calls this one is known to call a hook that counts.
_SEES_CALLS = "sees_calls"
# The key of a thread's note: the id of the last call that was counted before it was made.
_COUNTED_AHEAD = "counted_ahead"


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
        # Until another hook is called, this may be the only chance to count.
        counts_ahead = is_called_by_another(self) and not runtime.notes(self).get(_SEES_CALLS)
        if counts_ahead:
            self._take_back_skipped_call(runtime)

        # Otherwise the call is not counted yet, since a later hook may jump away from the model.
        runtime.notes(self, "local")[_COUNTED] = False
        error = self._limit_error(runtime)
        if error is None and counts_ahead:
            self._count_once(runtime)
            runtime.notes(self)[_COUNTED_AHEAD] = _next_call_id()
        return error

    def _take_back_skipped_call(self, runtime: Runtime[Any]) -> None:
        thread_notes = runtime.notes(self)
        with thread_notes.lock:
            if thread_notes.get(_COUNTED_AHEAD) != _next_call_id():
                return
            thread_notes[_COUNTED_AHEAD] = None
            was_in_this_run = runtime.notes(self, "local").get(_COUNTED)
            if was_in_this_run:
                self._add_to_counts(runtime, -1)
            else:
                thread_notes[COUNT] -= 1

    @sync_or_async
    async def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> Any:
        """Count the call on its first attempt."""
        if is_called_by_another(self):
            require_hook_in_agent(self, "wrap_model_call", "before_model")
        self._see_call(request.runtime)
        return await handler(request)

    @only_when_called
    def after_model(self, state: Any, runtime: Runtime[Any]) -> Any:
        """Count the call, for middleware that calls only the hooks in which LangChain does the work."""
        was_checked = _COUNTED in runtime.notes(self, "local")
        if is_called_by_another(self) and not was_checked:
            raise guards_nothing(self.name, "after_model")
        self._see_call(runtime)

    def _see_call(self, runtime: Runtime[Any]) -> None:
        if is_called_by_another(self) and not runtime.notes(self).get(_SEES_CALLS):
            runtime.notes(self)[_SEES_CALLS] = True
        self._count_once(runtime)

    def _count_once(self, runtime: Runtime[Any]) -> None:
        notes = runtime.notes(self, "local")
        if not notes.get(_COUNTED):
            notes[_COUNTED] = True
            self._add_to_counts(runtime, 1)


def _next_call_id() -> str:
    """Return an id that stays the same until this conversation's model has replied again."""
    state = require_scope("before_model").run.log.state
    return state.derive("model call", state.model_step_count)

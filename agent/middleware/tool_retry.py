"""Runs a tool again when it raises."""

from collections.abc import Callable, Iterable
from typing import Any

from toolcall import BaseTool, ToolMessage
from toolcall.tools import OutcomeUnknownError

from ..hooks.calling import sync_or_async
from ..hooks.requests import ToolCallRequest
from ._results import error_result
from ._retry import Retrying, failure_text
from ._some_tools import ForSomeTools

# How far to follow an exception's causes, which may form a cycle.
_MAX_CAUSE_DEPTH = 8


class ToolRetryMiddleware(Retrying, ForSomeTools):
    """Retries a tool that raises. When no retries are left, the model gets an error result.

    A tool that timed out may still take effect, so it is retried only if it is idempotent. The same applies to a
    timeout that the tool raises itself, unless you pass a `retry_on` that accepts it, and to a tool that has
    already returned when a wrapper around it, or another part of the call, raises.

    Args:
        tools: The tools to retry, or their names. By default all.
        settings: As for `ModelRetryMiddleware`.
    """

    def __init__(self, *, tools: Iterable[BaseTool | str] | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self._restrict_to(tools)

    @sync_or_async
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Call the tool until it returns or no retries are left."""
        if not self._applies_to(request):
            return await handler(request)
        return await self._call_with_retries(request, handler)

    def _effect_count(self, request: ToolCallRequest) -> int:
        return request.effect_count

    def _is_repeatable(self, request: ToolCallRequest, error: Exception) -> bool:
        # The loop lets this error reach a wrapper only if the tool is idempotent.
        if isinstance(error, OutcomeUnknownError):
            return True
        if request.tool is not None and request.tool.idempotent:
            return True
        if request.has_returned:
            return False
        return self.retry_on is not None or not _is_timeout(error)

    def _failure_result(
        self, request: ToolCallRequest, error: Exception, attempts: int, text: str | None, is_repeatable: bool
    ) -> ToolMessage:
        if text is None:
            name = request.tool_call["name"]
            text = failure_text(f"Tool {name!r}", error, attempts)
            if not is_repeatable:
                text += "\nIt may have taken effect. Check before a repeat."
        return error_result(request, text)


def _is_timeout(error: BaseException | None, depth: int = _MAX_CAUSE_DEPTH) -> bool:
    """Return whether `error` or any of its causes is a timeout."""
    if error is None or depth == 0:
        return False
    # Each HTTP client has classes of its own, so a timeout is recognized by name.
    if any("Timeout" in cls.__name__ for cls in type(error).__mro__):
        return True
    causes = [error.__cause__ or error.__context__]
    if isinstance(error, ExceptionGroup):
        causes.extend(error.exceptions)
    return any(_is_timeout(cause, depth - 1) for cause in causes)

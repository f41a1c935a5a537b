"""Runs a tool again when it raises."""

from collections.abc import Callable, Iterable
from typing import Any

from toolcall import BaseTool, ToolMessage
from toolcall.tools import OutcomeUnknownError

from ..hooks.middleware import inline
from ..hooks.requests import ToolCallRequest
from ._retry import Retrying, failure_text
from ._some_tools import ForSomeTools


class ToolRetryMiddleware(Retrying, ForSomeTools):
    """Retries a tool that raises. When the tries run out, the model gets an error result.

    A tool that timed out may yet take effect, so it is retried only if it is idempotent. That goes for a
    timeout that the tool raises itself too, unless you pass a `retry_on` that accepts it. Nor is a tool that has
    returned run again because a wrapper around it raised.

    Args:
        tools: The tools to retry, or their names. By default all.
        settings: As for `ModelRetryMiddleware`.
    """

    def __init__(self, *, tools: Iterable[BaseTool | str] | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self._narrow(tools)

    @inline
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Try until there is a result."""
        return await (self._try(request, handler) if self._is_for(request) else handler(request))

    def _is_repeatable(self, request: ToolCallRequest, error: Exception) -> bool:
        is_idempotent = isinstance(error, OutcomeUnknownError) or (request.tool is not None and request.tool.idempotent)
        return is_idempotent or not (request.has_returned or (self.retry_on is None and _is_timeout(error)))

    def _stand_in(self, request: ToolCallRequest, error: Exception, attempts: int, text: str | None) -> Any:
        call = request.tool_call
        if text is None:
            text = failure_text(f"Tool {call['name']!r}", error, attempts)
            text += "" if self._is_repeatable(request, error) else "\nIt may have taken effect. Check before a repeat."
        return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def _is_timeout(error: BaseException | None, depth: int = 8) -> bool:
    """Told by name, since each HTTP client has classes of its own."""
    if error is None or not depth:
        return False
    causes = [error.__cause__ or error.__context__, *(error.exceptions if isinstance(error, ExceptionGroup) else ())]
    named = any("Timeout" in cls.__name__ for cls in type(error).__mro__)
    return named or any(_is_timeout(cause, depth - 1) for cause in causes)

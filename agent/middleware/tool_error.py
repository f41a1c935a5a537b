"""Turns a tool's exception into a result that the model can read."""

from collections.abc import Callable, Iterable
from typing import Any

from toolcall import BaseTool

from ..hooks.calling import sync_or_async
from ..hooks.middleware import inline
from ..hooks.requests import ToolCallRequest
from ._results import error_result
from ._settings import optional_function
from ._some_tools import ForSomeTools
from .errors import NOT_FAILURES

OnError = Callable[[Exception, ToolCallRequest], Any]


class ToolErrorMiddleware(ForSomeTools):
    """Lets a run continue after a tool raises. The model sees only what `on_error` says.

    Args:
        on_error: `f(exception, request)`, sync or async. It returns the error result's content, or `None` to raise.
        aon_error: Used in its place under `ainvoke`.
        tools: The tools to cover, or their names. By default all.
    """

    def __init__(
        self,
        on_error: OnError | None = None,
        *,
        aon_error: OnError | None = None,
        tools: Iterable[BaseTool | str] | None = None,
    ) -> None:
        if on_error is None and aon_error is None:
            raise ValueError("Pass on_error, such as lambda error, request: f'The tool failed: {error}'.")
        self.on_error = optional_function("on_error", on_error) or aon_error
        self.aon_error = optional_function("aon_error", aon_error) or on_error
        self._restrict_to(tools)

    @sync_or_async
    async def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Call the tool, and pass any exception to `on_error`."""
        return await self._call_and_catch(request, handler, self.on_error)

    @inline
    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Call the tool, and pass any exception to `aon_error`."""
        return await self._call_and_catch(request, handler, self.aon_error)

    async def _call_and_catch(self, request: ToolCallRequest, handler: Callable[..., Any], on_error: Any) -> Any:
        try:
            return await handler(request)
        except NOT_FAILURES:
            raise
        except Exception as error:
            if not self._applies_to(request):
                raise
            content = await request.runtime.call(on_error, error, request)
            if content is None:
                raise
            return error_result(request, content)

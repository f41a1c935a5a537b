"""A tool that a wrapper invokes itself. It is sent to the call's last stage, as if the wrapper had used its handler."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from toolcall import BaseTool, ToolMessage
from toolcall._internal.concurrency import run_blocking
from toolcall._internal.mode import Mode
from toolcall.tools.execution import on_return, resolve_arguments
from toolcall.tools.runtime import ToolRuntime

from ..hooks.pauses import entered
from ..hooks.placeholders import reveal
from ..hooks.requests import ToolCallRequest
from ..hooks.scope import Scope
from .outputs import Output


class NoValue(BaseException):
    """Ends a wrapper that wanted a function's own value, when the function has not run just now.

    A rejection or a stored result must not be taken for that value, so `output` becomes the call's result.
    """

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self.output = output


class DirectCalls:
    """The `Supervisor` of one call's wrappers."""

    def __init__(
        self,
        request: ToolCallRequest,
        scope: Scope,
        is_gated: Callable[[str], bool],
        last_stage: Callable[[ToolCallRequest], Awaitable[Output]],
    ) -> None:
        self._request = request
        self._own_name = request.tool_call["name"]
        self._scope = scope
        self._is_gated = is_gated
        self._last_stage = last_stage

    def wants(self, tool: BaseTool, call_id: str | None) -> bool:
        """Return whether `tool` needs approval, or is being run as this call and so needs to be logged."""
        is_this_call = tool.name == self._own_name and call_id == self._scope.path.task
        return is_this_call or self._is_gated(tool.name)

    async def run(
        self, tool: BaseTool, args: Any, call_id: str | None, runtime: ToolRuntime[Any, Any] | None, mode: Mode
    ) -> Any:
        """Do what `tool.invoke` would: return a `ToolMessage` for `call_id`, or the bare value if there is none."""
        # The caller expects `ToolArgumentError`, and not an error result.
        resolve_arguments(tool, reveal(self._scope.run, args), from_program=call_id is None)

        values: list[Any] = []
        request = replace(
            self._request,
            tool_call={**self._request.tool_call, "name": tool.name, "args": args},
            tool=on_return(tool, values.append),
            runtime=runtime or self._request.runtime,  # type: ignore[arg-type]
        )
        with entered(self._scope):
            output = await self._in_mode_of_run(self._last_stage(request), mode)
        if call_id is not None:
            return output
        if not values:
            raise NoValue(output)
        if tool.response_format == "content_and_artifact" and isinstance(output, ToolMessage):
            return values[-1][0]
        return values[-1]

    async def _in_mode_of_run(self, work: Awaitable[Output], callers_mode: Mode) -> Any:
        if callers_mode is self._scope.run.mode:
            return await work
        if callers_mode.blocking:
            return await callers_mode.wait(work)
        return await callers_mode.call(run_blocking, work)

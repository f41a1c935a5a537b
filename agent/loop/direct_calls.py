"""A tool that a wrapper invokes itself. It is sent to the call's last stage, as if the wrapper had used its handler."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from toolcall import BaseTool, ToolMessage
from toolcall._internal.mode import Mode
from toolcall.tools.execution import keeping_value, on_return, resolve_arguments
from toolcall.tools.runtime import ToolRuntime
from toolcall.tools.supervision import lost_thread_error

from ..hooks.pauses import entered
from ..hooks.placeholders import reveal
from ..hooks.requests import Command, ToolCallRequest
from ..hooks.scope import Scope
from ..threads.attempts import Attempts
from .outputs import Output, error_result


class NoValue(BaseException):
    """Ends a wrapper that wanted a function's own value, when there is none.

    A rejection, or a reviewer's response, must not be taken for that value, so `output` becomes the call's result.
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
        self._inherited = self._attempts()

    def wants(self, tool: BaseTool) -> bool:
        """Return whether `tool` needs approval, or is this call's and so needs to be logged."""
        return tool.name == self._own_name or self._is_gated(tool.name)

    def recognizes(self, tool: BaseTool, args: Any, call_id: str | None) -> bool:
        """Return whether a call on a thread that has no context is these wrappers'. Raises if it may well be."""
        if not self.wants(tool):
            return False
        if call_id == self._scope.path.task:
            return True
        if call_id or not self._are_wrappers_running() or tool is not self._request.tool:
            return False
        if args == self._request.tool_call["args"]:
            return True
        if self._is_gated(tool.name) and not self._is_siblings(args):
            raise lost_thread_error(tool.name)
        return False

    def _are_wrappers_running(self) -> bool:
        attempts = self._attempts()
        # An attempt that a crash left unfinished is not running now.
        return not attempts.is_unfinished or attempts == self._inherited

    def _attempts(self) -> Attempts:
        return self._scope.run.log.state.progress.attempts_at(self._scope.path.task)

    def _is_siblings(self, args: Any) -> bool:
        return any(call["args"] == args for call in self._request.batch)

    async def run(
        self, tool: BaseTool, args: Any, call_id: str | None, runtime: ToolRuntime[Any, Any] | None, mode: Mode
    ) -> Any:
        """Do what `tool.invoke` would: return a `ToolMessage` for `call_id`, or the bare value if there is none."""
        # The caller expects `ToolArgumentError`, and not an error result.
        resolve_arguments(tool, reveal(self._scope.run, args), from_program=call_id is None)

        returned: list[Any] = []
        request = replace(
            self._request,
            tool_call={**self._request.tool_call, "name": tool.name, "args": args},
            tool=on_return(keeping_value(tool), returned.append) if call_id is None else tool,
            runtime=runtime or self._request.runtime,  # type: ignore[arg-type]
        )
        with entered(self._scope):
            output = await mode.drive(self._last_stage(request), self._scope.run.mode)
        if call_id is not None or isinstance(output, Command):
            return output
        if isinstance(output.artifact, dict) and output.artifact.keys() == {"value"}:
            return output.artifact["value"]
        if any(output is value for value in returned):
            return output  # The function's value is itself a message.
        raise NoValue(self._as_own_result(output, tool))

    def _as_own_result(self, output: ToolMessage, tool: BaseTool) -> ToolMessage:
        if tool.name == self._own_name:
            return output
        text = f"Error: {self._own_name} did not finish, since a call to {tool.name} beside it gave: {output.text}"
        return error_result(self._request.tool_call, text)
